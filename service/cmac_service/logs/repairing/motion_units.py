"""The units of positions, velocities and the clock, from what is stated and from how they relate."""

from collections import Counter
from collections.abc import Mapping, Sequence

import numpy as np

from cmac_client.errors import BadFile
from cmac_client.units import FULL_SCALES
from cmac_service.logs.preparing.clock import SLOWEST_STEP_S, UNITS, usual_step
from cmac_service.logs.preparing.loading import Log
from cmac_service.logs.preparing.roles import Motion
from cmac_service.logs.source import Observer, listing
from cmac_service.logs.units import LENGTHS, SIZES

Reading = tuple[str, str]  # The units of a joint's position and of its velocity.

_SAME = 1.2  # A gain within this factor of the expected one is a filter's doing,
ROUGH = 1.7  # or within this one for accelerations and for logs without a clock, which are often thinned.
_OTHER_UNIT = 1.035  # Closer than rpm's 9.55 is to a clock that is 10 times off.
_MOST_RADIANS = 4.2 * np.pi  # Two turns. Larger angles that come back are degrees.
_CRAWL_S = 50.0  # No logged motion needs so long for its range at its top speed.


def possible_readings(
    log: Log, motion: Motion, wanted: list[str] | None, option: str | None
) -> list[list[Reading]]:
    """For each joint, the likeliest first. `wanted` are the spec's units, `option` is --position-unit."""
    columns = [log.table.columns[name] for name in motion.positions]
    peaks = np.array([abs(q).max() * (abs(q[-1] - q[0]) <= 0.9 * np.ptp(q)) for q in columns])
    is_degrees = 2 * (peaks > _MOST_RADIANS).sum() >= len(columns)
    readings = []
    for joint, name in enumerate(motion.positions):
        stated, speed = (
            log.units.get(each, "") for each in (name, (motion.velocities or motion.positions)[joint])
        )
        if wanted:
            usual = wanted[joint]
        elif stated in LENGTHS:
            usual = stated
        elif is_degrees:
            usual = "deg"
        else:  # LeRobot's grippers are in percent, whatever the arm is in.
            is_percent = not stated and "gripper" in name.lower() and _MOST_RADIANS < peaks[joint] <= 100
            usual = "percent" if is_percent else "rad"
        if option and (option in LENGTHS) == (usual in LENGTHS):
            stated = option
        if usual in FULL_SCALES or (stated in FULL_SCALES and wanted):
            if stated in SIZES and (stated in FULL_SCALES) != (usual in FULL_SCALES):
                raise BadFile(
                    f"{name!r} is in the unit {stated!r} and the model's joint in {usual!r}, and only the "
                    "arm's calibration relates the two. Give a --spec in the log's unit"
                )
            stated = speed = usual
        others = LENGTHS if usual in LENGTHS else ("rad", "deg", "rpm")
        levels = [stated] if stated in SIZES else [usual, *others[:2]]
        readings.append([(q, v) for q in levels for v in ([speed] if speed in SIZES else [q, *others])])
    return readings


def _reading(gain: float, readings: list[Reading], same: float = _SAME) -> Reading | None:
    for number, (q, v) in enumerate(readings):
        if 1 / (near := _OTHER_UNIT if number else same) < gain * SIZES[v] / SIZES[q] < near:
            return q, v
    return None


def settle_clock(
    log: Log, motion: Motion, gains: Mapping[int, float], readings: list[list[Reading]], observer: Observer
) -> float:
    """Put the table's time in seconds if anything tells how. Return the seconds in one of its old units.

    `gains` are the moving joints' velocities over their positions' rate of change in those old units.
    """
    table, tick = log.table, 1.0

    def votes(unit: str) -> int:
        """The likeliest reading counts twice."""
        scaled = [(abs(gain) * UNITS[unit], readings[j]) for j, gain in gains.items()]
        return sum(bool(_reading(g, each)) + bool(_reading(g, each[:1])) for g, each in scaled)

    unit = max(("s", "ms", "us", "ns"), key=votes)
    is_counter = (
        table.time is not None and not (log.in_seconds or votes(unit)) and usual_step(table.time) == 1
    )
    if gains and (table.time is None or is_counter):
        tick = float(
            np.median(
                [SIZES[readings[j][0][0]] / SIZES[readings[j][0][1]] / abs(g) for j, g in gains.items()]
            )
        )
        observer.note(f"positions and velocities put the rows {tick * 1e3:.3g} ms apart; --rate overrides")
        table.time = np.arange(len(table), dtype=np.float64) if table.time is None else table.time
    elif table.time is None or log.in_seconds:
        return tick
    elif gains:
        if unit != "s":
            observer.note(f"positions and velocities show that the time is in {unit}")
        tick = UNITS[unit]
    else:
        step, columns = usual_step(table.time), [table.columns[name] for name in motion.positions]
        pace = max(abs(np.diff(q)).max() / (np.ptp(q) or np.inf) for q in columns)
        if step > SLOWEST_STEP_S or (step > SLOWEST_STEP_S / 5 and 0 < pace * _CRAWL_S < step):
            return tick
    table.time, log.in_seconds = table.time * tick, True
    return tick


def choose_readings(
    motion: Motion, gains: Mapping[int, float], readings: list[list[Reading]], has_clock: bool
) -> list[Reading]:
    """The units that explain each joint's gain. A joint that stands still follows the others."""
    chosen = {j: _reading(gain, readings[j], _SAME if has_clock else ROUGH) for j, gain in gains.items()}
    if wrong := [j for j in chosen if chosen[j] is None]:
        raise BadFile(
            f"{motion.velocities[wrong[0]]!r} is {gains[wrong[0]]:.3g} times the rate of change of "
            f"{motion.positions[wrong[0]]!r} ({len(wrong)} of {len(gains)} moving joints are off), so a "
            "sign, a unit or the clock is wrong; give --scale COLUMN=FACTOR, --time, --time-unit or --rate"
        )
    common = [reading for reading, _ in Counter(chosen.values()).most_common()]
    return [
        chosen.get(j) or next((r for r in common if r and r in each), each[0])
        for j, each in enumerate(readings)
    ]


def own_units(units: Sequence[str]) -> list[str]:
    """The nearest to a log's units that the arm form can state."""
    angle = "deg" if {unit for unit in units if unit not in (*LENGTHS, *FULL_SCALES)} == {"deg"} else "rad"
    length = "m" if "m" in units else "mm"
    return [unit if unit in FULL_SCALES else length if unit in LENGTHS else angle for unit in units]


def convert(
    log: Log, names: Sequence[str], units: Sequence[str], wanted: Sequence[str], per: str, observer: Observer
) -> None:
    """Bring columns from `units` to `wanted`. `per` ends the units' names in the note."""
    groups: dict[Reading, list[str]] = {}
    for name, old, new in zip(names, units, wanted, strict=False):
        if SIZES[old] != SIZES[new]:
            groups.setdefault((old, new), []).append(name)
            log.table.columns[name] = log.table.columns[name] * (SIZES[old] / SIZES[new])
    for (old, new), group in groups.items():
        ratio, unit = SIZES[new] / SIZES[old], f"{old}{per * (old != 'rpm')}".replace("deg", "degrees")
        size = "the positions' rate of change" if per == "/s" else "their value"
        observer.note(
            f"converted {listing(group, 3)} from {unit}: they were {ratio:.3g} times {size} in {new}{per}"
        )
