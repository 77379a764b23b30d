"""Logs of commanded and measured positions, for a model that offsets a servo's commands."""

from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np

from cmac_client.errors import BadFile, BadInput
from cmac_service.checks import servos
from cmac_service.control.position.log import learn_commands, servo_rows
from cmac_service.logs.preparing.clock import stretches
from cmac_service.logs.preparing.loading import Log
from cmac_service.logs.preparing.recognising import find_motion
from cmac_service.logs.preparing.roles import Motion, role_of, words_of
from cmac_service.logs.preparing.stages import Target, check_motion, has_clock, note_gaps
from cmac_service.logs.repairing.continuity import unwrapped
from cmac_service.logs.request import Request
from cmac_service.logs.samples import MIN_ROWS, Samples
from cmac_service.logs.source import Floats, Indices, Observer
from cmac_service.logs.table import Table, glance, is_constant, resolution
from cmac_service.logs.units import LENGTHS, SIZES
from cmac_service.model import Model
from cmac_service.spec.arm import Arm

_COMMANDS = {"target", "action", "command", "commanded", "cmd", "setpoint", "goal"}
_TRACKS = 0.7  # A servo's RMS error stays below this share of its command's motion.
# Gravity's sag is a wave of the angle, whose RMS is this times its slope. But a log tells of the sag only up
_WAVE, _WIDER = 0.7, 3.0  # to so many times its own travel.
_MOST_DEGREES = 750.0  # Over two turns.
_SERVOJ_S = 0.015  # Half of the shortest `lookahead_time`, by which a UR trails its `servoj` commands.


@dataclass
class ServoSamples(Samples):
    """`x` is the measured motion, and `y` the command minus the position: the error of the servo alone."""

    runs: tuple[tuple[Floats, Floats, Indices], ...] = ()
    """Each stretch's commands and positions, evenly spaced, and the tick of each of its rows."""
    sag: float = 0.0
    """The largest RMS of the part of a joint's error that grows with its position, in rad or m."""

    def learn(self, model: Model, start: int, stop: int) -> None:
        """Through the samples that `step` makes, so that a joint that is blocked or pushed is not learned."""
        assert self.step
        parts, first = [], 0
        for commanded, measured, ticks in self.runs:
            if len(mine := ticks[max(0, start - first) : max(0, stop - first)]):
                rows = slice(mine[0] - ticks[0], mine[-1] + ticks[0] + 1)  # With half a window at each end.
                parts.append((commanded[rows], measured[rows]))
            first += len(ticks)
        learn_commands(model.network, parts, self.step)


def is_servo_log(log: Log) -> bool:
    """Whether the outputs are named as commands of the positions among the inputs."""
    positions = [name for name in log.inputs if not role_of(name)[0]]
    commands = [
        name for name in log.outputs if _COMMANDS & set(words_of(name).split()) and not role_of(name)[0]
    ]
    if log.table.time is None or not len(positions) == len(commands) == len(log.outputs):
        return False
    measured, commanded = (np.array([glance(log.table.columns[n]) for n in s]) for s in (positions, commands))
    return bool((commanded - measured).var(axis=1).sum() < _TRACKS**2 * commanded.var(axis=1).sum())


def to_servo_samples(log: Log, request: Request, target: Target, observer: Observer) -> ServoSamples:
    """Check the log, and smooth it as `step` would. Logged velocities only serve the checks."""
    motion, table = find_motion(log, replace(request, derive=True), target.spec, observer), log.table
    if motion is None or len(motion.positions) != len(log.outputs):
        raise BadInput(
            "position commands need the measured positions as --inputs, and as many commanded as --outputs"
        )
    for command, position in () if request.force else zip(log.outputs, motion.positions, strict=True):
        pair = table.columns[command], table.columns[position]
        if (shift := servos.read_back(*pair, *map(resolution, pair))) is not None:
            row = {0: "in the same row", 1: "in the next row"}.get(shift, f"{shift} rows later")
            raise BadFile(
                f"each {command!r} is just {position!r} {row}, so the log holds no real commands, only "
                "the next state. Record what is sent to the servos; --force goes on regardless"
            )
    motion, units = check_motion(log, Motion(*motion[:2], []), request, target, observer, is_servo=True)
    if not (target.spec or request.position_unit or log.units.get(motion.positions[0])):
        _own_up_to_guess(table, motion.positions, units[0], observer)
    has_clock(log, replace(request, derive=None), True, observer)
    time, step = table.time, note_gaps(table, observer)
    assert time is not None
    assert step
    arm = (target.spec and target.spec.arm) or _unlimited(units)
    runs, parts, origins = [], [], []
    for rows in stretches(time):
        since = time[rows] - time[rows.start]
        grid = np.linspace(0, since[-1], round(since[-1] / step) + 1)
        commanded, measured = (
            np.column_stack([np.interp(grid, since, unwrapped(table.columns[name][rows])) for name in names])
            for names in (log.outputs, motion.positions)
        )
        parts.append(servo_rows(arm, commanded, measured, step))
        runs.append((commanded, measured, parts[-1].ticks))
        origins.append(
            rows.start + np.searchsorted(since, grid[parts[-1].ticks] - step / 2).clip(0, len(since) - 1)
        )
    _, x, y, moving = (np.concatenate(field) for field in zip(*parts, strict=True))
    if moving.any(axis=1).sum() < MIN_ROWS:
        raise BadFile(
            "the joints hardly move between the log's gaps, and a servo is learned only while it moves"
        )
    table.columns.clear()
    table.keep(np.concatenate(origins))
    names = [*motion.positions, *(f"d{n}({name})/dt{n}" for n in ("", 2) for name in motion.positions)]
    samples = ServoSamples(
        names, log.outputs, x, y, table, log.incomplete, step, units, counted=moving, runs=tuple(runs)
    )
    if (fault := next(_tracking_faults(samples, observer), None)) and not request.force:
        raise BadFile(f"{fault}; --force goes on regardless")
    return samples


