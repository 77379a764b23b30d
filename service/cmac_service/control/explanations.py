"""Explanations: a lasting error loosens only the weights of a cause that explains it.

    a mass       e = the weight and the inertia of a point mass. A push has no inertia, so a weight alone
                 must do worse, and so must a torque on each joint, even if they change steadily.
    friction     e = dry·sign(v) + viscous·v, seen in both directions. A push does not turn with the joint.

A hand that shakes the arm can mimic either, so only motion that the path leads is evidence.
Whatever else lasts is reported, until the user says that the robot has changed.
"""

from collections import deque
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from cmac_service.arm.rigid_body import MOTION_PARAMETERS
from cmac_service.arm.sizes import measure_arm
from cmac_service.arm.torque_preset import payload_reach
from cmac_service.kernels.jit import Ints, Matrix, Vector
from cmac_service.network.base import BaseNetwork
from cmac_service.network.samples import FORGETTING, LOAD_VARIANCE, Sample

GROUP = 6  # So many samples make one observation, whose noise is then far below a model's errors.
ENOUGH = 4  # Observations between fits, in one direction of a joint, and without an error to end a story.
NOTABLE = (
    0.002  # Of a joint's scale: a smaller error needs no cause. One of five times this frees all friction.
)
KEPT = 64  # Observations: about four seconds, or a task's cycle.
UNEXPLAINED = 0.2  # The share of the squared error that a cause may leave.
WITHOUT_INERTIA = 2.0  # How many times more of it a weight without inertia must leave.
PATIENCE_S = 0.5  # Of motion, until an arm that resists adopts any error. Twice that with geometry.
ALL = 7.0  # A forgetting after which any network is as unsure as it can be made.
_GRID = np.mgrid[-1:1:5j, -1:1:5j, -1:1:5j].reshape(3, -1)


class Observation(NamedTuple):
    """An entry for each joint. Errors and torques are shares of the joints' scales."""

    errors: Vector
    speeds: Vector  # Zero where the joint stands, or is not led.
    stands: NDArray[np.bool_]
    load: Matrix  # For a unit of each parameter of the payload's link.


