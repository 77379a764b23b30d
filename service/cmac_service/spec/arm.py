"""The short form for a robot arm, and its expansion to the general form."""

from typing import Annotated, Any

from pydantic import Field

from cmac_service.spec.arm_terms import JointRange, arm_terms
from cmac_service.spec.control import Rate
from cmac_service.spec.geometry import EARTH, Link, Triple
from cmac_service.spec.parts import Name, Number, Part, Positive

MAX_JOINTS = 32
MAX_TORQUE_RATE = 1000.0  # Nm/s: a Franka faults above 1 Nm a tick at 1 kHz.
FULL_TORQUE_S = 0.05  # No joint's feedforward goes from zero to its limit sooner.


class Joint(Part):
    """Units are rad and Nm, or m and N for a sliding joint."""

    name: Name
    position: tuple[Number, Number]
    """The lowest and the highest position."""
    velocity: Positive
    """The highest speed."""
    acceleration: Positive
    """The largest acceleration."""
    torque: Positive
    """The most that the joint gives. The feedforward stays within it."""
    kp: Positive | None = None
    """The position gain of your own feedback controller. Only `step` needs it."""
    kd: Positive | None = None
    """Its velocity gain."""
    torque_rate: Positive | None = None
    """How fast the feedforward may change, per second. By default 20 times `torque`, and at most 1,000."""
    periodic: bool = False
    """The joint turns without end, and `position` spans one turn."""
    sliding: bool = False
    """The joint moves along a line."""
    link: Link | None = None
    """Its geometry, as `arm_spec` reads it from a robot's file. Give it for all joints, or for none."""

    @property
    def output(self) -> dict[str, Any]:
        rate_limit = self.torque_rate or min(MAX_TORQUE_RATE, self.torque / FULL_TORQUE_S)
        return {"name": self.name, "limit": self.torque, "rate_limit": rate_limit}


class Arm(Part):
    """Whether the robot compensates gravity itself needs no setting: the model learns what is left."""

    joints: Annotated[list[Joint], Field(min_length=1, max_length=MAX_JOINTS)]
    rate_hz: Rate = 1000.0
    """How often a second you call `step`."""
    gravity: Triple = EARTH
    """In the base's frame, in m/s². Only geometry uses it."""
    payload_joint: Name | None = None
    """The joint whose link carries the payload. By default the last one."""

    def expand(self) -> dict[str, Any]:
        """The general form: all positions, then all velocities, then all accelerations give the torques."""
        joints, count = self.joints, len(self.joints)
        general = arm_terms(
            [JointRange(j.name, j.position, j.velocity, j.acceleration, j.periodic) for j in joints]
        )
        names = [column["name"] for column in general["inputs"]]
        control = {
            "rate_hz": self.rate_hz,
            "kp": [j.kp for j in joints] if all(j.kp for j in joints) else None,
            "kd": [j.kd for j in joints] if all(j.kd for j in joints) else None,
            "positions": names[:count],
            "velocities": names[count : 2 * count],
            "accelerations": names[2 * count :],
        }
        return {**general, "outputs": [j.output for j in joints], "control": control}
