"""Short cuts through numba's compiler, for what kernels do most: index an array, and take a `min` or a `max`.

numba's general routes give the same machine code, from several times as much work for Python and for LLVM.
"""

import operator
from typing import Any

from numba import types
from numba.core import cgutils, ir
from numba.core.compiler_machinery import FunctionPass, register_pass
from numba.core.lowering import Lower
from numba.core.typed_passes import NativeLowering
from numba.core.typing.templates import AbstractTemplate, infer_global, signature
from numba.cpython.builtins import cast_int, do_minmax
from numba.extending import lower_builtin

from cmac_service.kernels.arguments import contiguous


def _min(*_: float) -> None:
    """Of numbers. numba would compile its own anew for each set of types."""


def _max(*_: float) -> None:
    """Likewise."""


@infer_global(_min)
@infer_global(_max)
class _Extreme(AbstractTemplate):  # type: ignore[misc]
    def generic(self, given: Any, _: Any) -> Any:
        return signature(self.context.unify_types(*given), *given)


def _choose(beats: Any) -> Any:
    return lambda context, builder, typed, values: do_minmax(context, builder, typed.args, values, beats)


lower_builtin(_min, types.VarArg(types.Any))(_choose(operator.lt))
lower_builtin(_max, types.VarArg(types.Any))(_choose(operator.gt))
STAND_INS: dict[Any, Any] = {min: _min, max: _max, int: cast_int}  # What kernels call in a function's place.


@register_pass(mutates_CFG=False, analysis_only=False)
class SwapGlobals(FunctionPass):  # type: ignore[misc]
    """Put in the `STAND_INS`."""

    _name = "cmac_swap_globals"

    def __init__(self) -> None:
        super().__init__()

    def run_pass(self, state: Any) -> bool:
        for block in state.func_ir.blocks.values():
            for assignment in block.find_insts(ir.Assign):
                if isinstance(found := assignment.value, ir.Global) and callable(found.value):
                    found.value = STAND_INS.get(found.value, found.value)
        return True


class _Lower(Lower):  # type: ignore[misc]
    def lower_getitem(self, result: Any, expression: Any, array: Any, index: Any, typed: Any) -> Any:
        found = self._locate(array, index)
        if found is None:
            return super().lower_getitem(result, expression, array, index, typed)
        kind = typed.return_type
        if isinstance(kind, types.Array):
            value = contiguous(self.context, self.builder, kind, *found)
        else:
            value = self.context.unpack_value(self.builder, kind, found[0])
        return self.context.cast(self.builder, value, kind, result)

    def lower_setitem(self, array: Any, index: Any, value: Any, typed: Any) -> Any:
        found = self._locate(array, index)
        if found is None or found[1]:
            return super().lower_setitem(array, index, value, typed)
        kind = self.typeof(array.name).dtype
        return self.context.pack_value(self.builder, kind, self._cast_var(value, kind), found[0])

    def _locate(self, array: Any, index: Any) -> Any:
        """The address and the shape of what integers pick from a contiguous array, or else None."""
        kind, builder, picking = self.typeof(array.name), self.builder, self.typeof(index.name)
        is_tuple = isinstance(picking, types.BaseTuple)
        kinds = list(picking) if is_tuple else [picking]
        if (
            self.flags.boundscheck
            or not (isinstance(kind, types.Array) and kind.layout == "C")
            or not all(isinstance(each, types.Integer) and each.signed for each in kinds)
        ):
            return None
        model, whole = self.context.data_model_manager[kind], self.loadvar(array.name)
        shape = cgutils.unpack_tuple(builder, model.get(builder, whole, "shape"))
        indices = self.loadvar(index.name)
        position = None
        for axis, size in enumerate(shape):
            if axis:
                position = builder.mul(position, size)
            if axis < len(kinds):
                own = builder.extract_value(indices, axis) if is_tuple else indices
                own = self.context.cast(builder, own, kinds[axis], types.intp)
                own = builder.select(builder.icmp_signed("<", own, size.type(0)), builder.add(own, size), own)
                position = builder.add(position, own) if axis else own
        return builder.gep(model.get(builder, whole, "data"), [position], inbounds=True), shape[len(kinds) :]


@register_pass(mutates_CFG=True, analysis_only=False)
class Lowering(NativeLowering):  # type: ignore[misc]
    """numba's, with the short cut for indices."""

    _name, lowering_class = "cmac_lowering", _Lower
