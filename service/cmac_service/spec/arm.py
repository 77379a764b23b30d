"""The short form for a robot arm, and its expansion to the general form."""

from typing import Annotated, Any

from pydantic import Field

from cmac_service.spec.arm_terms import JointRange, arm_terms
from cmac_service.spec.parts import Name, Number, Part, Positive


class Joint(Part):
    name: Name
    position: tuple[Number, Number]
    velocity: Positive
    acceleration: Positive
    torque: Positive
    kp: Positive | None = None
    kd: Positive | None = None
    periodic: bool = False


class Arm(Part):
    joints: Annotated[list[Joint], Field(min_length=1, max_length=32)]
    rate_hz: Positive = 1000.0

    def expand(self) -> dict[str, Any]:
        """The general form."""
        ranges = [JointRange(j.name, j.position, j.velocity, j.acceleration, j.periodic) for j in self.joints]
        general = arm_terms(ranges)
        general["outputs"] = [{"name": j.name, "limit": j.torque} for j in self.joints]
        if all(j.kp and j.kd for j in self.joints):
            gains = {"kp": [j.kp for j in self.joints], "kd": [j.kd for j in self.joints]}
            general["control"] = {"rate_hz": self.rate_hz, **gains}
        return general
