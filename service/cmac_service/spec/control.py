"""What `step` needs to know about the loop that it runs in."""

from collections.abc import Sequence
from typing import Annotated, Literal

from pydantic import Field

from cmac_service.spec.parts import MAX_COLUMNS, Input, Name, Output, Part, Positive

MAX_RATE_HZ = 20_000
USUAL_TORQUE_RATE = 1000.0  # Nm/s: a Franka faults above 1 Nm a tick at 1 kHz.

Rate = Annotated[float, Field(ge=1, le=MAX_RATE_HZ)]
Gains = Annotated[list[Positive], Field(max_length=MAX_COLUMNS)]
Names = Annotated[list[Name], Field(max_length=MAX_COLUMNS)]


class SupervisorSettings(Part):
    """When the supervisor trips. Larger values trip later."""

    proof_s: Annotated[float, Field(ge=0.02, le=5)] = 0.3
    """How long a plain fault must show. The others take a fixed multiple of it."""
    least_error: Annotated[float, Field(ge=1e-5, le=0.1)] = 0.001
    """The RMS tracking error, over the joint's range, below which the output is not blamed."""
    large: Annotated[float, Field(ge=0.05, le=1)] = 0.25
    """The RMS feedback, over the joint's scale, above which it should not follow the output."""
    oscillation: Annotated[float, Field(ge=0.02, le=0.45)] = 0.2
    """The RMS swing of the feedback, over the joint's scale, that is an oscillation."""


class ControlSettings(Part):
    """Each list has one entry for each output, in the outputs' order."""

    rate_hz: Rate
    """Ticks a second."""
    command: Literal["torque", "position"] = "torque"
    """What the robot takes. For `position`, the output is an offset to the commanded position."""
    contact: Literal["yield", "resist"] = "yield"
    """Whether `step` gives way to a torque that the model cannot explain, or fights it."""
    kp: Gains | None = None
    """The position gains of your own feedback controller, in output per unit of position."""
    kd: Gains | None = None
    """Its velocity gains, in output per unit of velocity."""
    velocities: Names | None = None
    """The inputs that hold the desired values of what `step` gets as `velocity`."""
    positions: Names | None = None
    """The inputs that hold the desired positions. With `accelerations`, they let a late reply look ahead."""
    accelerations: Names | None = None
    """The inputs that hold the desired accelerations."""
    memory_s: Annotated[float, Field(ge=0.1, le=1e12)] = 30.0
    """How long a sample counts. Shorter follows slow changes sooner, and forgets other tasks sooner."""

    total_rate_limit: Annotated[list[Positive | None], Field(max_length=MAX_COLUMNS)] | None = None
    """How fast feedback plus output may change, per second. By default `rate_limit`, and at least 1,000."""
    supervisor: SupervisorSettings = SupervisorSettings()
    """When a loop with torque commands trips."""

    def check(self, inputs: Sequence[Input], outputs: Sequence[Output]) -> None:
        """Raise `ValueError` unless the lists suit a model with these inputs and outputs."""
        roles = {
            "positions": self.positions,
            "velocities": self.velocities,
            "accelerations": self.accelerations,
        }
        gains = {"kp": self.kp, "kd": self.kd, "total_rate_limit": self.total_rate_limit}
        for key, entries in {**gains, **roles}.items():
            if entries is not None and len(entries) != len(outputs):
                raise ValueError(
                    f"control.{key} needs one entry for each of {len(outputs)} outputs, got {len(entries)}"
                )
        if self.command == "position":
            for key in ("memory_s", "supervisor"):
                if getattr(self, key) != type(self).model_fields[key].default:
                    raise ValueError(f"`{key}` does nothing with position commands; leave it out")
        unused = [column.name for column in inputs]
        for key, names in roles.items():
            for name in names or []:
                if name not in unused:
                    raise ValueError(
                        f"control.{key} names {name!r}, which is no input or is named twice; "
                        f"the inputs left are {', '.join(map(repr, unused)) or 'none'}"
                    )
                unused.remove(name)


def total_rate_limits(control: ControlSettings, outputs: Sequence[Output]) -> list[float]:
    """For each output, the rate per second past which it never takes the total command."""
    stated = control.total_rate_limit or [None] * len(outputs)
    pairs = zip(stated, outputs, strict=True)
    return [limit or max(USUAL_TORQUE_RATE, output.rate_limit or 0) for limit, output in pairs]


def lacking_for_step(control: ControlSettings | None, outputs: Sequence[Output]) -> list[str]:
    """The settings without which `step` would not be safe, and that a spec does not give."""
    needed = () if control and control.command == "position" else ("rate_hz", "kp", "kd", "velocities")
    lacking = [f"control.{key}" for key in needed if control is None or getattr(control, key) is None]
    if control and lacking == ["control.kp", "control.kd"]:  # As in a spec fresh from a robot's file.
        lacking = ["your controller's `kp` and `kd`, for each joint of `arm` or else under `control`"]
    for key in ("limit", "rate_limit"):
        if names := [repr(output.name) for output in outputs if getattr(output, key) is None]:
            lacking.append(f"a {key} for {', '.join(names)}")
    return lacking
