"""How kernels are declared, compiled and cached.

A kernel takes arrays, scalars and named tuples of them, and writes into buffers that it is given. Its one
signature comes from its annotations, and a call skips numba's type dispatch: the caller must pass exactly
those types, C-contiguous. Kernels release the GIL, and neither allocate nor raise.

With CMAC_CHECK_KERNELS=1 in the environment, kernels check their arguments' types and every index, and raise
TypeError or IndexError. That is for tests: it makes them several times slower.
"""

import hashlib
import os
import re
import sys
from collections.abc import Callable
from functools import cache, partial
from pathlib import Path
from types import ModuleType
from typing import Annotated, Any, ParamSpec, TypeAlias, TypeVar, cast, get_args, get_origin

import numba
import numpy as np
from numba import types
from numpy.typing import DTypeLike, NDArray

from cmac_service.kernels.arguments import InPlace
from cmac_service.kernels.lowering import STAND_INS
from cmac_service.kernels.pipeline import KernelCompiler, NoCompiler, PartCompiler

P = ParamSpec("P")
R = TypeVar("R")


def array_of(dtype: DTypeLike, dimensions: int = 1) -> Any:
    """numba's type for a contiguous array, to put in an `Annotated` alias."""
    return types.Array(numba.from_dtype(np.dtype(dtype)), dimensions, "C")


Vector: TypeAlias = Annotated[NDArray[np.float64], array_of(np.float64)]
Matrix: TypeAlias = Annotated[NDArray[np.float64], array_of(np.float64, 2)]
Ints: TypeAlias = Annotated[NDArray[np.int64], array_of(np.int64)]
IntMatrix: TypeAlias = Annotated[NDArray[np.int64], array_of(np.int64, 2)]
Indices: TypeAlias = Annotated[NDArray[np.int32], array_of(np.int32)]

CHECKED = os.environ.get("CMAC_CHECK_KERNELS") == "1"
_SCALARS = {int: types.int64, float: types.float64, bool: types.boolean}
# Full fastmath would make NaN pass for finite, and reassociation would move the edges of cells.
_OPTIONS = {
    "nogil": True,
    "fastmath": {"contract"},
    "error_model": "numpy",
    "no_cfunc_wrapper": True,
    "_nrt": False,
    "boundscheck": CHECKED,
}
_PART = _OPTIONS | {"no_cpython_wrapper": True, "pipeline_class": PartCompiler}
# For each imported kernel's module and name. A loader that is told not to compile may raise `NotCached`.
LOADERS: dict[tuple[str, str], Callable[[bool], object]] = {}


def inner(function: Callable[P, R], **options: bool) -> Callable[P, R]:
    """Declare a function that only kernels call."""
    dispatcher = numba.njit(function, **_PART, **options)
    resolve = dispatcher.get_call_template  # Left alone, it compiles once more for each constant argument.
    dispatcher.get_call_template = lambda given, named: resolve(tuple(map(types.unliteral, given)), named)
    return cast(Callable[P, R], dispatcher)


def inlined(function: Callable[P, R]) -> Callable[P, R]:
    """Declare a small `inner` function that must not cost a call."""
    return inner(function, forceinline=True)


def expanded(function: Callable[P, R]) -> Callable[P, R]:
    """Declare a function whose body is pasted into its caller, so that it may return stack arrays."""
    compiled: Callable[P, R] = numba.njit(function, inline="always")
    return compiled


def kernel(function: Callable[P, R]) -> Callable[P, R]:
    """Declare a function that Python calls, as kernels may too. It compiles when it is first needed."""
    entry: Callable[..., R] | None = None

    def load(compiles: bool) -> Callable[..., R]:
        nonlocal entry
        if entry is None:
            # numba watches only a kernel's own file, so the cache's name carries those that it draws on.
            function.__qualname__ = f"{function.__name__}_{_digest(function.__module__)}"
            dispatcher = numba.njit(
                function, pipeline_class=KernelCompiler if compiles else NoCompiler, **_OPTIONS
            )
            try:
                dispatcher.enable_caching()
            except RuntimeError:  # No folder is writable, so this process must compile, at every start.
                dispatcher = numba.njit(function, pipeline_class=KernelCompiler, **_OPTIONS)
            hints = [hint for name, hint in function.__annotations__.items() if name != "return"]
            entry = dispatcher.compile(tuple(map(_numba_type, hints)))
            if CHECKED:
                dispatcher.disable_compile()
                entry = partial(_call_checked, dispatcher)
        return entry

    def call(*args: P.args, **_: P.kwargs) -> R:
        return (entry or load(True))(*args)

    LOADERS[function.__module__, function.__name__] = load
    STAND_INS[call] = inner(function)
    return call


def _call_checked(dispatcher: Callable[..., R], *args: Any) -> R:
    """numba types a read-only or unaligned array apart, although a kernel reads it alike."""
    return dispatcher(*(np.require(a, None, ["A", "W"]) if isinstance(a, np.ndarray) else a for a in args))


def _numba_type(hint: Any) -> Any:
    if get_origin(hint) is Annotated:
        return get_args(hint)[1]
    if hint in _SCALARS:
        return _SCALARS[hint]
    fields = {name: _numba_type(field) for name, field in hint.__annotations__.items()}
    if CHECKED or any(field in _SCALARS.values() for field in fields.values()):
        return types.BaseTuple.from_types(list(fields.values()), hint)
    return InPlace(f"{hint.__module__}.{hint.__name__}", fields)


@cache
def _digest(name: str) -> str:
    """A hash of a module's source, of the constants that it imports, and of its kernel modules."""
    module = sys.modules[name]
    source = Path(str(module.__file__)).read_text(encoding="utf-8")
    imported = re.findall(r"^from (cmac_service\S*) import", source, re.MULTILINE)
    if __name__ not in imported and module.__package__ != __package__:
        return ""
    values = vars(module)
    imported += [
        v.__name__ for v in values.values() if isinstance(v, ModuleType) and "cmac_service" in v.__name__
    ]
    constants = [
        f"{key}={value!r}"
        for key, value in values.items()
        if key.isupper() and isinstance(value, int | float | tuple | np.dtype)
    ]
    return hashlib.sha256("".join([source, *constants, *map(_digest, imported)]).encode()).hexdigest()[:12]
