"""An arm cannot jump or stop dead. What seems to is a glitch, or a sample that was held."""

from collections.abc import Sequence
from itertools import zip_longest

import numpy as np

from cmac_service.logs.preparing.clock import GAP, usual_step
from cmac_service.logs.preparing.roles import Motion
from cmac_service.logs.source import Floats, Mask, Observer, listing
from cmac_service.logs.table import Table, extent, glance, resolution, runs_of

_KINK = 12.0  # A glitch bends a signal this many times more than nine rows in ten do,
_POSITION_SHARE, _OTHER_SHARE = 0.02, 0.3  # and by this share of its range. Efforts can change at once.
_WINDOW = 11  # Rows of the running median, which sees glitches of up to five.
_BRISK = 0.1  # Of the usual speed. No arm gains or loses this much within a row and is then exactly still.
_COUNTS = 2.5  # A step of fewer counts of a sensor may follow any pause.
_HELD_SHARE = 0.25  # If more of the moving samples repeat, the sensor is slower than the log.
_FROZEN_ROWS = 12
_TRAVEL = 0.05  # Of a joint's range: a motion that its other sensors must notice.
_SMALL_RANGE = 0.2  # In any unit. A joint with less only trembles.


def unwrapped(angle: Floats) -> Floats:
    """Without the jumps of a joint whose angle is logged within one turn."""
    for turn in (2 * np.pi, 360.0):
        if len(angle) and 0.9 * turn < np.ptp(angle) < 1.001 * turn:
            return np.unwrap(angle, discont=0.9 * turn, period=turn)
    return angle


def drop_stale(table: Table, motion: Motion, outputs: list[str], is_servo: bool, observer: Observer) -> None:
    """Drop the rows in which some sensor only repeats its last reading."""

    def drop(rows: Mask, why: str) -> None:
        if rows.any():
            observer.note(f"left out {rows.sum()} of {len(table)} rows {why}: {table.where(rows)}")
            table.keep(~rows)

    everything = [table.columns[name] for name in motion.names + outputs]
    efforts = [] if is_servo else outputs
    doubled = _repeats([*everything, table.time]) if table.time is not None else np.zeros(len(table) - 1)
    drop(np.r_[False, doubled > 0], "that are doubles of the row before")
    stale, _ = _held(table, motion.names + outputs, len(motion.positions))
    drop(stale, "that repeat the row before while the arm moves, as held samples do")
    for group in filter(None, (motion.positions, motion.velocities, efforts)):
        stale, is_slow = _held(table, group, len(group))
        drop(stale & is_slow, f"in which {listing(group, 2)} repeat, as a slower sensor's held samples do")
    # Without efforts the joints are servos, which may be blocked: their learner knows that.
    for joint, position in enumerate(motion.positions if efforts else ()):
        paired = efforts[joint : joint + 1] if len(efforts) == len(motion.positions) else []
        for name in (position, *motion.velocities[joint : joint + 1], *paired):
            frozen = _frozen(table.columns[name], table.columns[position], name in motion.velocities)
            drop(frozen, f"in which {name!r} is frozen while its joint moves")


def _repeats(columns: Sequence[Floats]) -> Mask:
    """Whether each row equals the next."""
    same = np.ones(len(columns[0]) - 1, np.bool_)
    for values in columns:
        if same.any():
            same &= values[1:] == values[:-1]
    return same


def _steps(values: Floats) -> tuple[Floats, Mask]:
    """The size of each step, and whether it is more than the sensor's resolution explains."""
    steps = abs(np.diff(values))
    return steps, steps > _COUNTS * resolution(values)


def _held(table: Table, names: list[str], pacing: int) -> tuple[Mask, bool]:
    """The rows that repeat mid-motion, and whether that is the rule. The first `pacing` show the motion."""
    columns = [table.columns[name] for name in names]
    starts, lengths = runs_of(~_repeats(columns))
    if len(starts) == len(columns[0]) or len(starts) < 3:
        return np.zeros(len(columns[0]), np.bool_), False
    speed = np.zeros(len(starts) - 1)
    for values in columns[:pacing]:
        steps, is_real = _steps(values[starts])
        speed = np.maximum(speed, is_real * steps / (extent(values) or np.inf) / lengths[:-1])
    if table.time is not None and (step := usual_step(table.time)) > 0:  # The arm may move within a gap.
        speed[np.diff(table.time)[starts[1:] - 1] > GAP * step] = 0
    is_brisk = speed > _BRISK * np.quantile(speed, 0.9)
    moving = np.r_[is_brisk, False] | np.r_[False, is_brisk & (lengths[:-1] <= 2 * lengths[1:])]
    held = moving & (lengths > 1)
    is_slow = bool(held.sum() > _HELD_SHARE * moving.sum())
    # At rest a slow sensor's samples are kept at its own rate, so that the rows stay even.
    period = np.where(held, lengths, int(np.median(lengths[held])) if is_slow else 1)
    age = np.arange(len(columns[0])) - np.repeat(starts, lengths)
    return age % np.repeat(period, lengths) > 0, is_slow


