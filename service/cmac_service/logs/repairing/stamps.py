"""A controller samples evenly. Stamps that say otherwise, against the motion, are times of arrival."""

from itertools import pairwise

import numpy as np

from cmac_service.logs.preparing.clock import GAP, mean_step, usual_step
from cmac_service.logs.repairing.continuity import unwrapped
from cmac_service.logs.source import Floats, Observer
from cmac_service.logs.table import Table, extent

_JITTER = 0.02  # Of a step: less harms no derivative.
_LOST = 1.5  # Steps. A delay that no later row makes up for is this large only where rows are missing.
_BUNCHES = 20  # The even clock follows the stamps' mean over so many bunches.
_SMOOTHER = 0.8  # The even clock must make the motion at least this much smoother.
_LONGEST_BUNCH_S, _LONGEST_BUNCH = 1.5, 64  # No link holds rows back so long, and few hold back so many.


def even_out(table: Table, positions: list[str], in_seconds: bool, observer: Observer) -> None:
    """Replace bunched, jittered or coarse stamps with even ones, if the positions are then smoother."""
    time = table.time
    if time is None or (step := mean_step(_without_pauses(time, in_seconds))) <= 0:
        return
    steps = np.diff(time)
    if ((abs(steps - np.median(steps)) < _JITTER * step) | (steps > GAP * step)).all() and (
        np.median(steps) > step / 2
    ):
        return
    even = _evened(time, step)
    columns = [unwrapped(table.columns[name]) for name in positions]
    if np.median(steps) < step / 2 or _roughness(even, columns) < _SMOOTHER * _roughness(time, columns):
        observer.note(
            f"the stamps are bunched or jittered, by up to {abs(even - time).max() / step:.2g} steps, while "
            "the motion is even, as with times of arrival: the rows are spaced evenly. --time names "
            "another clock"
        )
        table.time = even


def _without_pauses(time: Floats, in_seconds: bool) -> Floats:
    """A step too long for a bunch ends an episode. In an unknown unit, the runs must be long too."""
    steps, usual = np.diff(time, prepend=time[0]), usual_step(time)
    is_pause = steps > max(GAP * usual, _LONGEST_BUNCH_S)
    if usual and (in_seconds or len(time) > _LONGEST_BUNCH * is_pause.sum()):
        return np.cumsum(np.where(is_pause, usual, steps))
    return time


def _evened(time: Floats, step: float) -> Floats:
    """A row may be late but never early, so a true gap is one that no later row makes up for."""
    from scipy.interpolate import make_interp_spline
    from scipy.ndimage import minimum_filter1d

    rows = np.arange(len(time))
    bunch = len(time) / max(1, int(np.count_nonzero(np.diff(time) > step / 2)))
    reach = int(max(51, 4 * bunch)) | 1
    floor = minimum_filter1d(time - time[0] - step * rows, reach, mode="nearest", origin=-(reach // 2))
    cuts = np.flatnonzero(np.diff(floor) > _LOST * step) + 1
    cuts = cuts[cuts < len(time) - 2 * bunch + 2]  # The last bunch may be cut off before it catches up.
    even = time.copy()
    for start, stop in pairwise([0, *cuts.tolist(), len(time)]):
        if stop - start > 1:
            blocks = np.array_split(rows[start:stop], max(2, int((stop - start) / (_BUNCHES * bunch))))
            middles = [block.mean() for block in blocks], [(time[b] - time[start]).mean() for b in blocks]
            even[start:stop] = time[start] + make_interp_spline(*middles, k=1)(rows[start:stop])
    return np.maximum.accumulate(even)


def _roughness(time: Floats, columns: list[Floats]) -> float:
    """How far each row lies from the line between its neighbours, in time."""
    share = (time[1:-1] - time[:-2]) / np.maximum(time[2:] - time[:-2], 1e-300)
    errors = (abs(q[1:-1] - q[:-2] - share * (q[2:] - q[:-2])).mean() for q in columns)
    return float(sum(error * extent(q) for error, q in zip(errors, columns, strict=True)))
