"""From a log's table to samples: the checks in their order, and the derivatives that are missing."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from itertools import chain

import numpy as np

from cmac_client.errors import BadFile, BadInput
from cmac_service.logs.preparing import roles
from cmac_service.logs.preparing.clock import GAP, usual_step
from cmac_service.logs.preparing.loading import Log
from cmac_service.logs.preparing.matching import in_spec_order
from cmac_service.logs.preparing.recognising import find_motion, must_derive
from cmac_service.logs.preparing.roles import Motion
from cmac_service.logs.repairing import continuity, kinematics, limits, stamps
from cmac_service.logs.repairing.efforts import align_efforts, check_efforts
from cmac_service.logs.repairing.motion_units import convert
from cmac_service.logs.request import Request
from cmac_service.logs.samples import MIN_ROWS, Samples
from cmac_service.logs.source import Floats, Observer, listing
from cmac_service.logs.table import Table
from cmac_service.logs.units import SIZES
from cmac_service.spec import Spec


@dataclass(frozen=True)
class Target:
    """The model that the rows are for."""

    spec: Spec | None
    is_learned: bool = True
    """Otherwise they are only scored."""
    guessed: Mapping[str, Sequence[str]] = field(default_factory=dict)
    """For each joint, the limits that its robot's file does not state."""


def to_samples(log: Log, request: Request, target: Target, observer: Observer) -> Samples:
    """Check a log of efforts, or of anything but commanded positions, and arrange it for the model."""
    spec, table = target.spec, log.table
    arm = spec.arm if spec else None
    motion = find_motion(log, request, spec, observer)
    inputs, cutoff, units = log.inputs, None, list[str]()
    effort_unit = limits.effort_unit(log, log.outputs, arm, request, observer)
    if motion and (all(motion) or must_derive(log, motion, request, spec)):
        others = [name for name in inputs if name not in motion.names]
        if not spec and len(log.outputs) == len(motion.positions):
            log.outputs = roles.in_joint_order(log.outputs, motion.positions)
        motion, units = check_motion(log, motion, request, target, observer)
        if not all(motion) and has_clock(log, request, bool(spec or request.derive), observer):
            motion, cutoff = _derive(log, motion, units, request.cutoff, observer)
        inputs, units = motion.names + others, units if all(motion) else []
    outputs = log.outputs
    if spec is not None:
        if not (arm and len(inputs) == 3 * len(units)):
            inputs = in_spec_order(spec, "inputs", inputs, observer)
        if not (arm and units):
            outputs = in_spec_order(spec, "outputs", outputs, observer)
    check_length(table)
    x, y = _stack(table, inputs), _stack(table, outputs)
    table.columns.clear()
    is_timed = table.time is not None and (log.in_seconds or (not units and usual_step(table.time) < 1))
    step = note_gaps(table, observer) if is_timed else None
    samples = Samples(inputs, outputs, x, y, table, log.incomplete, step, units, effort_unit, cutoff)
    if len(units) == len(outputs):
        if not request.force:
            align_efforts(samples, observer)
        are_efforts = arm or {roles.role_of(name)[0] for name in outputs} == {roles.EFFORT}
        if are_efforts and (target.is_learned or (arm and arm.has_geometry)):
            check_efforts(samples, arm, request.force, observer)
    return samples


def check_motion(
    log: Log, motion: Motion, request: Request, target: Target, observer: Observer, is_servo: bool = False
) -> tuple[Motion, list[str]]:
    """Repair an arm's log in place. Return its usable columns, and the unit of each joint's position."""
    observer.progress("Checking", 0)
    table, spec = log.table, target.spec
    efforts, commands = ([], log.outputs) if is_servo else (log.outputs, [])
    continuity.drop_stale(table, motion, log.outputs, is_servo, observer)
    continuity.drop_glitches(
        table, motion.positions + motion.velocities + log.outputs, motion.positions, observer
    )
    check_length(table)
    stamps.even_out(table, motion.positions, log.in_seconds, observer)
    # A jump would spoil the comparison with the velocities. But a wrap looks like one in some units.
    stated = {request.position_unit, *map(log.units.get, motion.positions)}
    cuts_first = table.time is not None and motion.velocities and stated.isdisjoint(("rev", "mrad"))
    if cuts_first:
        continuity.cut_at_jumps(table, motion.positions, commands, observer)
    wanted = spec.arm.units if spec and spec.arm else None
    motion, logged, units = kinematics.check_kinematics(log, motion, wanted, request, observer)
    if is_servo:
        convert(log, log.outputs, logged, units, "", observer)
    if request.position_unit or logged != units:
        log.units |= dict(zip(motion.positions, units, strict=True))
    if spec and not request.force:
        limits.check_limits(log, motion, efforts, spec, target.guessed, target.is_learned, observer)
    if log.in_seconds and not cuts_first:
        continuity.cut_at_jumps(table, motion.positions, commands, observer)
    return motion, units


