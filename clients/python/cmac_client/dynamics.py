"""The learned robot, evaluated with NumPy alone. clients/cpp/include/cmac/dynamics.h is the same in C.

With T a link's pose, X its joint's twist, J its pseudo-inertia and h its weight, all 4 × 4 or 4 × 1:

    S_j = T_j·X_j·T_j⁻¹          V_i = Σ S_j·v_j          A_i = Σ (S_j·a_j + (V_j·S_j − S_j·V_j)·v_j) + V_i²
    W_i = T_i·J_i·T_iᵀ           over the joints j that carry link i

    gravity_j = liftᵀ·S_j·Σ T_i·h_i    M_jk = Σ tr(S_j·W_i·S_kᵀ)    (M·a + coriolis)_j = Σ tr(S_j·W_i·A_iᵀ)

where these three sums are over the links i that the joints carry. They are in the links' own angles,
which differ from the joints' positions where one of those includes another. With couplings, friction has the
sign of each drive's speed, and the kind `angle` leaves M unsymmetric.
"""

from collections.abc import Sequence
from math import isfinite

import numpy as np
from numpy.typing import ArrayLike

from cmac_client import calls, layout
from cmac_client.errors import BadInput, NotFinite, Unsupported, WrongShape
from cmac_client.wire import Array

_PHASES = np.pi / 2 * np.array([0, 0, 1, 0, 1])  # They make cosines of the sines.
_UNSURE = (
    "a released arm could run away: somewhere in the spec's ranges, the model's gravity may be off by more "
    "than friction holds. Let it learn all over the ranges with this payload, for example on the motion from "
    "`cmac-service excite`, and fetch the dynamics again"
)
_BY_GEOMETRY = ". With over two joints that seldom suffices without geometry; make the spec with `arm_spec`"


