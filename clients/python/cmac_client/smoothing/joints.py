"""An arm's joints as a `Smoother` needs them, and the check that positions are in their units."""

import math
from collections.abc import Mapping
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from cmac_client.calls import numbers
from cmac_client.errors import BadInput, BadSpec, NotFinite, WrongShape
from cmac_client.specs import SpecObject
from cmac_client.units import radian_in, size_of

Array = NDArray[np.float64]

# rad past a joint's range, from where on a position is in another unit. An arm may rest a little outside its
# range, though by less than its width, and a leader may have a much wider one.
FAR_START, FAR_TARGET = 0.5, math.tau
ALIKE = 0.95  # The cosine between a start and a first target that are one pose in two units.
RATIOS = 35, 100  # Of degrees, or of −100 to 100, to radians.


class Joints:
    """The arm form's rate and limits. A periodic joint's range has no ends."""

    def __init__(self, spec: Mapping[str, Any] | SpecObject) -> None:
        try:
            arm = (spec.model_dump(mode="json") if isinstance(spec, SpecObject) else spec)["arm"]
            joints, self.rate_hz = arm["joints"], float(arm.get("rate_hz", 1000))
            limits = np.array([[*j["position"], j["velocity"], j["acceleration"]] for j in joints], float).T
            low, high, self.velocity, self.acceleration = limits
            self.names: list[str] = [joint["name"] for joint in joints]
            units = [_unit(joint, arm) for joint in joints]
            self.units, self.radian = [name for name, _ in units], np.array([size for _, size in units])
        except (KeyError, TypeError, ValueError, AttributeError) as error:
            raise BadSpec(
                "smoothing needs the arm form as a dict, with each joint's name, position, velocity and "
                f"acceleration ({type(error).__name__}: {error})"
            ) from None
        sizes = np.array([high - low, self.velocity, self.acceleration, self.radian])
        if not (np.isfinite(sizes).all() and sizes.min() > 0 and 1 <= self.rate_hz <= 20_000):
            raise BadSpec("smoothing needs finite ranges, limits above zero, and a rate_hz from 1 to 20,000")
        self.takes_positions: bool = arm.get("command") == "position"
        periodic = np.array([bool(joint.get("periodic")) for joint in joints])
        self.low, self.high = np.where(periodic, -np.inf, low), np.where(periodic, np.inf, high)
        self._turns = [(j, high[j] - low[j]) for j in np.flatnonzero(periodic)]
        self._far = FAR_TARGET * self.radian
        self._start: Array | None = None  # Until a target has followed it.

    def start(self, position: ArrayLike) -> Array:
        """A measured position, as it is."""
        far = np.minimum(FAR_START * self.radian, self.high - self.low)
        self._start = np.array(self._checked(numbers(position, "position"), "position", 1, far))
        return np.array(self._start)

    def targets(self, given: ArrayLike, what: str, last: Array, ndim: int = 2) -> Array:
        """Rows of targets within the ranges. From `last` on, a periodic joint takes the shorter way round."""
        rows: Array = np.atleast_2d(self._checked(numbers(given, what), what, ndim, self._far))
        if self._start is not None:
            self._check_first(rows[0], self._start)
        rows = np.minimum(np.maximum(rows, self.low), self.high)
        for joint, turn in self._turns:
            rows[:, joint] = np.unwrap(np.append(last[joint], rows[:, joint]), period=turn)[1:]
        return rows

    def _check_first(self, target: Array, start: Array) -> None:
        """Small angles pass for either unit, but not one pose in both. That takes three joints to show."""
        poses = np.array([start, target]) * np.isin(self.units, ("rad", "deg", "normalized"))
        sizes = np.linalg.norm(poses, axis=1)
        if (
            np.count_nonzero(abs(poses[1] - poses[0]) > self.radian / RATIOS[0]) >= 3
            and RATIOS[0] * sizes.min() < sizes.max() < RATIOS[1] * sizes.min()
            and poses[0] @ poses[1] > ALIKE * sizes.prod()
        ):
            raise BadInput(
                f"the first target {target.round(3)} is about the start {start.round(3)} in another unit, "
                f"as degrees are to radians. Give both in the spec's unit, {self.units[0]!r}. If they are, "
                "give the start itself as the first target"
            )
        self._start = None

    def _checked(self, values: Array, what: str, ndim: int, far: Array) -> Array:
        if values.ndim != ndim or values.shape[-1] != len(self.names) or not values.size:
            form = "one number" if ndim == 1 else "rows of one number"
            raise WrongShape(
                f"{what} takes {form} for each of {', '.join(self.names)}; got shape {values.shape}"
            )
        if not (finite := np.isfinite(values)).all():
            j = finite.argmin() % len(self.names)
            raise NotFinite(f"{what} of {self.names[j]!r} is {values.flat[finite.argmin()]}")
        if (is_far := np.maximum(self.low - values, values - self.high) > far).any():
            j = is_far.argmax() % len(self.names)
            raise BadInput(
                f"{what} of {self.names[j]!r} is {values.flat[is_far.argmax()]:g}, far outside its range of "
                f"{self.low[j]:g} to {self.high[j]:g} {self.units[j]}. If it is in another unit, state that "
                "in the spec's `angle_unit`, `length_unit` or the joint's `unit`, and give the limits in it"
            )
        return values


def _unit(joint: Mapping[str, Any], arm: Mapping[str, Any]) -> tuple[str, float]:
    """Its name, and a radian in it."""
    slides = bool(joint.get("sliding"))
    unit = joint.get("unit") or (arm.get("length_unit", "m") if slides else arm.get("angle_unit", "rad"))
    return unit, radian_in(size_of(unit, slides, joint.get("travel")), slides)
