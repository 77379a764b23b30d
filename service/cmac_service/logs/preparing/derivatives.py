"""Velocities and accelerations from positions, with no lag and never across a gap."""

from itertools import chain

import numpy as np
from scipy.interpolate import CubicSpline
from scipy.signal import butter, detrend, sosfiltfilt, welch

from cmac_client.errors import BadInput
from cmac_service.checks.rigid import unexplained
from cmac_service.logs.preparing.clock import stretches, usual_step
from cmac_service.logs.source import Floats
from cmac_service.logs.table import glance, resolution

_ORDER = 4
_SHORTEST = 16  # Rows between gaps; fewer give NaN.
_HARMLESS_NOISE = 1e-5  # As a share of the accelerations' power.
_SPECTRUM_ROWS, _TRIAL_ROWS = 200_000, 20_000
_OVERTONES = 6  # The lowest cutoff, over the frequency that holds nine tenths of the speeds' power.
_LOWER = 1.5  # From one trial's cutoff to the next.
_AS_GOOD = 1.1  # Times the least misfit. A fit gives noisy accelerations little weight, so hides their harm.


def derivative(time: Floats, values: Floats, order: int, cutoff_hz: float) -> Floats:
    """The first or second derivative of one column or several, low-passed forwards and backwards."""
    step = _step(time)
    if not 0 < cutoff_hz < 0.5 / step:
        raise BadInput(f"--cutoff {cutoff_hz:g} must lie between 0 and half the rate, {0.5 / step:.4g} Hz")
    result = np.full(values.shape, np.nan)
    for rows in stretches(time):
        since = time[rows] - time[rows.start]
        if len(since) >= _SHORTEST and since[-1] >= step * _SHORTEST / 2:
            grid, even = resample(since, values[rows], step)
            hertz = max(cutoff_hz, 1 / since[-1])  # A slower filter would not settle in a short stretch.
            sections = butter(_ORDER, hertz, fs=1 / step, output="sos")
            reach = min(len(grid), round(1 / (hertz * step)) + 4)
            padded = np.concatenate(
                [_continuation(even, reach)[::-1], even, _continuation(even[::-1], reach)]
            )
            smooth = sosfiltfilt(sections, padded, axis=0, padtype=None)
            result[rows] = CubicSpline(grid, smooth[3 * reach : -3 * reach])(since, order)
    return result


def rates(
    time: Floats, q: list[Floats], v: list[Floats], cutoff_hz: float
) -> tuple[list[Floats], list[Floats]]:
    """The velocities and the accelerations. Logged velocities `v`, if there are any, are kept and derived."""
    speeds = v or [derivative(time, each, 1, cutoff_hz) for each in q]
    return speeds, [derivative(time, each, 1 if v else 2, cutoff_hz) for each in v or q]


