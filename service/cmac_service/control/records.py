"""Typed state for kernels. A class declares a record's fields, and a table holds one for each joint."""

from collections.abc import Iterator
from typing import Any, Protocol, TypeVar, cast, get_args, overload

import numpy as np
from numpy.typing import NDArray

from cmac_service.kernels.jit import array_of, inlined

R = TypeVar("R", covariant=True)

_TINY = 1e-100  # Smaller means are zero, because denormal numbers are slow.


class Table(Protocol[R]):
    """A structured array. Kernels take a record by its place, and Python takes a column by its name."""

    @overload
    def __getitem__(self, key: int) -> R: ...
    @overload
    def __getitem__(self, key: str) -> NDArray[Any]: ...
    def __setitem__(self, key: str | slice, value: Any) -> None: ...
    def __iter__(self) -> Iterator[R]: ...
    def __len__(self) -> int: ...


def new_table(record: type[R], count: int = 1) -> Table[R]:
    """`count` records of zeros."""
    return cast(Table[R], np.zeros(count, _dtype(record)))


def table_of(record: type) -> Any:
    """numba's type for such a table, to put in an `Annotated` alias."""
    return array_of(_dtype(record))


def _dtype(record: type) -> np.dtype[Any]:
    """A field that is an array is `Annotated` with its type and length."""
    fields = [(name, (get_args(kind) or [kind])[-1]) for name, kind in record.__annotations__.items()]
    return np.dtype(fields, align=True)


@inlined
def within(value: float, bound: float) -> float:
    """`value`, clipped to ±`bound`."""
    return min(max(value, -bound), bound)


@inlined
def smoothed(mean: float, value: float, dt: float, time_s: float) -> float:
    """One step of `dt` seconds of a first-order low-pass, stable however long the step."""
    mean += (value - mean) * dt / (time_s + dt)
    return mean if abs(mean) > _TINY else 0.0
