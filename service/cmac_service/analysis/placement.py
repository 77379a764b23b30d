"""Training points in a spec's units -> training points in one term's levels."""

import math
from collections.abc import Mapping, Sequence

import numpy as np

from cmac_service.analysis.interpolation import Floats, grid_of
from cmac_service.spec import Input, Term

GRID_POINTS = 512  # In a grid made from a spacing. The error is local, so a window of a larger grid tells it.
WINDOW_CELLS = 2  # A window narrower than so many cells would be all edge.


def given_points(term: Term, inputs: Sequence[Input], x: Floats) -> Floats:
    """The rows `x`, which hold the term's inputs, as distinct points."""
    low, high = np.array([(column.min, column.max) for column in inputs]).T
    share = (x - low) / (high - low)
    share = np.where([column.periodic for column in inputs], share % 1, share.clip(0, 1))
    return np.unique(_as_term_sees(term, share * term.resolutions, np.array(term.resolutions)), axis=0)


def spaced_points(term: Term, inputs: Sequence[Input], spacing: Mapping[str, float]) -> Floats:
    """An even grid from the inputs' minima, or a window of it where it is large.

    The grid spans as many inputs as leave the window wide enough, the most thinly sampled first.
    The other inputs, and those without a spacing, stay in the middle of their range.
    """
    lines = {
        axis: _line(term, levels, spacing[column.name] * levels / (column.max - column.min))
        for axis, (column, levels) in enumerate(zip(inputs, term.resolutions, strict=True))
        if column.name in spacing
    }
    spanned = sorted((axis for axis in lines if len(lines[axis]) > 1), key=lambda axis: -lines[axis][1])
    while len(spanned) > 1 and not all(_fits(term, lines[axis], _side(len(spanned))) for axis in spanned):
        spanned.pop()
    sides = [
        lines[axis][: _side(len(spanned))] if axis in spanned else np.array([levels // 2], np.float64)
        for axis, levels in enumerate(term.resolutions)
    ]
    return grid_of(sides)


def _line(term: Term, levels: int, step: float) -> Floats:
    """Points `step` levels apart. Closer than the basis can tell apart, they only repeat each other."""
    step = max(step, 1.0 if term.basis == "binary" else 0.25)
    count = min(GRID_POINTS + 1, math.floor(levels / step + 1e-9) + 1)
    line = _as_term_sees(term, step * np.arange(count, dtype=np.float64), levels)
    # The range's upper end falls in the last level, which would make the last gap uneven.
    return np.unique(line[:-1] if count > 2 and line[-1] < step * (count - 1) - 0.999 else line)


def _as_term_sees(term: Term, levels: Floats, resolution: Floats | int) -> Floats:
    return np.minimum(np.floor(levels + 1e-9), resolution - 1) if term.basis == "binary" else levels


def _side(axes: int) -> int:
    return math.floor(math.pow(GRID_POINTS, 1 / axes) + 1e-9)


def _fits(term: Term, line: Floats, side: int) -> bool:
    return len(line) <= side or (side > 2 and bool(line[side - 1] >= WINDOW_CELLS * term.layers))
