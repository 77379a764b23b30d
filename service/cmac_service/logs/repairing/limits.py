"""Values lie within the robot's limits. A few that do not are glitches; many are in another unit."""

from collections.abc import Mapping, Sequence

import numpy as np

from cmac_client.errors import BadFile, BadInput
from cmac_service.logs.preparing.loading import Log
from cmac_service.logs.preparing.roles import Motion, words_of
from cmac_service.logs.request import Request
from cmac_service.logs.source import Floats, Observer, listing
from cmac_service.logs.units import SIZES
from cmac_service.spec import Spec
from cmac_service.spec.arm import Arm

_FAR = 1.5  # Times a limit, from the middle of the range: more than overshoot and noise explain.
_FAR_TO_SCORE = 5.0  # A fitted model's ranges are those of one log, which another may leave.
_FEW = 0.05  # Of the rows.
_CURRENTS = {"a": "A", "ma": "mA"}


def effort_unit(log: Log, efforts: list[str], arm: Arm | None, request: Request, observer: Observer) -> str:
    """Turn currents into torques if their constants are given. Return the unit that the efforts then have."""
    columns, constants = log.table.columns, list(request.torque_constant)
    units = [log.units.get(name, "a" if "current" in words_of(name) else "") for name in efforts]
    if len(constants) not in (0, 1, len(efforts)):
        raise BadInput(f"--torque-constant takes one number or {len(efforts)}, got {len(constants)}")
    for name, unit, constant in zip(efforts, units, np.resize(constants or 1.0, len(units)), strict=True):
        is_milli = unit == "mnm" or (unit == "ma" and bool(constants))
        if (factor := constant / (1000 if is_milli else 1)) != 1:
            columns[name] = columns[name] * factor
    if "mnm" in units:
        observer.note("converted the efforts from mNm to Nm")
    found = "Nm" if constants else next((_CURRENTS[unit] for unit in units if unit in _CURRENTS), "Nm")
    if arm and found not in ("Nm", arm.effort_unit) and not request.force:
        raise BadFile(
            f"{listing(efforts, 2)} are motor currents in {found}, but the model takes {arm.effort_unit}; "
            "give --torque-constant with each joint's Nm per ampere, the gear's ratio included"
        )
    return found


def check_limits(
    log: Log,
    motion: Motion,
    efforts: list[str],
    spec: Spec,
    guessed: Mapping[str, Sequence[str]],
    is_learned: bool,
    observer: Observer,
) -> None:
    """The columns are in the spec's order. `guessed` are each joint's limits that its file does not state."""
    table, count = log.table, len(motion.positions)
    far, wild = _FAR if is_learned else _FAR_TO_SCORE, np.zeros(len(table), np.bool_)
    ranges = [(-np.inf, np.inf) if each.periodic else (each.min, each.max) for each in spec.inputs]
    if spec.arm:
        _check_angles(log, motion.positions, spec.arm, observer)
    limits = [(-(each.limit or np.inf), each.limit or np.inf) for each in spec.outputs]
    for key, names, bounds in (
        ("position", motion.positions, ranges),
        ("velocity", motion.velocities, ranges[count:]),
        ("torque", efforts, limits),
    ):
        faults = []
        for joint, (name, (low, high)) in enumerate(zip(names, bounds, strict=False)):
            if np.isfinite(high) and not (spec.arm and key in guessed.get(spec.arm.joints[joint].name, ())):
                beyond = abs(table.columns[name] - (low + high) / 2) > far * (high - low) / 2
                if beyond.mean() > _FEW:
                    faults.append(_describe(name, table.columns[name], key, low, high))
                elif beyond.any() and key == "torque":
                    observer.note(
                        f"{table.where(beyond)}: left out, since {name!r} is far past its limit of {high:g}"
                    )
                    wild |= beyond
        if len(faults) > (0 if is_learned else len(names) // 2):
            raise BadFile(faults[0])
    if wild.any():
        table.keep(~wild)


def _describe(name: str, values: Floats, key: str, low: float, high: float) -> str:
    option = "--torque-constant" if key == "torque" else "--position-unit (deg for degrees)"
    return (
        f"{name!r} runs from {values.min():.4g} to {values.max():.4g}, but the joint's {key} limits are "
        f"{low:g} to {high:g}. If the log has another unit, give {option} or --scale; else check the "
        "joints' order, or correct the limits"
    )


def _check_angles(log: Log, positions: list[str], arm: Arm, observer: Observer) -> None:
    """An angle may be logged whole turns away from its range. Radians hide within a range of degrees."""
    columns, joints = log.table.columns, zip(positions, arm.joints, arm.units, strict=True)
    turning = {name: (joint, unit) for name, joint, unit in joints if unit in ("rad", "deg")}
    for name, (joint, unit) in turning.items():
        (low, high), values, turn = joint.position, columns[name], 2 * np.pi / SIZES[unit]
        if not joint.periodic and (values.min() < low or values.max() > high) and abs(values).max() <= turn:
            moved = values - turn * np.round((values - (low + high) / 2) / turn)
            if low <= moved.min() and moved.max() <= high and abs(np.diff(moved)).max() < turn / 2:
                observer.note(f"{name!r} is logged within another turn, and is moved into the joint's range")
                columns[name] = moved
    for unit, words in ("deg", "degrees"), ("normalized", "−100 to 100"):
        pairs = zip(positions, arm.units, strict=True)
        unstated = [name for name, own in pairs if own == unit and not log.units.get(name)]
        if unstated and max(abs(columns[name]).max() for name in unstated) <= 2 * np.pi:
            raise BadFile(
                f"the model takes {words}, but {listing(unstated, 2)} stay within ±2π, as radians do; give "
                "--position-unit"
            )
