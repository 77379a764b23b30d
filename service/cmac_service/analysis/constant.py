"""Szabó and Horváth's eqs. 7 to 9: a constant target, evenly spaced points, one input, far from the edges."""

from numbers import Integral
from typing import NamedTuple

from cmac_client.errors import BadInput


class ConstantTarget(NamedTuple):
    """Where LMS ends for a target of 1. A high weight sees one more training point than a low one."""

    low_count: int
    """N_L, the low weights active at a training point."""
    high_count: int
    """N_H."""
    low_weight: float
    """w_L, eq. 7."""
    high_weight: float
    """w_H, eq. 8."""
    error: float
    """h_gen, eq. 9: the error half way between two training points, where it is largest."""


def constant_target(layers: int, spacing: int) -> ConstantTarget:
    """The closed form for C = `layers` and training points `spacing` levels apart."""
    for name, value in (("layers", layers), ("spacing", spacing)):
        if not isinstance(value, Integral) or value < 1:
            raise BadInput(f"{name} must be a whole number of at least 1, got {value!r}")
    visits, rest = divmod(layers, spacing)
    low_count, high_count = (spacing - rest) * visits, rest * (visits + 1)
    total = low_count * visits + high_count * (visits + 1)
    swapped = min(rest, spacing - rest)  # High weights that give way to low ones at the midpoint.
    return ConstantTarget(low_count, high_count, visits / total, (visits + 1) / total, swapped / total)