class Dynamics:
    """A learned arm as plain data: what a controller must command, in the spec's units.

    It never changes, and any thread may use it. `payload` is in kg. `numbers` holds all of it, for a file.
    """

    def __init__(self, numbers: ArrayLike, joints: Sequence[str] = ()):
        self.numbers = calls.numbers(numbers, "the dynamics").copy()
        self.numbers.flags.writeable = False
        self.joints = list(joints)
        self._data = data = layout.unpack(self.numbers)
        self.max_payload = float(data["max_payload"][0])  # kg. It is 0 without geometry.
        self._static, self._dry = _Static(data), _Tents(data["dry"])
        # As in the model, a position counts up to half a range past the ends of its range. A link turns on.
        beyond = np.where(data["periodic"], np.inf, (data["high"] - data["low"]) / 2)
        self._trusted = data["low"] - beyond, data["high"] + beyond
        self._turned = data["origin"] @ data["twist"], data["origin"] @ data["twist"] @ data["twist"]
        links = [(int(link), int(data["parent"][int(link)])) for link in data["order"].tolist()]
        self._hung = [(link, parent) for link, parent in links if parent >= 0]
        self._carries = np.eye(len(links))  # Whether the row's joint moves the column's link.
        self._own, self._efforts = np.eye(len(links)), np.eye(len(links))  # To links' angles; from torques.
        for link, parent in self._hung:
            self._carries[:, link] += self._carries[:, parent]
            self._own[link, parent] = -data["included"][link]
            self._efforts[parent, link] = -data["returned"][link]
        self._rotors = data["shares"].T * data["rotor"] @ data["ratios"]

    def gravity(self, q: ArrayLike, payload: float | None = None) -> Array:
        """The torque that holds the arm at rest. It is near zero on a robot that compensates its own."""
        data, kilograms = self._data, self._kilograms(payload)
        angles = self._si(q, "q")
        torque = self._static(_clip(angles, *self._trusted))
        if len(self._carries):
            poses, twists = self._move(angles)
            weights = poses @ (data["weight"] + kilograms * data["payload_weight"])[:, :, None]
            torque += self._efforts.dot(
                (data["lift"] @ twists * (self._carries @ weights[:, :, 0])).sum(axis=1)
            )
        return torque

    def mass_matrix(self, q: ArrayLike, payload: float | None = None) -> Array:
        """The torque for a unit of each joint's acceleration. It is positive definite, and needs geometry."""
        twists, inertias = self._bodies(q, payload)
        # Of two joints in one chain, the outer one carries the links that both move.
        pairs = np.einsum("jab,kab->jk", twists, twists @ _summed(self._carries, inertias)) * self._carries
        links = pairs + pairs.T - np.diag(pairs.diagonal())
        matrix: Array = self._efforts.dot(links).dot(self._own) + self._rotors
        return matrix * self._data["scale"]

    def coriolis(self, q: ArrayLike, v: ArrayLike, payload: float | None = None) -> Array:
        """The Coriolis and centrifugal torque. It needs geometry."""
        return self._inertial(q, v, np.zeros(len(self._rotors)), payload)

    def friction(self, v: ArrayLike, payload: float | None = None) -> Array:
        """The torque that overcomes friction in steady motion. It has the sign of `v`, whatever the load."""
        self._kilograms(payload)
        torque: Array = self._friction(self._data["ratios"].dot(self._si(v, "v"))).dot(self._data["shares"])
        return torque

    def torque(self, q: ArrayLike, v: ArrayLike, a: ArrayLike, payload: float | None = None) -> Array:
        """The torque for this motion: the sum of the other terms. Without geometry its inertia is rough."""
        acceleration = self._si(a, "a")
        torque: Array = self.gravity(q, payload) + self.friction(v) + self._rotors.dot(acceleration)
        return torque + self._inertial(q, v, acceleration, payload) if len(self._carries) else torque

    def can_guide(self, payload: float | None = None) -> bool:
        """Whether gravity is known so well, all over the ranges, that friction holds a released arm."""
        least, most = self._data["guided"].tolist()
        return bool(least <= self._kilograms(payload) <= most)

    def guide(self, q: ArrayLike, v: ArrayLike, payload: float | None = None) -> Array:
        """The torque that lets a hand move the arm, and leaves it where it is put. Use it with no gains.

        It is gravity, and most of the friction. At rest all friction is left, so noise in `v` moves nothing.
        It is refused unless the arm `can_guide`, whatever `q` and `v` are.
        """
        data = self._data
        velocity = _clip(data["ratios"].dot(self._si(v, "v")), -data["top_speed"], data["top_speed"])
        if not self.can_guide(payload):
            raise Unsupported(_UNSURE + ("" if len(self._carries) else _BY_GEOMETRY))
        share: Array = data["assist"] * velocity**4 / (velocity**4 + data["onset"] ** 4)
        torque: Array = self.gravity(q, payload) + (share * self._friction(velocity)).dot(data["shares"])
        return torque

    def _si(self, given: ArrayLike, what: str) -> Array:
        values, scale = calls.numbers(given, what), self._data["scale"]
        if values.shape != scale.shape:
            raise WrongShape(
                f"{what} takes {len(scale)} numbers, one for each joint; got shape {values.shape}"
            )
        if not isfinite(sum(values.tolist())):
            raise NotFinite(f"{what} must be finite, got {values}")
        return values * scale

    def _kilograms(self, payload: float | None) -> float:
        kilograms, most = calls.scalar(0.0 if payload is None else payload, "payload"), self.max_payload
        if not 0 <= kilograms <= most:
            rule = f"is in kg, from 0 to {most:.3g} for this arm" if len(self._carries) else "needs geometry"
            raise BadInput(f"payload {rule}; got {kilograms:g}")
        return kilograms

    def _friction(self, velocity: Array) -> Array:
        data, speed = self._data, np.abs(velocity)
        dry = self._dry((data["dry"].shape[1] - 1) * speed / (speed + data["creep"]))
        torque: Array = np.sign(velocity) * np.maximum(data["viscous"] * speed + dry, 0.0)
        return torque

    def _inertial(self, q: ArrayLike, v: ArrayLike, acceleration: Array, payload: float | None) -> Array:
        """M·a + coriolis, of the links alone."""
        twists, inertias = self._bodies(q, payload)
        own, faster = (
            twists * self._own.dot(rate)[:, None, None] for rate in (self._si(v, "v"), acceleration)
        )
        speeds = _summed(self._carries.T, own)
        accelerations = _summed(self._carries.T, faster + speeds @ own - own @ speeds) + speeds @ speeds
        loads = twists * _summed(self._carries, accelerations @ inertias)
        torque: Array = self._efforts.dot(loads.sum(axis=(1, 2)))
        return torque

    def _move(self, angles: Array) -> tuple[Array, Array]:
        """T and S."""
        data, (once, twice) = self._data, self._turned
        angles = self._own.dot(np.where(data["sliding"], _clip(angles, *self._trusted), angles))
        first, second = np.where(data["sliding"], angles, np.sin(angles)), 1 - np.cos(angles)
        poses = data["origin"] + first[:, None, None] * once + second[:, None, None] * twice
        for link, parent in self._hung:
            poses[link] = poses[parent].dot(poses[link])
        return poses, poses @ data["twist"] @ np.linalg.inv(poses)

    def _bodies(self, q: ArrayLike, payload: float | None) -> tuple[Array, Array]:
        """S and W."""
        if not len(self._carries):
            raise Unsupported(
                "the mass matrix and Coriolis torque need geometry; make the spec with `arm_spec`"
            )
        inertias = self._data["inertia"] + self._kilograms(payload) * self._data["payload_inertia"]
        poses, twists = self._move(self._si(q, "q"))
        return twists, poses @ inertias @ poses.transpose(0, 2, 1)


