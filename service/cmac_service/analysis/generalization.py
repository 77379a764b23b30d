"""Szabó and Horváth's eqs. 3 to 6: how far a trained CMAC strays from linear interpolation.

Training is linear in the targets d, so the weights are W d and the deviation is h = (P − T W) d = H d.
The paper has W = A†. With regularization, W solves Laufer and Coghill's cost (5.1) instead.
"""

import math
from dataclasses import dataclass
from typing import Literal

import numpy as np
from numpy.typing import ArrayLike
from scipy import sparse

from cmac_client.errors import BadInput
from cmac_service.analysis.association import association_matrices, level_spec
from cmac_service.analysis.interpolation import Floats, grid_of, interpolation_matrix

MAX_POINTS = 4096
MAX_LEVEL = 2**30
MAX_ENTRIES = 2**25  # Of H: 256 MB.
TEST_POINTS = 4096  # Where the training points enclose more levels, so many are drawn at random.


@dataclass(frozen=True)
class Generalization:
    """A CMAC's error between its training points."""

    matrix: Floats
    """H: a row for each test point, a column for each training point."""
    test: Floats
    """The test points, in levels."""
    weights: int
    """How many the training points reach."""

    @property
    def bound(self) -> float:
        """‖H‖∞ (eq. 6): the largest deviation that targets within ±1 can cause."""
        return float(np.abs(self.matrix).sum(axis=1).max())

    @property
    def worst_target(self) -> Floats:
        """Targets of ±1 that reach the bound."""
        return np.where(self.matrix[np.abs(self.matrix).sum(axis=1).argmax()] < 0, -1.0, 1.0)

    @property
    def constant_error(self) -> float:
        """The largest deviation when every target is 1, edges included."""
        return float(np.abs(self.matrix.sum(axis=1)).max())


def generalization_error(
    points: ArrayLike,
    layers: int,
    *,
    regularization: float = 0.0,
    delta: float = math.inf,
    basis: Literal["binary", "tent"] = "binary",
    offsets: Literal["diagonal", "spread"] = "diagonal",
    test: ArrayLike | None = None,
) -> Generalization:
    """H for one term trained at `points`: a list of levels, or a row of levels for each point.

    The defaults are the paper's case, which is where LMS ends. An infinite `regularization` is the averaging
    rule. `test` defaults to the levels that the points enclose; points outside have no interpolation and are
    left out.
    """
    train = _as_points(points, "training points")
    if not 2 <= len(train) <= MAX_POINTS:
        raise BadInput(f"expected 2 to {MAX_POINTS} training points, got {len(train)}")
    if len(np.unique(train, axis=0)) < len(train):
        raise BadInput("a training point is given twice; linear interpolation needs distinct points")
    if not (regularization >= 0 and delta > 1e-30):
        raise BadInput(f"expected regularization ≥ 0 and delta > 0, got {regularization} and {delta}")
    spec = level_spec(train.shape[1], layers, basis, offsets)
    wanted = _enclosed_levels(train, basis) if test is None else _as_points(test, "test points")
    if wanted.shape[1] != train.shape[1]:
        raise BadInput(f"training points have {train.shape[1]} inputs, but test points {wanted.shape[1]}")
    if len(wanted) > (most := MAX_ENTRIES // max(len(train), layers)):
        raise BadInput(f"expected at most {most} test points for this training set, got {len(wanted)}")
    linear, inside = interpolation_matrix(train, wanted)
    if not inside.any():
        raise BadInput("no test point lies between the training points")
    trained, tested = association_matrices(spec, train, wanted[inside])
    response = _response(trained, tested, layers, regularization, delta)
    return Generalization(linear - response, wanted[inside], trained.shape[1])


def _response(
    train: sparse.csr_array, test: sparse.csr_array, layers: int, regularization: float, delta: float
) -> Floats:
    """T W, by a system as large as the training set, however many weights there are.

    With D = λ·diag(c) + I/δ², the closed form is W = (1 + λ/m) D⁻¹Aᵀ (A D⁻¹Aᵀ + I)⁻¹.
    """
    visits = train.sum(axis=0)
    if regularization == math.inf:
        return np.asarray((test @ (train / (layers * visits)).T).toarray())
    if regularization == 0 and delta == math.inf:
        inverse = np.linalg.pinv((train @ train.T).toarray(), hermitian=True, rtol=1e-13)
        return np.asarray((test @ train.T) @ inverse)
    scaled = (train / (regularization * visits + delta**-2)).T
    system = (train @ scaled).toarray()
    system[np.diag_indices_from(system)] += max(1.0, 1e-11 * system.max())  # Rounding must not swallow the I.
    return np.asarray((1 + regularization / layers) * ((test @ scaled) @ np.linalg.inv(system)))


def _enclosed_levels(train: Floats, basis: str) -> Floats:
    """The levels in the points' box, or a fixed sample of them. Tents also vary within a level."""
    step = 1.0 if basis == "binary" else 0.25
    low = train.min(axis=0)
    counts = (np.ptp(train, axis=0) // step).astype(np.int64) + 1
    if math.prod(counts.tolist()) <= TEST_POINTS:
        steps = grid_of([np.arange(count, dtype=np.float64) for count in counts])
    else:
        steps = np.random.default_rng(0).integers(counts, size=(TEST_POINTS, len(counts))).astype(np.float64)
    return np.unique(np.vstack([low + step * steps, train]), axis=0)


def _as_points(given: ArrayLike, what: str) -> Floats:
    try:
        points = np.array(given, dtype=np.float64)
    except (TypeError, ValueError):
        raise BadInput(f"{what} must be a list of levels, or equally long rows of levels") from None
    if points.ndim not in (1, 2) or not points.size:
        raise BadInput(f"{what} must be a list of levels or of rows of levels, got shape {points.shape}")
    if not (valid := (points >= 0) & (points <= MAX_LEVEL)).all():
        raise BadInput(f"{what} must be levels from 0 to {MAX_LEVEL}, got {points[~valid][0]}")
    return points.reshape(len(points), -1)
