"""The way out of a wrong model: an error that lasts while the arm follows its path is learned after all.

A hand lets go, a table is left, and an obstacle stops the arm. A load, or a changed arm, does none of these.
"""

import numpy as np

from cmac_service.control.settings import Joints
from cmac_service.kernels.jit import Matrix, Vector
from cmac_service.network.base import BaseNetwork

# For each kind of contact, the seconds of motion until a payload is weighed, and until all is learned anew.
PATIENCE_S = {"yield": (1.2, 2.5), "resist": (0.0, 0.5)}
WITH_GEOMETRY = (
    2.0  # A rigid-body model is seldom wrong about anything but the load, so it waits so much longer.
)
EXPLAINED = 0.9  # The share of the squared error that a payload must account for.
ROWS = 64  # The most that are weighed.
DECAY = 7.0  # On a general network, what was known then counts e⁻⁷ as much.


class LoadWatch:
    """Sees the samples that the robust weight rejects while the arm moves along its path."""

    def __init__(self, joints: Joints, network: BaseNetwork, contact: str) -> None:
        self.changes = 0
        self._network, self._scales = network, joints["scale"]
        self._has_geometry = network.load_regressor(np.zeros((1, network.row_width))) is not None
        self._weigh_s, self._relearn_s = PATIENCE_S[contact]
        self._relearn_s *= WITH_GEOMETRY if self._has_geometry else 1
        self._rows: list[Vector] = []

    def clear(self) -> None:
        """The error has gone."""
        self._rows.clear()

    def see(self, sample: Vector, residual: Vector, lasted_s: float) -> bool:
        """If the error has lasted long enough, make `sample` loosen the model. Return whether it does."""
        if lasted_s > self._relearn_s:
            share = np.abs(3 * residual / self._scales).max() ** 2
            sample[-2] = min(share, 1.0) if self._network.spec.has_arm_network else DECAY
        elif self._has_geometry:
            self._rows.append(np.concatenate([sample[: self._network.row_width], residual]))
            if lasted_s < self._weigh_s or (self._weigh_s and len(self._rows) % ROWS):
                return False
            rows = np.array(self._rows[-2 * ROWS :: 2] if self._weigh_s else self._rows[-1:])
            sample[-1] = self._weigh(*np.hsplit(rows, [self._network.row_width])) ** 2
            if not sample[-1]:
                return False
        else:
            return False
        self.changes += 1
        self.clear()
        return True

    def _weigh(self, rows: Matrix, residuals: Matrix) -> float:
        """The payload's change in kg that explains the residuals, or 0 if none does."""
        regressor = self._network.load_regressor(rows)
        assert regressor is not None
        columns, missed = (
            (regressor / self._scales[:, None]).reshape(-1, 4),
            (residuals / self._scales).ravel(),
        )
        if not self._weigh_s:
            return float(np.linalg.norm(missed) / max(np.linalg.norm(columns[:, 0]), 1e-3))
        load = np.linalg.lstsq(columns, missed, rcond=1e-3)[0]
        is_explained = np.sum((missed - columns @ load) ** 2) < (1 - EXPLAINED) * np.sum(missed**2)
        # No load weighs less than nothing: that is a surface that carries the tool.
        is_possible = load[0] + 2 * max(self._network.load_kg + rows[-1, -1], 0.0) > 0
        return float(np.linalg.norm(load)) * (is_explained and is_possible)