def _frozen(values: Floats, position: Floats, is_velocity: bool) -> Mask:
    """The rows of long runs in which one lively signal stays put although its joint moves."""
    starts, lengths = runs_of(values[1:] != values[:-1])
    is_long = lengths >= _FROZEN_ROWS
    if not is_long.any() or is_long.all() or lengths[~is_long].mean() > 1.25:
        return np.zeros(len(values), np.bool_)
    if values is position:  # It catches up with a jump, or stops dead and never starts smoothly.
        steps, is_real = _steps(values[starts])
        usual = np.quantile(steps, 0.9)
        stops = np.r_[False, is_real & (steps > 3 * _BRISK * usual)]
        frozen = np.r_[is_real & (steps > GAP * usual), False] | (stops & np.r_[stops[1:], True])
    else:
        first, middle, last = (unwrapped(position)[starts + (lengths - 1) // 2 * half] for half in range(3))
        travel = abs(middle - first) + abs(last - middle)
        if is_velocity:  # A steady speed is no fault.
            travel = np.where(values[starts] == 0, travel, abs(first - 2 * middle + last))
        frozen = travel > _TRAVEL * max(extent(position), _SMALL_RANGE)
    return np.repeat(frozen & is_long, lengths)


def drop_glitches(table: Table, names: list[str], positions: list[str], observer: Observer) -> None:
    """Drop the rows in which a smooth signal leaves its course for a few rows and comes back."""
    wild, blamed = np.zeros(len(table), np.bool_), []
    for name in names:
        values = unwrapped(table.columns[name]) if name in positions else table.columns[name]
        kinks, least = _kinks(table, values, name in positions)
        if kinks.any():
            from scipy.ndimage import maximum_filter1d, median_filter

            course = median_filter(values, _WINDOW, mode="mirror")
            found = (abs(values - course) > least) & maximum_filter1d(kinks, _WINDOW)
            if found.any() and extent(course) > extent(values) / 2:  # Rows in no order have no course.
                wild |= found
                blamed.append(name)
    if blamed:
        observer.note(f"{table.where(wild)}: left out as glitches, sudden jumps in {listing(blamed, 4)}")
        table.keep(~wild)


def cut_at_jumps(table: Table, positions: list[str], commands: list[str], observer: Observer) -> None:
    """Where a position jumps and stays, rows are missing or another run begins: put a gap in the time.

    A quick servo may well jump towards one of its `commands`, as a gripper does.
    """
    assert table.time is not None
    jumps = np.zeros(len(table), np.bool_)
    for name, command in zip_longest(positions, commands):
        values = unwrapped(table.columns[name])
        kinks, _ = _kinks(table, values, is_position=True)
        if kinks.any():  # A jump bends the signal one way and back. A hard stop bends it one way only.
            bends = np.pad(np.diff(values, 2), 1) * kinks
            steps, asked = np.diff(values), (table.columns[command] - values)[:-1] if command else 0.0
            jumps[1:] |= (bends[1:] * bends[:-1] < 0) & _steps(values)[1] & (2 * asked * steps < steps**2)
    if jumps.any():
        observer.note(f"{table.where(jumps)}: the positions jump, so nothing is filtered across there")
        table.time = table.time + np.cumsum(jumps) * 2 * GAP * usual_step(table.time)


def _kinks(table: Table, values: Floats, is_position: bool) -> tuple[Mask, float]:
    """The rows that bend the signal too sharply for a motion, and the least bend that does."""
    bends = abs(np.diff(values, 2))
    size = extent(values, 0.005)
    share = _POSITION_SHARE * max(size, _SMALL_RANGE) if is_position else _OTHER_SHARE * size
    least = max(_KINK * np.quantile(glance(bends), 0.9), share) or np.inf
    kinks = np.pad(bends > least, 1)
    if kinks.any() and table.time is not None and (step := usual_step(table.time)):
        rows = np.maximum(np.round(np.diff(table.time) / step), 1)  # Those that are missing explain a bend.
        kinks[1:-1] &= (abs(np.diff(np.diff(values) / rows)) > least) & (
            np.maximum(rows[1:], rows[:-1]) <= GAP
        )
    return kinks, least