class Explanations:
    """Sees every sample that may be learned, with what the model misses of it."""

    def __init__(self, network: BaseNetwork, scales: Vector, velocities: Ints, slowest: Vector) -> None:
        self.changes = 0
        self.load_kg: float | None = None  # The weight that the lasting error looks like.
        arm = network.spec.arm
        body = measure_arm(arm).body if arm and arm.command == "torque" else None
        self._reach = 2 * payload_reach(body) if body else 0.0  # How far a load's center may be.
        self._network, self._scales, self._velocities, self._slowest = network, scales, velocities, slowest
        self._sum = np.zeros(network.row_width + len(scales))
        self._story: deque[Observation] = deque(maxlen=KEPT)
        self._samples, self._quiet, self._resisted_s = 0, 0, 0.0

    def forget(self) -> None:
        """Drop the evidence."""
        self._story.clear()
        self._sum[:], self._samples, self._resisted_s, self.load_kg = 0, 0, 0.0, None

    def see(self, sample: Sample, errors: Vector, is_led: NDArray[np.bool_] | bool = True) -> bool:
        """Return whether a cause has been found, and the sample now loosens its weights.

        A joint `is_led` if it moves the way that its path does.
        """
        width = len(sample.row)
        self._sum[:width] += sample.row
        self._sum[width:] += errors
        self._samples += 1
        if self._samples % GROUP:
            return False
        mean, self._sum = self._sum / GROUP, np.zeros(len(self._sum))
        errors, speeds = mean[width:] / self._scales, mean[self._velocities]
        speeds *= np.abs(speeds) > self._slowest
        is_quiet = np.abs(errors).max() < NOTABLE
        if is_quiet and not speeds.any():
            return False
        self._quiet = (self._quiet + 1) * is_quiet
        if self._quiet >= (2 * ENOUGH if self._story else 1):
            self.forget()
            return False
        self._story.append(
            Observation(errors, speeds * is_led, speeds == 0, self._load_columns(mean[:width]))
        )
        if self._samples % (GROUP * ENOUGH) or len(self._story) < 4 * ENOUGH:
            return False
        # The first observations may hold the error's onset.
        errors, speeds, stands, load = (
            np.array(column[ENOUGH:]) for column in zip(*self._story, strict=True)
        )
        if not (
            self._is_mass(sample, errors, speeds, load) or self._is_friction(sample, errors, speeds, stands)
        ):
            return False
        self.forget()
        return True

    def resist(self, sample: Sample, errors: Vector, is_rejected: bool, moved_s: float) -> bool:
        """`see` for an arm that resists: any error may be a load, and one that lasts is adopted whole."""
        shares, options = errors / self._scales, sample.options
        self._resisted_s = max(0.0, self._resisted_s + (moved_s if is_rejected else -2 * moved_s))
        if self._resisted_s > PATIENCE_S * (2 if self._reach else 1):
            options[FORGETTING] = _room_for(shares) if self._network.spec.has_arm_network else ALL
            self.changes, self._resisted_s = self.changes + 1, 0.0
            return True
        if is_rejected and self._reach:
            torques = self._load_columns(sample.row)[:, ::MOTION_PARAMETERS].sum(axis=1)
            options[LOAD_VARIANCE] = shares @ shares / max(torques @ torques, 1e-6)
        return False

    def _load_columns(self, row: Vector) -> Matrix:
        """`Observation.load` at a full row. It has no columns without geometry."""
        columns = self._network.load_regressor(row[None]) if self._reach else None
        return np.empty((len(self._scales), 0)) if columns is None else columns[0] / self._scales[:, None]

    def _is_mass(self, sample: Sample, errors: Matrix, speeds: Matrix, load: NDArray[np.float64]) -> bool:
        if not self._reach:
            return False
        missed, columns = errors.ravel(), load.reshape(errors.size, -1)
        # No load weighs less than nothing: that is a surface that carries the tool.
        possible = -2 * max(self._network.load_kg + float(sample.row[-1]), 0.0), np.inf
        kg, left = _fit_point_mass(columns, missed, self._reach, possible)
        weight, most = columns[:, MOTION_PARAMETERS:], UNEXPLAINED * float(missed @ missed)
        heavy, left_by_weight = _fit_point_mass(
            np.pad(weight, ((0, 0), (MOTION_PARAMETERS, 0))), missed, self._reach, possible
        )
        self.load_kg = heavy if left_by_weight < most else None
        moves = speeds.ravel() != 0  # What friction holds at rest is as large as the inertia's part.
        if left > most or speeds.any(axis=1).sum() < 3 * ENOUGH:
            return False
        times = np.linspace(-1, 1, len(errors)).repeat(errors.shape[1])[:, None]
        pushes = weight, np.tile(np.eye(errors.shape[1]), (len(errors), 1))
        left_by_push = min(_fit(np.hstack([x, times * x])[moves], missed[moves])[1] for x in pushes)
        left = _fit_point_mass(columns[moves], missed[moves], self._reach, sorted((kg / 2, 2 * kg)))[1]
        if WITHOUT_INERTIA * left + moves.sum() * (NOTABLE / 2) ** 2 > left_by_push:
            return False
        sample.options[LOAD_VARIANCE] = kg**2
        self.changes += 1
        return True

    def _is_friction(self, sample: Sample, errors: Matrix, speeds: Matrix, stands: NDArray[np.bool_]) -> bool:
        ways = np.array([speeds > 0, speeds < 0])
        forwards, backwards = (ways * errors).sum(axis=1) / np.maximum(ways.sum(axis=1), 1)
        has_turned = (ways.sum(axis=1).min(axis=0) >= ENOUGH) & (forwards * backwards < 0)
        if not has_turned.any():
            return False
        columns = [np.column_stack([np.sign(speed), speed]) for speed in speeds.T]
        friction = np.column_stack(
            [x @ _fit(x, missed)[0] for x, missed in zip(columns, errors.T, strict=True)]
        )
        # Each joint is believed as far as an error that has turned bears it out. At rest it holds no more
        # than it has shown in motion: the rest may be the very force that makes a surface drag.
        shown = np.abs(friction).max(axis=0)
        most = 3 * np.minimum(np.abs(forwards), np.abs(backwards))[has_turned].max()
        friction = np.clip(np.where(stands, errors.clip(-shown, shown), friction), -most, most)
        if np.sum((errors - friction) ** 2) >= UNEXPLAINED * np.sum(errors**2):
            return False
        if self._network.spec.has_arm_network:
            sample.friction[:] = np.minimum(np.mean(friction**2, axis=0) / (5 * NOTABLE) ** 2, 1.0)
        else:
            sample.options[FORGETTING] = ALL
        return True


def _room_for(shares: NDArray[Any]) -> float:
    """The share of the prior's variance that makes room for errors of these shares of the joints' scales."""
    return min(1.0, float(np.abs(3 * shares).max()) ** 2)


def _fit_point_mass(
    columns: Matrix, values: Vector, reach: float, kg: Sequence[float]
) -> tuple[float, float]:
    """The best mass within `kg`, and its squared error. The center is sought on ever finer grids."""
    gram, moments, center = columns.T @ columns, columns.T @ values, np.zeros(3)
    for size in (reach, reach / 3, reach / 9):
        x, y, z = centers = center[:, None] + size * _GRID
        inertia = [y * y + z * z, x * x + z * z, x * x + y * y, -x * y, -x * z, -y * z]
        units = np.array([x * 0 + 1, x, y, z, *inertia, x * 0 + 1, x, y, z])
        along, square = moments @ units, ((gram @ units) * units).sum(axis=0) + 1e-30
        masses = np.clip(along / square, kg[0], kg[1])
        gains = masses * (2 * along - masses * square)
        best = int(np.argmax(gains * (1 - 1e-3 * ((centers / reach) ** 2).sum(axis=0))))  # Ties go inwards.
        center = centers[:, best]
    return float(masses[best]), float(values @ values - gains[best])


def _fit(columns: Matrix, values: Vector) -> tuple[Vector, float]:
    """Least squares, and the squared error that it leaves."""
    weights = np.asarray(np.linalg.lstsq(columns, values, rcond=1e-3)[0], np.float64)
    return weights, float(np.sum((values - columns @ weights) ** 2))