def _own_up_to_guess(table: Table, positions: list[str], unit: str, observer: Observer) -> None:
    """A position model's limits and priors depend on the unit, and no velocity bears it out."""
    peaks = {name: abs(table.columns[name]).max() for name in positions}
    if np.median(list(peaks.values())) > _MOST_DEGREES:
        name = max(peaks, key=peaks.__getitem__)
        raise BadFile(
            f"{name!r} reaches {peaks[name]:.4g}, as an encoder's ticks do. Give --scale to turn the "
            "positions and commands into angles, or else --position-unit"
        )
    observer.note(f"no unit is stated, so the positions are read as {unit}; --position-unit overrides")


def _unlimited(units: list[str]) -> Arm:
    """All that smoothing needs to know of an arm that has no spec yet."""
    limits = {"position": (-1, 1), "velocity": 1, "acceleration": 1}
    joints = [{"name": str(n), "unit": u, "sliding": u in LENGTHS} | limits for n, u in enumerate(units)]
    return Arm.model_validate({"joints": joints, "command": "position"})


def _tracking_faults(samples: ServoSamples, observer: Observer) -> Iterator[str]:
    """Also measure the sag. A joint that is blocked, as a closed gripper, need not follow its command."""
    assert samples.counted is not None and samples.step
    count, names = samples.joints, list(zip(samples.inputs, samples.outputs, strict=False))
    x, errors = samples.in_si(slice(None)), samples.y * [SIZES[unit] for unit in samples.units]
    for j, ((measured, commanded), is_free) in enumerate(zip(names, samples.counted.T, strict=True)):
        if max(x[:, j].std(), (x[:, j] + errors[:, j]).std()) < servos.LEAST_MOTION:
            continue
        rows = np.flatnonzero(is_free if is_free.sum() >= MIN_ROWS else np.ones_like(is_free))
        if is_constant(x[:, j]):
            yield f"{measured!r} never changes while {commanded!r} moves. Check that servo and its reading"
        elif clip := servos.clip_of(x[glance(rows), j::count], errors[glance(rows), j]):
            yield (
                f"{measured!r} runs at one top speed whenever {commanded!r} is more than about "
                f"{clip / SIZES[samples.units[j]]:.2g} {samples.units[j]} away: the commands were clipped "
                "after they were logged, as by LeRobot's max_relative_target, or the servo is at its limit. "
                "Log what is really sent, or move more slowly"
            )
        elif (sag := servos.sag(x[rows, j::count], errors[rows, j])) is None:
            yield (
                f"{measured!r} does not follow {commanded!r}. Check the columns' order, or give --scale "
                "for a sign or a unit"
            )
        else:
            travel = x[rows, j].std()
            samples.sag = max(samples.sag, abs(sag) * np.clip(_WAVE, travel, _WIDER * travel))
            if abs(sag) > servos.SOFT:
                observer.note(
                    f"{commanded!r} travels {1 + sag:.2g} times as far as {measured!r}, which is taken for a "
                    "soft servo's sag; if their units differ, give --scale"
                )
    if servos.runs_ahead(x[:, count : 2 * count], errors):
        yield "{!r} runs ahead of {!r}: --inputs are measured, and --outputs commanded".format(*names[0])
    is_rtde = all(m.startswith("actual_q") and c.startswith("target_q") for m, c in names)
    if is_rtde and (lag := servos.lag_s(x[:, count : 2 * count], errors)) < _SERVOJ_S:
        yield (
            f"'actual_q' trails 'target_q' by only {lag * 1e3:.2g} ms. RTDE's target_q is the controller's "
            "own setpoint, after `servoj` has smoothed your command, so a model of it would miss most of the "
            "lag. Log the positions that you pass to `servoj`, and give them as --outputs"
        )
