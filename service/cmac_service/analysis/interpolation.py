"""Szabó and Horváth's matrix P (eq. 4), linear interpolation between training points, in any dimension."""

import math
from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray
from scipy.spatial import Delaunay, QhullError

from cmac_client.errors import BadInput

Floats = NDArray[np.float64]

MAX_SCATTERED_AXES = 4  # A triangulation grows too fast beyond.


def interpolation_matrix(train: Floats, test: Floats) -> tuple[Floats, NDArray[np.bool_]]:
    """P, with a row for each test point that the distinct `train` points enclose, and which ones those are.

    Points that fill a grid, even or not, are interpolated multilinearly; others on their Delaunay simplices.
    """
    inside = np.asarray(((test >= train.min(axis=0)) & (test <= train.max(axis=0))).all(axis=1))
    varies = np.ptp(train, axis=0) > 0
    train, enclosed = train[:, varies], test[inside][:, varies]
    if math.prod(len(np.unique(axis)) for axis in train.T) == len(train):
        return _on_grid(train, enclosed), inside
    matrix, inside[inside.copy()] = _on_simplices(train, enclosed)
    return matrix, inside


def grid_of(sides: Sequence[Floats]) -> Floats:
    """Every point that takes one value from each side. `np.meshgrid` stops at 64 axes."""
    grid = np.empty((1, 0))
    for side in sides:
        grid = np.column_stack([grid.repeat(len(side), axis=0), np.tile(side, len(grid))])
    return grid


def _on_grid(train: Floats, test: Floats) -> Floats:
    matrix = np.ones((len(test), len(train)))
    for known, wanted in zip(train.T, test.T, strict=True):
        knots, knot_of = np.unique(known, return_inverse=True)
        below = np.minimum(np.searchsorted(knots, wanted, side="right") - 1, len(knots) - 2)
        share = (wanted - knots[below]) / (knots[below + 1] - knots[below])
        hats, rows = np.zeros((len(test), len(knots))), np.arange(len(test))
        hats[rows, below], hats[rows, below + 1] = 1 - share, share
        matrix *= hats[:, knot_of]
    return matrix


def _on_simplices(train: Floats, test: Floats) -> tuple[Floats, NDArray[np.bool_]]:
    axes = train.shape[1]
    if axes > MAX_SCATTERED_AXES:
        raise BadInput(
            f"scattered points can be interpolated over at most {MAX_SCATTERED_AXES} inputs, got {axes}; "
            "give points that fill a grid, or a spacing"
        )
    try:
        mesh = Delaunay(train)
    except QhullError:
        raise BadInput(
            f"the {len(train)} training points enclose no volume in {axes} dimensions; "
            "add points off their line or plane"
        ) from None
    simplex = mesh.find_simplex(test, tol=1e-9)
    inside = simplex >= 0
    transform = mesh.transform[simplex[inside]]
    shares = np.einsum("nij,nj->ni", transform[:, :axes], test[inside] - transform[:, axes])
    matrix = np.zeros((len(shares), len(train)))
    corners = mesh.simplices[simplex[inside]]
    np.put_along_axis(matrix, corners, np.column_stack([shares, 1 - shares.sum(axis=1)]), axis=1)
    return matrix, inside
