"""The rows to learn from: inputs in the model's order, with any missing derivatives."""

from dataclasses import dataclass

import numpy as np

from cmac_client.errors import BadFile, BadInput
from cmac_service.logs import roles
from cmac_service.logs.clock import UNITS, usual_step
from cmac_service.logs.joining import Table
from cmac_service.logs.loading import Log, load
from cmac_service.logs.matching import in_spec_order, motion_of
from cmac_service.logs.request import Request
from cmac_service.logs.roles import Motion
from cmac_service.logs.source import Floats, Observer, listing
from cmac_service.spec import Spec

MIN_ROWS = 10
_GLANCE = 20_000  # Rows in which to recognise an arm by its motion.


@dataclass
class Samples:
    inputs: list[str]
    outputs: list[str]
    x: Floats
    y: Floats
    time: Floats | None
    """In seconds."""
    split: int
    """Rows before the held-out ones. No later row has any effect on them."""
    joints: int
    """For an arm, the inputs start with so many positions, then velocities, then accelerations; else 0."""
    incomplete: int
    cutoff: float | None


def read_samples(request: Request, spec: Spec | None, observer: Observer, *, hold_out: bool) -> Samples:
    log = load(request, spec, observer)
    table = log.table
    _check_length(table)
    split = len(table) * 4 // 5 if hold_out else len(table)
    inputs, joints, cutoff = log.inputs, 0, None
    if motion := _recognise(log, split, request, spec, observer):
        others = [name for name in inputs if name not in motion.names]
        if _must_derive(log, motion, request, spec) and _has_clock(
            log, motion, split, request, spec, observer
        ):
            motion, cutoff, split = _derive(table, motion, split, request.cutoff, observer)
        if all(motion):
            inputs, joints = motion.names + others, len(motion.positions)
    outputs = log.outputs
    if spec is not None:
        inputs = in_spec_order(spec, "inputs", inputs, observer)
        outputs = in_spec_order(spec, "outputs", outputs, observer)
    elif joints == len(outputs):
        outputs = roles.in_joint_order(outputs, inputs[:joints])
    x, y = _stack(table, inputs), _stack(table, outputs)
    time = table.time if log.in_seconds else None
    return Samples(inputs, outputs, x, y, time, split, joints, log.incomplete, cutoff)


def _check_length(table: Table) -> None:
    if len(table) < MIN_ROWS:
        raise BadFile(f"only {len(table)} rows have a value in every chosen column; at least {MIN_ROWS} must")


def _recognise(
    log: Log, split: int, request: Request, spec: Spec | None, observer: Observer
) -> Motion | None:
    arm = spec and motion_of(spec)
    if spec and not arm and not request.derive:
        return None
    motion = roles.by_name(log.inputs)
    if motion and (all(motion) or len(motion.names) == len(log.inputs)):
        return motion
    middle = slice(max(0, (split - _GLANCE) // 2), min(split, (split + _GLANCE) // 2))
    if moving := roles.by_motion({name: log.table.columns[name][middle] for name in log.inputs}):
        rates = "velocities and accelerations" if moving.accelerations else "velocities"
        observer.note(
            f"by how they move, {listing(moving.positions, 3)} are positions, and the rest their {rates}"
        )
        return moving
    if motion is None and (arm or request.derive):  # The columns are taken to be in the spec's order.
        joints = len(arm.positions) if arm else len(log.inputs)
        if len(log.inputs) in (joints, 2 * joints):
            return Motion(log.inputs[:joints], log.inputs[joints:], [])
    return motion


def _must_derive(log: Log, motion: Motion, request: Request, spec: Spec | None) -> bool:
    if all(motion) or request.derive is not None:
        return bool(request.derive) and not all(motion)
    if spec is not None:
        return len(log.inputs) - len(motion.names) + 3 * len(motion.positions) == len(spec.inputs)
    measured = {roles.role_of(name)[0] for name in log.outputs}
    if motion.velocities or motion.accelerations:
        return measured <= {roles.EFFORT, None}
    return measured == {roles.EFFORT} and motion.positions == log.inputs


def _has_clock(
    log: Log, motion: Motion, split: int, request: Request, spec: Spec | None, observer: Observer
) -> bool:
    """Give the table a time in seconds if it can have one. Logged velocities tell a step or a unit."""
    table = log.table
    learned = {name: table.columns[name][:split] for name in motion.names}
    doubtful = motion.velocities and (table.time is None or not log.unit_stated)
    if doubtful and (step := roles.seconds_per_row(learned, motion)):
        if table.time is None:
            observer.note(
                f"positions and velocities put the rows {step * 1e3:.3g} ms apart; --rate overrides"
            )
            table.time, log.unit_stated = np.arange(len(table), dtype=np.float64) * step, True
        elif logged := usual_step(table.time[:split]):
            for unit in (unit for unit, size in UNITS.items() if 0.7 < logged * size / step < 1.4):
                if unit != "s":
                    observer.note(f"positions and velocities show that the time is in {unit}")
                table.time, log.unit_stated = table.time * UNITS[unit], True
    if log.in_seconds:
        return True
    lack = "the time's unit: give --time-unit" if table.time is not None else "a time: give --time or --rate"
    if request.derive or spec is not None or table.time is not None:
        raise BadInput(f"deriving velocities and accelerations needs {lack}, or else --no-derive")
    observer.note(f"the model gets no accelerations, since deriving them needs {lack}")
    return False


def _derive(
    table: Table, motion: Motion, split: int, cutoff: float | None, observer: Observer
) -> tuple[Motion, float, int]:
    """Add the missing columns. The filter takes the split for a gap, so held-out rows stay out."""
    # SciPy's filters take half a second to import, and many logs need none.
    from cmac_service.logs.derivatives import choose_cutoff, derivative, unwrapped

    time = table.time
    assert time is not None
    if cutoff is None:
        cutoff = choose_cutoff(time[:split], [unwrapped(table.columns[n][:split]) for n in motion.positions])
    added: list[str] = []

    def add(name: str, order: int) -> str:
        observer.progress("Deriving", len(added), 3 * len(motion.positions) - len(motion.names))
        values = table.columns[name]
        sides = [rows for rows in (slice(split), slice(split, None)) if len(time[rows])]
        clean = unwrapped if name in motion.positions else np.asarray
        added.append(f"d({name})/dt" if order == 1 else f"d2({name})/dt2")
        table.columns[added[-1]] = np.concatenate(
            [derivative(time[s], clean(values[s]), order, cutoff) for s in sides]
        )
        return added[-1]

    velocities = motion.velocities or [add(name, 1) for name in motion.positions]
    accelerations = (
        motion.accelerations
        or [add(name, 1) for name in motion.velocities]
        or [add(name, 2) for name in motion.positions]
    )
    observer.note(
        f"derived {listing(added, 3)} with a zero-phase filter at {cutoff:.3g} Hz; --cutoff overrides"
    )
    kept = np.isfinite(table.columns[added[0]])
    if not kept[:split].any() or not (kept[split:].any() or split == len(kept)):
        raise BadFile("too few rows follow one another without a gap to derive from; give --no-derive")
    if not kept.all():
        observer.note(f"left out {(~kept).sum()} rows in stretches too short to filter")
        table.keep(kept)
    return Motion(motion.positions, velocities, accelerations), cutoff, int(kept[:split].sum())


def _stack(table: Table, names: list[str]) -> Floats:
    """Each column is released as it is copied, so the log is never in memory twice."""
    matrix = np.empty((len(table), len(names)), order="F")
    for number, name in enumerate(names):
        matrix[:, number] = table.columns.pop(name)
    return matrix
