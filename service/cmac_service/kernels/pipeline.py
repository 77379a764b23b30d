"""numba's compiler, less the work that kernels do not need.

numba optimizes every function twice and emits its machine code, and then does both again in each caller. The
first of the two passes only serves reference counts, which kernels do not have.
"""

from copy import copy
from functools import cache, partial
from typing import Any

from llvmlite.binding import create_new_module_pass_manager
from numba.core import typed_passes as typed
from numba.core import untyped_passes as untyped
from numba.core.codegen import JITCodeLibrary
from numba.core.compiler import Compiler
from numba.core.compiler_machinery import PassManager
from numba.core.types import Function

from cmac_service.kernels.arguments import Unboxer
from cmac_service.kernels.lowering import Lowering, SwapGlobals


class _Kernel(JITCodeLibrary):  # type: ignore[misc]
    """It is optimized once, with all that it calls."""

    def _optimize_functions(self, module: Any) -> None:
        module.data_layout = self._codegen._data_layout

    def _optimize_final_module(self) -> None:
        passes, builder = self._codegen._module_pass_manager(opt=2)
        passes.run(self._final_module, builder)


class _Part(_Kernel):
    """It is only ever linked into kernels, so it gets no more than a quick pass that makes it small."""

    def _optimize_functions(self, module: Any) -> None:
        super()._optimize_functions(module)
        builder, passes = self._codegen._pass_builder(opt=1), create_new_module_pass_manager()
        passes.add_simplify_cfg_pass()
        passes.add_sroa_pass()
        passes.add_instruction_combine_pass()
        passes.add_simplify_cfg_pass()
        passes.run(module, builder)

    def _optimize_final_module(self) -> None:
        """Each kernel does that."""

    def _finalize_final_module(self) -> None:
        self._finalized = True


@cache
def _remembering(context: Any) -> Any:
    """A typing context that resolves a call, such as that of `+` on two floats, only once."""
    twin, plain = copy(context), context.resolve_function_type
    known = cache(lambda function, *given: plain(function, given, {}))
    twin.resolve_function_type = lambda function, given, named: (
        known(function, *given)
        if isinstance(function, Function) and not named
        else plain(function, given, named)
    )
    return twin


class _Compiler(Compiler):  # type: ignore[misc]
    """Only the passes that kernels need. They hold no references, so no variable is ever deleted."""

    def define_pipelines(self) -> list[Any]:
        self.state.typingctx = _remembering(self.state.typingctx)
        passes = PassManager("kernel")
        for step in (
            untyped.TranslateByteCode,
            untyped.FixupArgs,
            untyped.IRProcessing,
            untyped.GenericRewrites,
            untyped.InlineInlinables,
            SwapGlobals,
            untyped.ReconstructSSA,
            typed.NopythonTypeInference,
            typed.PreLowerStripPhis,
            typed.AnnotateTypes,
            Lowering,
            typed.NoPythonBackend,
        ):
            passes.add_pass(step)
        passes.finalize()
        return [passes]


class KernelCompiler(_Compiler):
    """For a function that Python calls."""

    def compile_extra(self, function: Any) -> Any:
        context = self.state.targetctx  # This compilation's own copy.
        context.get_python_api = partial(Unboxer, context)
        self.state.library = _Kernel(context.codegen(), function.__qualname__)
        self.state.library.enable_object_caching()
        return super().compile_extra(function)


class NotCached(Exception):
    """A kernel has yet to be compiled."""


class NoCompiler(Compiler):  # type: ignore[misc]
    """For a kernel that may only come from the cache."""

    def compile_extra(self, function: Any) -> Any:
        raise NotCached


class PartCompiler(_Compiler):
    """For a function that only kernels call."""

    def compile_extra(self, function: Any) -> Any:
        context = self.state.targetctx
        self.state.library, self.state.flags.no_compile = (
            _Part(context.codegen(), function.__qualname__),
            True,
        )
        # Callers look a function up by its entry point, which must be a built-in. This one is never called.
        result = super().compile_extra(function)._replace(entry_point=object().__sizeof__)
        context.insert_user_function(result.entry_point, result.fndesc, [result.library])
        return result