def check_length(table: Table) -> None:
    """Refuse a log too short to split."""
    if len(table) < MIN_ROWS:
        raise BadFile(
            f"only {len(table)} usable rows have a value in every chosen column; at least {MIN_ROWS} must"
        )


def has_clock(log: Log, request: Request, is_needed: bool, observer: Observer) -> bool:
    """Whether derivatives can be taken. A log with a clock of no known unit is refused."""
    if request.derive is False:
        raise BadInput("the logged derivatives are wrong, and --no-derive forbids new ones; leave it out")
    if log.in_seconds:
        return True
    lack = "a time: give --time or --rate"
    if log.table.time is not None:
        rate = 1 / (usual_step(log.table.time) or np.inf)
        lack = f"the time's unit ({rate:.3g} rows a second, if it is seconds): give --time-unit"
    if is_needed or log.table.time is not None:
        raise BadInput(f"deriving velocities and accelerations needs {lack}, or else --no-derive")
    observer.note(f"the model gets no accelerations, since deriving them needs {lack}")
    return False


def note_gaps(table: Table, observer: Observer) -> float | None:
    """Say where rows are missing. Return the usual step in seconds, without a clock's rounding."""
    assert table.time is not None
    steps, usual = np.diff(table.time, prepend=table.time[0]), usual_step(table.time)
    if usual and (count := int((gaps := steps > GAP * usual).sum())):
        observer.note(
            f"rows are {usual * 1e3:.3g} ms apart, with {count} {'gap' if count == 1 else 'gaps'} "
            f"of up to {steps.max():.3g} s, before {table.where(gaps)}"
        )
    return float(f"{usual:.4g}") or None


def _derive(
    log: Log, motion: Motion, units: list[str], cutoff: float | None, observer: Observer
) -> tuple[Motion, float]:
    """Add the missing columns."""
    # SciPy's filters take half a second to import, and many logs need none.
    from cmac_service.logs.preparing.derivatives import choose_cutoff, rates

    table, time = log.table, log.table.time
    assert time is not None
    observer.progress("Deriving", 0)
    q = [continuity.unwrapped(table.columns[name]) for name in motion.positions]
    v, efforts = ([table.columns[name] for name in names] for names in (motion.velocities, log.outputs))
    cutoff = cutoff or choose_cutoff(time, q, v, efforts, [SIZES[unit] for unit in units])
    velocities = motion.velocities or [f"d({name})/dt" for name in motion.positions]
    accelerations = (
        motion.accelerations
        or [f"d({name})/dt" for name in motion.velocities]
        or [f"d2({name})/dt2" for name in motion.positions]
    )
    derived = dict(zip(velocities + accelerations, chain(*rates(time, q, v, cutoff)), strict=True))
    added = [name for name in derived if name not in motion.names]
    table.columns |= {name: derived[name] for name in added}
    observer.note(
        f"derived {listing(added, 3)} with a zero-phase filter at {cutoff:.3g} Hz; --cutoff overrides"
    )
    kept = np.isfinite(table.columns[added[0]])
    if kept.sum() < max(MIN_ROWS, len(kept) / 10):
        cause = (
            f"{len(kept)} rows are too few"
            if len(kept) < 2 * MIN_ROWS
            else "too few rows follow one another without a gap"
        )
        raise BadFile(f"{cause} to derive from; give --no-derive")
    if not kept.all():
        observer.note(f"left out {(~kept).sum()} rows in stretches too short to filter: {table.where(~kept)}")
        table.keep(kept)
    return Motion(motion.positions, velocities, accelerations), cutoff


def _stack(table: Table, names: list[str]) -> Floats:
    """Each column is released as it is copied, so the log is never in memory twice."""
    matrix = np.empty((len(table), len(names)), order="F")
    for number, name in enumerate(names):
        matrix[:, number] = table.columns.pop(name)
    return matrix
