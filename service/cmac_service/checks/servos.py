"""A servo's position follows its command, a little later, and sags under its load."""

import numpy as np

from cmac_service.checks.regression import Floats, solve

LEAST_MOTION = 0.02  # rad or m, RMS. A command that moves less shows nothing.
SOFT = 0.25  # Of a joint's travel. An error that grows more with it is a soft servo's sag, or a wrong scale.
_GAINS = 0.3, 8.0  # The least and the most that a working servo's command travels, over its position.
_FARTHEST = 2.0  # Times the RMS motion: the largest usual error.
_LEADS = -0.5  # The error's correlation with the speed, below which a position is ahead of its command.
_LONGEST_SHIFT = 10  # Rows by which a converter may have moved the positions, to make commands of them.
_FOURTH = 5.6  # The median size of the fourth differences of unit noise.
_NOISIEST = 3e-4  # Of a joint's travel. A reading that is rougher may well be following rough commands.
_CLIPPED = np.r_[0.1:0.96:0.05, 0.99]  # The shares of the rows that a clip is tried on. Fewer do no harm.
_CLEARER = 4.0  # A clip explains the speed so many times better. A soft servo's friction reaches three.
_EXACT = 1e-3  # Of the speed's variance: a smaller error tells nothing.


def sag(x: Floats, error: Floats) -> float | None:
    """How much one joint's command minus position grows with the position. None if it does not follow.

    `x` is its motion in SI units. Gravity's sag is a wave of the angle, and a wrong scale a straight line.
    """
    q, v, a = x.T
    (slope, *_), straight = solve(error, [q, v, a])
    is_scaled = abs(slope) > SOFT and 2 * straight < solve(error, [np.sin(q), np.cos(q), v, a])[1]
    is_far = np.median(abs(error)) > _FARTHEST * max(q.std(), (q + error).std())
    return None if is_scaled or is_far or not _GAINS[0] < 1 + slope < _GAINS[1] else float(slope)


def runs_ahead(speeds: Floats, errors: Floats) -> bool:
    """Whether the positions come before their commands."""
    return bool(np.vdot(errors, speeds) < _LEADS * np.linalg.norm(errors) * np.linalg.norm(speeds))


def lag_s(speeds: Floats, errors: Floats) -> float:
    """How far the positions trail their commands, over all joints."""
    return float(np.vdot(errors - errors.mean(axis=0), speeds) / np.vdot(speeds, speeds))


def read_back(commanded: Floats, measured: Floats, rounding: float, count: float) -> int | None:
    """How many rows later a joint's position is each command, as no real servo's is. Or None.

    They may differ by a fraction of the sensor's noise or `count`, or by a fine `rounding` of the commands.
    """
    noise = min(np.median(abs(np.diff(measured, 4))) / _FOURTH, _NOISIEST * np.ptp(measured))
    close = max(1e-6 * abs(measured).max(), noise / 4, min(max(0.51 * rounding, count / 4), 0.99 * count))
    for shift in range(min(_LONGEST_SHIFT + 1, len(measured))):
        later = measured[shift:]
        moves, same = abs(np.diff(later)) > close, abs(commanded[1 : len(later)] - later[1:]) <= close
        if same[moves].sum() > max(0.9 * moves.sum(), _LONGEST_SHIFT):
            return shift
    return None


def clip_of(x: Floats, error: Floats) -> float | None:
    """The error past which a joint no longer responds to its command, if it is often past that.

    `x` is its motion in SI units. The speed is fitted to the whole and the clipped error, beside the loads.
    """
    q, v, a = x.T
    clips, others = np.quantile(abs(error), 1 - _CLIPPED), [np.sin(q), np.cos(q), a]
    whole, *left = (solve(v, [error.clip(-most, most), *others])[1] for most in (np.inf, *clips))
    return float(clips[np.argmin(left)]) if whole > _CLEARER * (min(left) + _EXACT * v.var()) else None
