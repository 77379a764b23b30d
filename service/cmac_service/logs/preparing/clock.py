"""The time column: which it is, its unit, and the order and the gaps that it implies."""

import re
from collections.abc import Mapping
from itertools import pairwise

import numpy as np

from cmac_service.logs.source import Floats, Indices, Source

UNITS = {"s": 1.0, "ms": 1e-3, "us": 1e-6, "ns": 1e-9, "days": 86400.0}
GAP = 5.0  # Steps longer than this many usual ones are never interpolated or filtered across.
SLOWEST_STEP_S = 0.21  # Arms are logged at 5 Hz or more, so a longer step may well be in another unit.
_STRAY = 10.0  # Usual steps. A stamp so far from its neighbours' is no jitter.

_UNIX_DATES = 0.9e9, 4e9  # Seconds since 1970: from 1998 to 2096.
_SPREADSHEET_DATES = 2.6e9, 6e9  # Seconds since 1900: from 1982 to 2090.
_UNIT = r"(in[_ ])?(?P<unit>[mnuµ]?s|[mnu]?secs?|(milli|micro|nano)?seconds)\W*"
_TIME = re.compile(
    r"(?i)(.*:)?[\W_]*"
    rf"(t|tout|elapsed|zeit|(sim|ros|elapsed|date|unix|wall|robot)?[_ ]?(time([_ ]?stamps?)?|stamp))"
    rf"([\W_]+{_UNIT})?"
)
_MAYBE_TIME = re.compile(rf"(?i)(time|stamp|clock|monotonic)s?(\b|_)|^t_.*_{_UNIT}$|^(n|nano)?sec(ond)?s?$")


def is_time(source: Source, number: int) -> bool:
    """Whether the name alone says so. A capital T is a torque or a temperature, unless it comes first."""
    return bool(_TIME.fullmatch(source.names[number])) and (source.names[number] != "T" or number == 0)


def maybe_times(source: Source) -> list[int]:
    """The columns that could be clocks. A sender's stamps come first: they say when a row was measured."""
    found = [n for n, name in enumerate(source.names) if is_time(source, n) or _MAYBE_TIME.search(name)]
    return sorted(found, key=lambda n: (not re.search(r"\bstamp", source.names[n]), not is_time(source, n)))


def clocks_among(source: Source, columns: Mapping[int, Floats]) -> dict[int, Floats]:
    """Those of `maybe_times` that are named so or that rise. Whole seconds get their nanoseconds."""
    named = {source.names[number]: values for number, values in columns.items()}
    clocks = {}
    for number, values in columns.items():
        for word in ("nanosec", "nsec"):
            if (other := re.sub(r"sec(?=s?$)", word, source.names[number])) != source.names[number]:
                values = values + named[other] / 1e9 if other in named else values
        steps = np.diff(values[np.isfinite(values)])
        rises = len(steps) and (steps >= 0).mean() > 0.9 and (is_time(source, number) or steps.any())
        if rises or is_time(source, number) or re.search(r"\bstamp", source.names[number]):
            clocks[number] = _without_strays(values) if rises else values
    return clocks


def best_clock(clocks: Mapping[int, Floats]) -> int | None:
    """The first that runs about as evenly as any."""

    def evenness(time: Floats) -> float:
        steps = abs(np.diff(time[np.isfinite(time)]))
        even = abs(steps - np.median(steps)) < np.median(steps) / 2 if steps.any() else np.zeros(0, np.bool_)
        return float(even.sum() / len(time) * steps[even].sum() / steps.sum()) if even.any() else 0.0

    running = [n for n, time in clocks.items() if np.fmax.reduce(time) > np.fmin.reduce(time)]
    scores = {n: evenness(clocks[n]) if len(running) > 1 else 1.0 for n in running}
    return next((n for n in running if scores[n] >= 0.9 * max(scores.values())), None)


def _without_strays(time: Floats) -> Floats:
    """NaN for a stamp that was never set, or that lies far from its neighbours'."""
    rows = np.flatnonzero(np.isfinite(time) & (time != 0))
    stamps, time = time[rows], time.copy()
    if len(rows) > 5 and (far := _STRAY * mean_step(stamps)) > 0:
        if abs(np.diff(stamps)).max() > far:
            around = np.lib.stride_tricks.sliding_window_view(np.pad(stamps, 2, "reflect"), 5)
            time[rows[abs(stamps - np.median(around, axis=1)) > far]] = np.nan
        if abs(stamps).min() > far:
            time[time == 0] = np.nan
    return time


def stated_unit(source: Source, number: int, time: Floats) -> str | None:
    """From the name or a row of units, or from the size of a date if that gives an arm's rate."""
    named = re.search(rf"(?i)(^|[\W_]){_UNIT}$", source.names[number])
    word = ((named and named["unit"]) or source.units.get(number, "")).lower()
    for unit, starts in {"us": ("u", "µ", "mic"), "ms": ("ms", "mil"), "ns": ("n",), "s": ("s",)}.items():
        if word.startswith(starts):
            return unit
    time = np.sort(time[np.isfinite(time)])
    for unit in UNITS:
        first, last = _SPREADSHEET_DATES if unit == "days" else _UNIX_DATES
        if first < time[-1] * UNITS[unit] < last and mean_step(time) * UNITS[unit] < SLOWEST_STEP_S:
            return unit
    return None


def mean_step(time: Floats) -> float:
    """The step on average over many rows, so that neither gaps nor bunched stamps count."""
    tied = len(time) // max(1, int(np.count_nonzero(np.diff(time))))  # Rows to one tick of a coarse clock.
    reach = max(1, min(len(time) // 8, 256), min(len(time) // 2, 8 * tied) * (tied > 1))
    spans = time[reach:] - time[:-reach]
    middle = np.quantile(spans, 0.5, method="lower") if len(spans) else 0.0
    if middle == 0:
        return float(np.ptp(time) / len(time))
    return float(spans[abs(spans - middle) <= abs(middle) / 3].mean() / reach)


def usual_step(time: Floats) -> float:
    """Zero if the clock is too coarse to tell most rows apart."""
    return float(np.median(np.diff(time))) if len(time) > 1 else 0.0


def stretches(time: Floats) -> list[slice]:
    """The spans between gaps."""
    cuts = np.flatnonzero(np.diff(time) > GAP * usual_step(time)) + 1
    return [slice(start, stop) for start, stop in pairwise([0, *cuts.tolist(), len(time)])]


def runs_in_order(time: Floats) -> list[slice | Indices]:
    """The rows of each run in time order. Where the clock starts again a new run begins."""
    steps = np.diff(time)
    if not (steps < 0).any():
        return [slice(None)]
    usual = usual_step(time)
    restarts = np.flatnonzero(steps < -_STRAY * usual) + 1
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
