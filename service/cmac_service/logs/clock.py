"""The time column: which it is, its unit, and the order and the gaps that it implies."""

import re
from itertools import pairwise

import numpy as np
from numpy.typing import NDArray

from cmac_service.logs.source import Floats, Source

UNITS = {"s": 1.0, "ms": 1e-3, "us": 1e-6, "ns": 1e-9, "days": 86400.0}
GAP = 5.0  # Steps longer than this many usual ones are never interpolated or filtered across.

_TIME = re.compile(
    r"(?i)(.*:)?[\W_]*"
    r"(t|tout|elapsed|zeit|(sim|ros|elapsed|date|unix|wall|robot)?[_ ]?(time([_ ]?stamps?)?|stamp))"
    r"([\W_]+(in[_ ])?(?P<unit>[mnuµ]?s|[mnu]?secs?|(milli|micro|nano)?seconds)\W*)?"
)


def find_time(source: Source) -> int | None:
    """The first column that is named like a time. A capital T alone is a torque or a temperature."""
    matches = [n for n, name in enumerate(source.names) if _TIME.fullmatch(name) and (name != "T" or n == 0)]
    return matches[0] if matches else None


def stated_unit(source: Source, number: int, values: Floats) -> str | None:
    """From the name, a row of units, or the size that a date has in each unit."""
    named = _TIME.fullmatch(source.names[number])
    word = ((named and named["unit"]) or source.units.get(number, "")).lower()
    for unit, starts in {"us": ("u", "µ", "mic"), "ms": ("ms", "mil"), "ns": ("n",), "s": ("s",)}.items():
        if word.startswith(starts):
            return unit
    latest = np.fmax.reduce(values, initial=0)
    if 3e4 < latest < 7e4:  # A spreadsheet counts days from 1900, so its steps are tiny.
        return "days" if 0 < usual_step(values[np.isfinite(values)]) < 2e-5 else None
    return next((unit for unit in ("s", "ms", "us", "ns") if 9e8 < latest * UNITS[unit] < 4e9), None)


def usual_step(time: Floats) -> float:
    """Zero if the clock is too coarse to tell most rows apart."""
    return float(np.median(np.diff(time))) if len(time) > 1 else 0.0


def stretches(time: Floats) -> list[slice]:
    """The spans between gaps."""
    cuts = np.flatnonzero(np.diff(time) > GAP * usual_step(time)) + 1
    return [slice(start, stop) for start, stop in pairwise([0, *cuts.tolist(), len(time)])]


def runs_in_order(time: Floats) -> list[slice | NDArray[np.intp]]:
    """The rows of each run in time order. Where the clock starts again a new run begins."""
    steps = np.diff(time)
    if not (steps < 0).any():
        return [slice(None)]
    usual = usual_step(time)
    restarts = np.flatnonzero(steps < -10 * usual) + 1
    if usual <= 0 or len(restarts) > len(time) / 20:  # Newest first, or shuffled.
        restarts = restarts[:0]
    bounds = pairwise([0, *restarts.tolist(), len(time)])
    return [start + np.argsort(time[start:stop], kind="stable") for start, stop in bounds]


def sample_at(wanted: Floats, time: Floats, values: Floats) -> Floats:
    """`values` interpolated at the times `wanted`; NaN within a gap and past the ends."""
    present = np.isfinite(values)
    time, values = time[present], values[present]
    if len(time) < 2:
        return np.full(len(wanted), np.nan)
    step = usual_step(np.unique(time))
    after = np.searchsorted(time, wanted).clip(1, len(time) - 1)
    left, right = time[after - 1], time[after]
    inside = (left <= wanted) & (wanted <= right) & (right - left <= GAP * step)
    beside = np.minimum(abs(wanted - left), abs(wanted - right)) <= step / 4
    return np.where(inside | beside, np.interp(wanted, time, values), np.nan)
