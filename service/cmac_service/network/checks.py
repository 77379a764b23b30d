"""Checking what callers pass, and saying what is wrong with it."""

from collections.abc import Sequence
from numbers import Real
from typing import NoReturn

import numpy as np
from numpy.typing import ArrayLike

from cmac_client.errors import BadInput, NotFinite, TooLarge, WrongShape
from cmac_service.kernels.jit import Matrix, Vector, kernel
from cmac_service.spec import MAX_MAGNITUDE

_FLOAT = np.dtype(np.float64)
_SHORTEST_DT, _LONGEST_DT = 1e-9, 1e9
LONGEST_ARM_DT = 0.5  # s. An arm's rows that are further apart do not follow one another: such a dt is in ms.


def as_floats(given: ArrayLike, what: str) -> Matrix:
    """A contiguous float64 array of at least one dimension. Text and other objects are refused."""
    try:
        array = np.ascontiguousarray(given)
    except ValueError:
        raise WrongShape(f"the rows of {what} differ in length") from None
    if array is not given and isinstance(given, np.ndarray) and np.ma.is_masked(given):
        raise BadInput(f"{what} has masked entries; leave those rows out")
    if array.dtype is _FLOAT:
        return array
    if array.dtype.kind in "iuf" or (array.dtype.kind == "b" and isinstance(given, np.ndarray)):
        return array.astype(np.float64)
    for value in array.ravel().tolist():
        if isinstance(value, bool) or not isinstance(value, int | float):
            raise BadInput(f"{what} must hold numbers, got {value!r:.40}")
        if abs(value) > MAX_MAGNITUDE:
            raise TooLarge(f"{what} holds a number past the limit of ±{MAX_MAGNITUDE:g}")
    return array.astype(np.float64)


def as_rows(array: Matrix, what: str, names: Sequence[str]) -> Matrix:
    """One row or many as a matrix, with one column for each name."""
    if array.shape[-1] != len(names) or array.ndim > 2:
        got = array.shape[-1] if array.ndim <= 2 else f"an array of shape {array.shape}"
        listed = ", ".join(names if len(names) <= 8 else [*names[:6], "…", names[-1]])
        raise WrongShape(f"a row of {what} takes {len(names)} values ({listed}), got {got}")
    return array if array.ndim == 2 else array[None]


def check_dt(dt: float | None, longest: float = _LONGEST_DT) -> float:
    """The seconds between rows, or zero for rows that stand alone."""
    if dt is None:
        return 0.0
    if isinstance(dt, bool) or not isinstance(dt, Real) or not _SHORTEST_DT <= dt <= longest:
        raise BadInput(
            f"dt is the seconds between rows, from {_SHORTEST_DT:g} to {longest:g}; got {dt!r:.40}. "
            "Divide milliseconds by 1,000, and leave it out for rows that stand alone"
        )
    return float(dt)


@kernel
def are_options(options: Matrix, cap: int) -> bool:
    """Whether samples' weights and options are finite and not negative, and the column `cap` positive."""
    sane = True
    for row in range(len(options)):
        for k in range(options.shape[1]):
            sane &= options[row, k] > 0 if k == cap else 0 <= options[row, k] <= MAX_MAGNITUDE
    return sane


@kernel
def are_within(targets: Matrix, limits: Vector, factor: float) -> bool:
    """Whether no target is past `factor` times its column's limit."""
    within = True
    for row in range(len(targets)):
        for k in range(len(limits)):
            within &= abs(targets[row, k]) <= factor * limits[k]
    return within


def refuse_values(*checked: tuple[Matrix, str, Sequence[str]]) -> NoReturn:
    """Name the first value, of matrices with their roles and column names, that is not a sane number."""
    for matrix, what, names in checked:
        for row, column in np.argwhere(~(np.abs(matrix) <= MAX_MAGNITUDE))[:1]:
            value = matrix[row, column]
            place = f"{names[column]!r} in {what}" + (f", row {row}," if len(matrix) > 1 else "")
            if np.isfinite(value):
                raise TooLarge(f"{place} is {value:g}, past the limit of ±{MAX_MAGNITUDE:g}")
            raise NotFinite(f"{place} is {value}; only finite numbers are taken")
    raise BadInput("the values changed while they were being read")
