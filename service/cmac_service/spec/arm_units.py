"""The size of a radian, a brisk speed and a brisk acceleration in whatever units an arm's ranges come in.

The preset's priors are physical: they do not follow the ranges, so a loose data sheet costs little.
"""

import math
from collections.abc import Sequence
from statistics import median_low
from typing import NamedTuple

BRISK_SPEED = 3.0  # rad/s
BRISK_ACCELERATION = 15.0  # rad/s²

# A joint's extent is √(span · speed limit). In radians, arms lie between these two.
_LEAST_EXTENT, _MOST_EXTENT = 0.05, 15.0
_USUAL_EXTENT = 2.0
_STILL_EXTENT = 0.5  # A joint below this may just have stood still in a log, and says nothing of the unit.
_DEGREE = math.pi / 180


class JointRange(NamedTuple):
    """A joint's range and its largest speed and acceleration, all in one unit."""

    name: str
    position: tuple[float, float]
    velocity: float
    acceleration: float
    periodic: bool = False

    @property
    def span(self) -> float:
        """From the lowest position to the highest."""
        return self.position[1] - self.position[0]

    @property
    def extent(self) -> float:
        """√(span · speed limit), which tells radians from degrees."""
        return math.sqrt(abs(self.span) * self.velocity)


class Scales(NamedTuple):
    """What to multiply a joint's inputs by."""

    angle: float  # Gives radians.
    speed: float  # Gives 1 at a brisk speed.
    acceleration: float  # Gives 1 at a brisk acceleration.


def joint_scales(joints: Sequence[JointRange], units: Sequence[float] | None = None) -> list[Scales]:
    """Each joint's scales, from the radians in its unit if those are given, else from the ranges."""
    angles = units or [_joint_unit(joint, _arm_unit(joints)) for joint in joints]
    top_speed = max(joint.velocity * angle for joint, angle in zip(joints, angles, strict=True))
    top_push = max(joint.acceleration * angle for joint, angle in zip(joints, angles, strict=True))
    # An arm far slower or faster than usual, or time in another unit, moves what counts as brisk.
    speed = min(max(BRISK_SPEED, top_speed / 10), 3 * top_speed)
    push = min(max(BRISK_ACCELERATION, top_push / 20), 5 * top_push)
    return [Scales(angle, angle / speed, angle / push) for angle in angles]


def _arm_unit(joints: Sequence[JointRange]) -> float:
    """Radians in one unit: the ranges look like radians, like degrees, or else like those of a usual arm."""
    largest = max(joint.extent for joint in joints)
    if 0 < largest < _LEAST_EXTENT:
        return _USUAL_EXTENT / largest
    usual = median_low([joint.extent for joint in joints if joint.extent > _STILL_EXTENT] or [largest])
    if usual <= _MOST_EXTENT:
        return 1.0
    return _DEGREE if usual * _DEGREE <= _MOST_EXTENT else _USUAL_EXTENT / usual


def _joint_unit(joint: JointRange, unit: float) -> float:
    if joint.periodic and joint.span > 0:  # Whole turns, so that sines close the circle.
        turns = max(1, round(joint.span * unit / math.tau))
        return math.tau * (turns if turns <= 4 else 1) / joint.span
    if joint.extent * unit > 4 * _MOST_EXTENT:  # Such as a rail in millimetres under an arm in radians.
        return _USUAL_EXTENT / joint.extent
    return unit
