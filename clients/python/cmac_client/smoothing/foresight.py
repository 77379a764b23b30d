"""Where live targets go next: for each joint, the speed that a lagging servo should be led by.

The speed is v = w · (the last slopes of the targets x), with the weights that would lately have served best:

    w = argmin  mean (x − G(x + L·v))²  +  λ · mean (second difference of x + L·v)²

G is a usual servo and L its lag. Steady targets so get their whole speed, and a little of their acceleration.
Jitter gets none, and a hand's short strokes get what can be foretold of them. Both means are quadratic in the
slopes, so their covariance is all that is kept. That of a usual hand is added to it, as a prior.

No servo may lose by the lead, and a pure delay is the one that is hardest to help. So v is scaled by

    trust = clip(MARGIN · (Σ v·u − √Σ (v·u)²) / Σ v², 0, 1),   with u the second slope that really followed

The root is the sum's standard error, so it takes several forecasts that came true to earn a lead. Targets
that cannot be foretold get next to none. In the first slope jitter merely comes back, and the model would
answer even so small a speed with the whole step of friction and backlash.
"""

import math
from collections import deque

import numpy as np

from cmac_client.smoothing.joints import Array, Joints
from cmac_client.smoothing.plans import between

SAMPLE_HZ = 30.0  # Of the slopes, unless the targets are slower.
WEIGHTS, SLOPES = 6, 14  # The rest of the slopes are for G's memory.
DELAY_S, FILTER_S = 0.055, 0.035  # Of G.
ROUGHNESS = 0.3  # λ, for a `smoothness` of 1.
MEMORY_S = 20.0
TRUST_S = 2.0  # The memory of the trust's sums.
MARGIN = 3.0  # Twice the best share does no harm. The rest makes up for the standard error.
# The prior counts as much as a second of motion at so many rad/s. A hand's speed has three parts:
HAND_SPEED = 0.6
SWEEP_S = 0.6  # sweeps that last about so long,
STROKE_SHARE, STROKE_S, STROKE_HZ = 0.4, 0.2, 2.0  # strokes that come and go within them,
JITTER_SHARE = 0.05  # and jitter.
# Of a slope, so many times the one before and so many rad/s more count. The rest is a jump.
GROWTH, ONSET = 2.5, 0.35


