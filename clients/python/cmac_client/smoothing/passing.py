"""For position commands: the targets as they came, and the speeds with which the model leads the servo.

The positions are what the servo gets when the output is off, so nothing here delays them. There are two
exceptions. A target that is too far for the joint's speed is approached within its limits, and a plan that
disagrees with the one before is faded in. Neither adds to the speeds, which would lead the servo too far.
"""

import math

import numpy as np

from cmac_client.smoothing.foresight import Foresight
from cmac_client.smoothing.joints import Array, Joints
from cmac_client.smoothing.pacing import Pace
from cmac_client.smoothing.plans import Plan, derivative_taps

FADE_STAGES, FADE_S = 3, 0.045  # A disagreement decays through so many low-passes, each of this time.


class Passage:
    """`target` is the latest one, or the plan's for the last tick."""

    delay_s = 0.0

    def __init__(self, joints: Joints, target_hz: float, smoothness: float) -> None:
        self._joints, self._target_hz, self._rows_a_tick = joints, target_hz, target_hz / joints.rate_hz
        self._foresight = Foresight(joints, target_hz, smoothness)
        self._taps = derivative_taps(target_hz, smoothness)
        self._pace = Pace(joints, target_hz)
        self._kept = math.exp(-1 / (joints.rate_hz * FADE_S * math.sqrt(smoothness)))
        self._low = np.array([joints.low, -joints.velocity, -joints.acceleration])
        self._high = np.array([joints.high, joints.velocity, joints.acceleration])

    def restart(self, position: Array) -> None:
        self.target, self._speed = position, np.zeros(len(position))
        self._plan: Plan | None = None
        self._tick, self._row = 0, position  # Since the plan came, and its latest row.
        self._gaps = np.zeros((FADE_STAGES, 3, len(position)))  # The last is what the state is off its plan.
        self._low[0], self._high[0] = (
            np.minimum(self._joints.low, position),
            np.maximum(self._joints.high, position),
        )
        self._foresight.restart(position)
        self._pace.restart(position)

    def aim(self, target: Array) -> None:
        if self._plan:
            self._plan, self._gaps[:] = None, 0
        self.target = target

    def follow(self, rows: Array) -> None:
        old, back = self._plan, np.arange(-(self._taps.shape[1] // 2), 0)
        place = self._tick * self._rows_a_tick if old else 0.0
        overlaps = old is not None and place <= old.last
        if old and overlaps:
            gap = old.state(place)[0] - rows[0]
        else:
            gap = _jump(self.target - rows[0], -self._speed / self._target_hz, rows)
        stride = self._speed / self._target_hz
        past = old.positions(place + back) if old else self.target + np.outer(back + 1, stride)
        self._plan, self._tick = Plan(rows, past - gap, self._taps, self._target_hz), 0
        if old and overlaps:
            self._gaps += old.state(place) - self._plan.state(0.0)
        else:
            self._gaps[:, 0] += gap

    def advance(self) -> Array:
        if self._plan:
            place, self._tick = self._tick * self._rows_a_tick, self._tick + 1
            state = self._plan.state(place)
            self.target, self._speed = state[0], state[1]
            self._row = self.target if place % 1 < self._rows_a_tick else self._row
            self._foresight.advance(self._row)  # Live targets may take over at any tick.
            before: Array | float = 0.0
            for stage in self._gaps:
                before = stage[:] = before + self._kept * (stage - before)
            state = state + before
        else:
            self._speed = self._foresight.advance(self.target)
            state = np.array([self.target, self._speed, np.zeros(len(self.target))])
        limited: Array = np.minimum(np.maximum(state, self._low), self._high)
        limited[0] = self._pace.advance(limited[0].copy(), limited[1])
        return limited


def _jump(gap: Array, expected: Array, rows: Array) -> Array:
    """The part of the gap before a plan's first row that is unlike the motion before it and within it."""
    first, kink = rows[0] - rows[1], np.abs(np.diff(rows, 2, axis=0)).max(axis=0, initial=0.0)
    low, high = np.minimum(expected, first) - kink, np.maximum(expected, first) + kink
    excess: Array = gap - np.minimum(np.maximum(gap, low), high)
    return excess
