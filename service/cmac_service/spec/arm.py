"""The short form for a robot arm: its joints, and the inputs, outputs and loop that follow from them."""

import math
from typing import Annotated, Any, Literal, Self

from pydantic import Field, model_validator

from cmac_client.units import FULL_SCALES, size_of
from cmac_service.spec.arm_terms import JointRange
from cmac_service.spec.control import USUAL_TORQUE_RATE, Rate, SupervisorSettings
from cmac_service.spec.coupling import MAX_COUPLINGS, Coupling, check_couplings
from cmac_service.spec.geometry import EARTH, Link, Triple
from cmac_service.spec.parts import Name, Number, Part, Positive

MAX_JOINTS = 32
LEAST_CELLS, MAX_CELLS = 110, 512  # The first bounds only the default.
STIFF_S = 0.05  # Of kd/kp.
FAR_PAST_LIMIT = 3.0  # A target past so many times the limit is a glitch or in another unit, and is refused.
FULL_TORQUE_S = 0.05  # No joint's feedforward goes from zero to its limit sooner,
SLOWEST_TORQUE_S = 0.1  # and a heavy joint's need take no longer.
LONGEST_LAG_S = 0.25  # A default offset makes up for a servo that lags so much at full speed,
LARGEST_OFFSET = 0.25  # but for no more than this share of the joint's range,
FARTHEST = 0.5, 0.15  # nor more than so many rad, or m: a file's ranges and speeds are often far too wide.
USUAL_SAG, SOFTEST = 0.03, 3.0  # rad RMS: what a servo's priors are made for, and the most.
WIDEST_UNSTATED = 4 * math.tau  # rad or m. Few joints go further, and nearly all do in degrees or mm.


class Joint(Part):
    """Positions are in the arm's `angle_unit` and torques in Nm; for a sliding joint, `length_unit` and N."""

    name: Name
    position: tuple[Number, Number]
    """The lowest and the highest position."""
    velocity: Positive
    """The highest speed."""
    acceleration: Positive
    """The largest acceleration."""
    torque: Positive | None = None
    """The most that the joint gives. The feedforward stays within it. Position commands do without it."""
    kp: Positive | None = None
    """The position gain of your own feedback controller. Only `step` with torque commands needs it."""
    kd: Positive | None = None
    """Its velocity gain."""
    torque_rate: Positive | None = None
    """How fast the feedforward may change, per second. The default follows from `torque`."""
    total_torque_rate: Positive | None = None
    """How fast feedback plus feedforward may change. By default 1,000, unless feedback alone needs more."""
    offset: Positive | None = None
    """The largest offset to a position command. By default 0.25 s of `velocity`, at most ¼ of the range,
    and at most 0.5 rad or 0.15 m."""
    offset_rate: Positive | None = None
    """How fast that offset may change, per second. By default `velocity`."""
    periodic: bool = False
    """The joint turns without end, and `position` spans one turn."""
    sliding: bool = False
    """The joint moves along a line."""
    unit: Literal["rad", "deg", "m", "mm", "normalized", "percent"] | None = None
    """Of this joint's positions, if it is not the arm's. `percent` is a gripper's 0 to 100."""
    travel: Positive | None = None
    """For `normalized` and `percent`: the rad or m from −100 to 100, or from 0 to 100. Only geometry needs
    it. Without it, 100 is taken for about a quarter turn, or 0.1 m."""
    link: Link | None = None
    """Its geometry, as `arm_spec` reads it from a robot's file. Give it for all joints, or for none."""

    @property
    def unit_key(self) -> str:
        """The arm's key that gives this joint's unit, unless it has its own."""
        return "length_unit" if self.sliding else "angle_unit"

    @property
    def default_torque_rate(self) -> float:
        """`torque_rate`, if that is not given."""
        torque = self.torque or 0.0
        return min(torque / FULL_TORQUE_S, max(USUAL_TORQUE_RATE, torque / SLOWEST_TORQUE_S))