class Foresight:
    """Time is counted in ticks."""

    def __init__(self, joints: Joints, target_hz: float, smoothness: float) -> None:
        rate_hz, count = joints.rate_hz, len(joints.names)
        self._period = max(rate_hz / target_hz, 1.0)
        self._patience = self._period + (max(self._period / 2, 1.0) if self._period > 1 else 0.0)
        self._spacing = max(rate_hz / SAMPLE_HZ, self._period)
        self._dt = dt = self._spacing / rate_hz
        self._lags = self._spacing * np.arange(SLOPES + 2)
        self._onset, self._fastest = ONSET * joints.radian, joints.velocity
        self._terms = _cost_terms(dt, (1 - 1 / self._period) / 2, ROUGHNESS * smoothness**2)
        self._prior = _hand(dt) * (HAND_SPEED * joints.radian[:, None, None]) ** 2 / dt
        self._covariance = np.zeros((count, SLOPES, SLOPES))
        self._weights = self._best_weights()
        self._sums, self._trust = np.zeros((3, count)), np.zeros(count)
        self._fading = math.exp(-dt / TRUST_S) ** np.array([[1], [1], [2]])
        # The targets so far. When the table is full, its later half moves to the front.
        self._kept = math.ceil(self._lags[-1]) + 3
        self._times, self._targets = np.empty(2 * self._kept), np.empty((2 * self._kept, count))

    def restart(self, position: Array) -> None:
        """Forget the last targets, but not their kind."""
        self._tick, self._learned, self._count = 0, 0.0, self._kept
        self._times[: self._kept] = self._period * np.arange(1 - self._kept, 1)
        self._targets[: self._kept] = position
        self._speed: Array = np.zeros(len(position))
        self._foretold = deque([self._speed] * 2)

    def advance(self, target: Array) -> Array:
        """The speed for this tick, from the latest target. One that stays counts as new after a while."""
        self._tick += 1
        last = self._times[self._count - 1]
        if (target != self._targets[self._count - 1]).any():
            # It came within the last tick. Take the moment that fits `target_hz` best.
            self._add(min(max(last + self._period, self._tick - 1 + 1e-6), self._tick), target)
        elif self._tick >= last + self._patience:
            self._add(last + self._period, target)
        return self._speed

    def _add(self, time: float, target: Array) -> None:
        if self._count == len(self._times):
            self._count = self._kept
            self._times[: self._kept], self._targets[: self._kept] = (
                self._times[self._kept :],
                self._targets[self._kept :],
            )
        self._times[self._count], self._targets[self._count] = time, target
        self._count += 1
        slopes = self._slopes(time)
        if is_due := time >= self._learned + 0.75 * self._spacing:
            self._learn(slopes)
            self._learned = time
        speed = (self._weights * slopes[:, :WEIGHTS]).sum(axis=1)
        if is_due:
            self._foretold.append(speed)
        self._speed = self._trust * speed

    def _learn(self, slopes: Array) -> None:
        self._covariance *= math.exp(-self._dt / MEMORY_S)
        self._covariance += slopes[:, :, None] * slopes[:, None]
        self._weights = self._best_weights()
        foretold = self._foretold.popleft()
        agreed = foretold * slopes[:, 0]
        agreement, power, scatter = self._sums = self._fading * self._sums + [agreed, foretold**2, agreed**2]
        sure = np.clip(MARGIN * (agreement - np.sqrt(scatter)), 0, power)
        self._trust = sure / np.where(power, power, 1)

    def _slopes(self, time: float) -> Array:
        """A row for each joint, the newest first."""
        places = np.interp(time - self._lags, self._times[: self._count], np.arange(self._count))
        points = between(self._targets[: self._count], places)
        slopes = (points[:-1] - points[1:]) / self._dt
        most = np.minimum(GROWTH * np.abs(slopes[1:]) + self._onset, self._fastest)
        limited: Array = np.minimum(np.maximum(slopes[:-1], -most), most).T
        return limited

    def _best_weights(self) -> Array:
        products = self._terms.transpose(0, 2, 1) @ (self._covariance + self._prior)[:, None] @ self._terms
        normal = products.sum(axis=1)
        return np.linalg.solve(normal[:, 1:, 1:], -normal[:, 1:, :1])[:, :, 0]


def _cost_terms(dt: float, phase: float, roughness: float) -> Array:
    """For the error and for the roughness, the matrix M with which it is slopes · M · (1, w).

    The error is taken `phase` of a sample after a target came.
    """
    times = dt * (np.arange(SLOPES - WEIGHTS + 1) + phase)
    behind = np.exp(-np.maximum(times - DELAY_S, 0) / FILTER_S)  # The share of a step that G has yet to make.
    lag, terms = behind.sum(), np.zeros((2, SLOPES, 1 + WEIGHTS))
    terms[0, : len(behind), 0], terms[1, :2, 0] = behind, [1, -1]
    for k in range(WEIGHTS):
        terms[0, k : k + len(behind), 1 + k] = lag * np.diff(behind, prepend=1)
        terms[1, k : k + 3, 1 + k] = lag * np.array([1, -2, 1])
    terms[1] *= math.sqrt(roughness) / (SAMPLE_HZ * dt) ** 2
    return terms


def _hand(dt: float) -> Array:
    """The correlation of a usual hand's slopes."""
    apart = dt * np.abs(np.subtract.outer(*[np.arange(SLOPES)] * 2))
    strokes = np.exp(-((apart / STROKE_S) ** 2)) * np.cos(math.tau * STROKE_HZ * apart)
    sweeps = np.exp(-((apart / SWEEP_S) ** 2))
    found: Array = (1 - STROKE_SHARE) * sweeps + STROKE_SHARE * strokes + JITTER_SHARE * (apart == 0)
    return found