def choose_cutoff(
    time: Floats, q: list[Floats], v: list[Floats], efforts: list[Floats], sizes: list[float]
) -> float:
    """The middle of those cutoffs, within what the spectrum allows, that explain the efforts best.

    Ripple and jitter stand out of a spectrum as motion does, but no effort follows them. `sizes` are
    the radians or metres in each position's unit.
    """
    lowest, highest = _spectral_range(time, q)
    if highest <= lowest:
        return highest
    rows = _busiest(q, slice(0, len(time)), _TRIAL_ROWS)
    # Each kind's columns as one matrix, which is filtered in one pass.
    q, v, efforts = ([np.column_stack([c[rows] for c in kind])] if kind else [] for kind in (q, v, efforts))
    misfits = {}
    for cutoff in np.geomspace(
        highest, lowest, round(np.log(highest / lowest) / np.log(_LOWER)) + 1
    ).tolist():
        table = np.column_stack([*q, *chain(*rates(time[rows], q, v, cutoff)), *efforts])
        table = glance(table[np.isfinite(table).all(axis=1)], _TRIAL_ROWS // 8)
        if len(table) < 10 * table.shape[1]:
            return highest
        left = unexplained(table[:, : 3 * len(sizes)] * np.tile(sizes, 3), table[:, 3 * len(sizes) :])
        misfits[cutoff] = np.exp(np.log(left + 1e-4).mean())
    good = [each for each in misfits if misfits[each] <= _AS_GOOD * min(misfits.values())]
    return float(np.exp(np.log(good).mean()))


def _busiest(q: list[Floats], rows: slice, most: int) -> slice:
    """At most `most` of these rows, around the middle of their travel, so that a wait is passed over."""
    picked = glance(np.arange(rows.start, rows.stop), 1000)
    travel = np.cumsum(sum(np.diff(values[picked], prepend=values[rows.start]) ** 2 for values in q))
    middle = picked[np.searchsorted(travel, travel[-1] / 2)]
    start = max(rows.start, min(middle - most // 2, rows.stop - most))
    return slice(start, min(start + most, rows.stop))


def _spectral_range(time: Floats, columns: list[Floats]) -> tuple[float, float]:
    """The lowest cutoff that keeps the motion, and twice the band of 95% of the accelerations' power.

    A clean log gets up to four times that, since a slow filter blurs the ends of each stretch.
    """
    step = _step(time)
    rows = _busiest(columns, max(stretches(time), key=lambda span: span.stop - span.start), _SPECTRUM_ROWS)
    if rows.stop - rows.start < 4 * _SHORTEST:
        return 0.1 / step, 0.1 / step
    even = np.array([resample(time[rows] - time[rows.start], values[rows], step)[1] for values in columns])
    hertz, power = welch(even, 1 / step, nperseg=min(even.shape[1] // 2, 8192), detrend=detrend)
    # A high quantile, since resampling and ripple put lines into the noise.
    noise = np.quantile(power[:, len(hertz) // 2 :], 0.95, axis=1, keepdims=True)
    highest = max(0.2 / step, min(5.0, 0.4 / step))  # A slow log needs nearly all of its band.
    # A coarse encoder's steps are noise of any colour, but their variance is known.
    counts = np.array([resolution(values) for values in columns])
    above = np.cumsum(power[:, ::-1], axis=1)[:, ::-1] * hertz[1]
    is_motion = (power > 10 * noise) & (above > counts[:, None] ** 2 / 4) & (hertz <= highest)
    speeds, pushes = (np.cumsum((power * is_motion).sum(axis=0) * hertz**order) for order in (2, 4))
    lowest = max(_OVERTONES * hertz[np.searchsorted(speeds, 0.9 * speeds[-1])], 2.0)
    band = hertz[np.searchsorted(pushes, 0.95 * pushes[-1])]
    cutoff = max(2 * band, 2.0)
    hiss = np.where(is_motion, noise, power).sum(axis=0)
    harmless = hertz[np.cumsum(hiss * hertz**4) <= _HARMLESS_NOISE * pushes[-1]][-1]
    return lowest, float(min(np.clip(harmless, cutoff, 4 * cutoff), highest))


def _step(time: Floats) -> float:
    step = usual_step(time)
    if step <= 0:
        raise BadInput("most rows share their time with the row before; give --time none and --rate HZ")
    return step


def resample(since: Floats, values: Floats, step: float) -> tuple[Floats, Floats]:
    """Even times about `step` apart, from 0 to the last of `since`, and the values at them."""
    grid = np.linspace(0, since[-1], round(since[-1] / step) + 1)
    if len(grid) == len(since) and abs(grid - since).max() < 1e-6 * step:
        return grid, values
    stride = max(1, int(len(since) / len(grid) / 2))  # A stretch may be far faster than the rest of its log.
    since, values = since[::stride], values[::stride]
    apart = np.diff(since, prepend=-step) > step / 4  # A spline through close stamps swings wildly.
    return grid, CubicSpline(since[apart], values[apart])(grid)


def _continuation(values: Floats, reach: int) -> Floats:
    """The samples before `values[0]`, nearest first: a reflection that keeps slope and curvature."""
    start, _, curvature, *_ = np.polynomial.polynomial.polyfit(np.arange(reach) / reach, values[:reach], 4)
    back = np.arange(1, 3 * reach + 1)
    bend = np.multiply.outer((back / reach) ** 2, curvature)
    return np.asarray(2 * (start + bend) - values[np.minimum(back, len(values) - 1)])