class _Static:
    """The torque at rest that no link explains."""

    def __init__(self, data: dict[str, Array]):
        low, high, periodic = data["low"], data["high"], data["periodic"]
        self._low, self._middle, self._has_angle = low, (low + high) / 2, 1 - periodic
        self._range = np.where(periodic, -np.inf, low), np.where(periodic, np.inf, high)
        self._waves = np.outer(data["wave"], [0, 1, 1, 2, 2])
        self._weights = data["weights"]
        self._factors = np.moveaxis(data["factors"], 2, 0).astype(np.intp, "C")
        self._cells = [(_Tents(data[key]), data[f"{key}_density"]) for key in ("fine", "coarse")]

    def __call__(self, angles: Array) -> Array:
        centered, signals = angles - self._middle, np.ones(1 + self._waves.size)
        signals[1:] = np.sin(centered[:, None] * self._waves + _PHASES).ravel()
        signals[1 :: layout.WAVES] = centered * self._has_angle
        torque: Array = (self._weights * signals.take(self._factors).prod(axis=0)).sum(axis=1)
        along = _clip(angles, *self._range) - self._low
        for tents, density in self._cells:
            torque += tents(along * density)
        return torque


class _Tents:
    """Each row of a table at its place, between two neighbours. The last entry's neighbour is the first."""

    def __init__(self, table: Array):
        rows, self._cells = len(table), max(1, table.shape[1])
        values = table if table.size else np.zeros((rows, 1))
        self._values = np.hstack([values, values[:, :1]]).ravel()
        self._places = np.arange(len(self._values), dtype=float)
        self._starts = self._places[:: self._cells + 1]

    def __call__(self, places: Array) -> Array:
        values: Array = np.interp(self._starts + places % self._cells, self._places, self._values)
        return values


def _summed(chosen: Array, matrices: Array) -> Array:
    """For each row of `chosen`, the sum of the matrices that it marks."""
    sums: Array = chosen @ matrices.reshape(-1, 16)
    return sums.reshape(-1, 4, 4)


def _clip(values: Array, low: Array, high: Array) -> Array:
    return np.minimum(np.maximum(values, low), high)  # `np.clip` takes three times as long.