def _default_cells(arm: dict[str, Any]) -> int:
    """Only a stiff loop shows fine cogging, and a joint's time grows with the square of its cells."""
    joints = arm["joints"]
    is_stiff = arm["command"] == "torque" and all(j.kp and j.kd and j.kd <= STIFF_S * j.kp for j in joints)
    return max(LEAST_CELLS, is_stiff * MAX_CELLS // len(joints))


class Arm(Part):
    """Whether the robot compensates gravity itself needs no setting: the model learns what is left."""

    joints: Annotated[list[Joint], Field(min_length=1, max_length=MAX_JOINTS)]
    rate_hz: Rate = 1000.0
    """How often a second you call `step`."""
    command: Literal["torque", "position"] = "torque"
    """What the robot takes. For `position`, the model's output is an offset to the commanded position."""
    contact: Literal["yield", "resist"] = "yield"
    """Whether `step` gives way to a torque that the model cannot explain, or fights it."""
    supervisor: SupervisorSettings = SupervisorSettings()
    """When a loop with torque commands trips."""
    angle_unit: Literal["rad", "deg", "normalized"] = "rad"
    """Of turning joints: in `joints`, in every row and in every tick. `normalized` is −100 to 100."""
    length_unit: Literal["m", "mm"] = "m"
    """Of sliding joints, likewise. A `link` is always in m and kg."""
    effort_unit: Literal["Nm", "A", "mA", "other"] = "Nm"
    """What `torque` and the targets are in. Nothing is converted; `Nm` means N for a sliding joint."""
    cells: Annotated[int, Field(ge=0, le=MAX_CELLS)] = Field(default_factory=_default_cells)
    """Fine cells along each joint's range, or one turn of it. More resolve finer cogging; 0 is no cells.
    By default 110. The joints of a stiff loop, whose kd/kp is at most 0.05 s, share 512 if that is more."""
    prior: Annotated[float, Field(ge=1e-3, le=1e4)] = 1.0
    """Multiplies every weight's expected size. More suits short, clean logs; less, noisy ones."""
    sag: Annotated[float, Field(ge=1e-4, le=SOFTEST)] = USUAL_SAG
    """For position commands: about how far the softest servo gives way to the arm's weight, in rad RMS."""
    gravity: Triple = EARTH
    """In the base's frame, in m/s². Only geometry uses it."""
    payload_joint: Name | None = None
    """The joint whose link carries the payload. By default the last one."""
    couplings: Annotated[list[Coupling], Field(default_factory=list, max_length=MAX_COUPLINGS)]
    """Motors that turn several joints, and positions that include another joint's."""

    @property
    def has_geometry(self) -> bool:
        """Whether the joints have their links."""
        return self.joints[0].link is not None

    @property
    def links(self) -> list[Link]:
        """Each joint's link; a massless one where it has none."""
        return [joint.link or Link() for joint in self.joints]

    @property
    def parents(self) -> dict[str, str | None]:
        """For each joint, the one that carries it. None for the base, and without geometry."""
        return {joint.name: joint.link.parent if joint.link else None for joint in self.joints}

    @property
    def units(self) -> list[str]:
        """The unit of each joint's position."""
        return [joint.unit or getattr(self, joint.unit_key) for joint in self.joints]

    @property
    def scales(self) -> list[float]:
        """Radians, or metres, in one unit of each joint's position."""
        return [size_of(unit, j.sliding, j.travel) for j, unit in zip(self.joints, self.units, strict=True)]

    @property
    def ranges(self) -> list[JointRange]:
        """The joints as `arm_terms` takes them."""
        return [JointRange(j.name, j.position, j.velocity, j.acceleration, j.periodic) for j in self.joints]

    def own_range(self, joint: int) -> tuple[float, float]:
        """The ends of a joint's own angle or travel against its parent, in rad or m."""
        name, (low, high), scale = self.joints[joint].name, self.joints[joint].position, self.scales[joint]
        given = (each.position for each in self.couplings if each.child(self.parents) == name)
        return next(given, None) or (low * scale, high * scale)

    def expand(self) -> dict[str, Any]:
        """`inputs`, `outputs` and `control`. A row is all positions, all velocities, all accelerations."""
        joints, count = self.joints, len(self.joints)
        pairs = list(zip(joints, self.units, strict=True))
        inputs = [
            *(_input(j, "position", *j.position, unit) | {"periodic": j.periodic} for j, unit in pairs),
            *(_input(j, "velocity", -j.velocity, j.velocity, f"{unit}/s") for j, unit in pairs),
            *(_input(j, "acceleration", -j.acceleration, j.acceleration, f"{unit}/s²") for j, unit in pairs),
        ]
        names = [column["name"] for column in inputs]
        totals = [joint.total_torque_rate for joint in joints]
        control = {
            "rate_hz": self.rate_hz,
            "command": self.command,
            "contact": self.contact,
            "supervisor": self.supervisor,
            "total_rate_limit": totals if any(totals) else None,
            "kp": [j.kp for j in joints] if all(j.kp for j in joints) else None,
            "kd": [j.kd for j in joints] if all(j.kd for j in joints) else None,
            "positions": names[:count],
            "velocities": names[count : 2 * count],
            "accelerations": names[2 * count :],
        }
        outputs = [
            _offset(j, unit, scale) if self.command == "position" else _torque(j, self.effort_unit)
            for (j, unit), scale in zip(pairs, self.scales, strict=True)
        ]
        return {"inputs": inputs, "outputs": outputs, "control": control}

    @model_validator(mode="after")
    def _is_consistent(self) -> Self:
        names = [joint.name for joint in self.joints]
        for joint in self.joints:
            if joint.position[0] >= joint.position[1]:
                raise ValueError(f"{joint.name!r} needs its lowest position first, got {joint.position}")
            if joint.torque is None and self.command == "torque":
                raise ValueError(f"{joint.name!r} lacks `torque`, the most that it gives")
            if joint.periodic and joint.sliding:
                raise ValueError(f"{joint.name!r} cannot be both periodic and sliding")
            if (joint.link is not None) != self.has_geometry:
                raise ValueError(
                    f"only one of {names[0]!r} and {joint.name!r} has a `link`; give it to all or none"
                )
        for joint, unit in zip(self.joints, self.units, strict=True):
            _check_unit(joint, unit, is_stated=bool(joint.unit) or joint.unit_key in self.model_fields_set)
        if self.has_geometry and self.effort_unit != "Nm":
            raise ValueError(f"geometry needs torques in Nm, but effort_unit is {self.effort_unit!r}")
        if self.payload_joint not in (None, *names):
            raise ValueError(f"payload_joint is {self.payload_joint!r}, but the joints are {names}")
        _check_tree(self.parents)
        check_couplings(self.couplings, self.parents)
        return self


def _input(joint: Joint, role: str, low: float, high: float, unit: str) -> dict[str, Any]:
    return {"name": f"{joint.name}.{role}", "min": low, "max": high, "unit": unit}


def _torque(joint: Joint, effort_unit: str) -> dict[str, Any]:
    rate = joint.torque_rate or joint.default_torque_rate
    unit = {"Nm": "N" if joint.sliding else "Nm", "other": None}.get(effort_unit, effort_unit)
    return {"name": joint.name, "limit": joint.torque, "rate_limit": rate, "unit": unit}


def _offset(joint: Joint, unit: str, scale: float) -> dict[str, Any]:
    span = joint.position[1] - joint.position[0]
    farthest = FARTHEST[joint.sliding] / scale
    limit = joint.offset or min(LONGEST_LAG_S * joint.velocity, LARGEST_OFFSET * span, farthest)
    return {
        "name": joint.name,
        "limit": limit,
        "rate_limit": joint.offset_rate or joint.velocity,
        "unit": unit,
    }


def _check_unit(joint: Joint, unit: str, is_stated: bool) -> None:
    (low, high), name = joint.position, repr(joint.name)
    if not is_stated and max(high - low, -low, high) > WIDEST_UNSTATED:
        others = '"mm"' if joint.sliding else '"deg", or to "normalized" for −100 to 100'
        raise ValueError(
            f"{name} has the `position` {low:g} to {high:g}, which is too far for {unit}. Set "
            f'`{joint.unit_key}` to {others}, or the joint\'s `unit` to "percent" for 0 to 100. '
            f'If it really goes so far, state "{unit}"'
        )
    if unit in FULL_SCALES:
        if joint.link and not joint.travel:
            raise ValueError(f"{name} is in the unit {unit!r}, so its `link` needs its `travel` in rad or m")
    elif joint.travel:
        raise ValueError(f'`travel` is for the units "normalized" and "percent", but {name} is in {unit}')
    elif joint.sliding != (unit in ("m", "mm")):
        raise ValueError(f"{name} {'slides' if joint.sliding else 'turns'}, so its `unit` cannot be {unit!r}")


def _check_tree(parents: dict[str, str | None]) -> None:
    for name, parent in parents.items():
        if parent is not None and parent not in parents:
            raise ValueError(
                f"the link of {name!r} hangs from {parent!r}, but the joints are {list(parents)}"
            )
    for name, parent in parents.items():
        for _ in parents:
            parent = parent and parents[parent]
        if parent is not None:
            raise ValueError(f"the link of {name!r} never reaches the base: its parents form a loop")
