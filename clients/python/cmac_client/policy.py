"""What a real-time caller outputs, given the replies that have come. No I/O and no clock.

clients/cpp/include/cmac/policy.hpp is the same rule, and one file of cases tests both.
"""

from collections import deque
from collections.abc import Callable, Sequence
from math import floor, inf, isfinite

from cmac_client.limits import Limits
from cmac_client.wire import MAX_LEAD, pause_ticks

HOLD_S = 0.05  # A reply is used at full strength until it is this late.
FADE_S = 0.2  # From the replies to gravity or zero, and back.
MAX_AUTOMATIC_LEAD_S = 0.02  # Further ahead, extrapolating the desired state does more harm than holding.

_DELAY_SMOOTHING = 1 / 32  # Of each reply, so that one late reply does not move the lead.


class Policy:
    """output = limited(gain · newest reply that is due + support · gravity)

    The gain follows the replies' freshness. The support is 1 − gain while the model's output was last seen
    on, and otherwise fades to zero. Gravity stands for all that the caller's own copy of the model gives.
    Each limit gives an interval, as in the server, and they are intersected:

        |output| ≤ limit,   |Δoutput| ≤ rate,   min(0, −m − Δbase) ≤ Δoutput ≤ max(0, m − Δbase)

    m is the total's usual rate, or up to its limit the slope of the replies or of gravity.
    """

    def __init__(self, rate_hz: float, limits: Limits, hold_s: float = HOLD_S, fade_s: float = FADE_S):
        self._rate_hz = rate_hz
        self.set_limits(limits)
        self._zeros = [0.0] * len(self._limit)
        # Everything below counts ticks. A slow loop still gets one tick of holding.
        self._hold = max(1, int(hold_s * rate_hz + 0.5))
        self._fade = max(1, int(fade_s * rate_hz + 0.5))
        self._pause = pause_ticks(rate_hz)
        self._most_lead = min(MAX_LEAD, max(1, int(MAX_AUTOMATIC_LEAD_S * rate_hz + 0.5)))
        self._delay = 1.0
        self._is_on = False
        self._early: deque[tuple[int, Sequence[float]]] = deque()
        self.lead = 1
        """How far ahead to ask for replies to come on time: their usual delay."""
        self.tick = 0
        self.restart()

    def set_limits(self, limits: Limits) -> None:
        """An output beyond a new limit returns to it at the rate limit."""
        self._limit, self._ranges = limits.limit, limits.position_range
        rates = limits.rate_limit, limits.usual_total_rate, limits.total_rate_limit
        self._steps = [[rate / self._rate_hz for rate in joint] for joint in zip(*rates, strict=True)]

    def restart(self) -> None:
        """Forget every reply, also those still on their way, and start again from zero."""
        if self.tick:
            self.tick += self._pause  # The gap makes the server start again too.
        self._early.clear()
        self.first = self.tick + 1
        """The first tick since the last restart."""
        self._due: int | None = None  # The tick that `_value` is for.
        self.age: int | None = None
        """Ticks since the one that the reply in use was for; None before the first."""
        self._value: Sequence[float] = self._zeros
        self._older: Sequence[float] = self._zeros  # The reply before,
        self._spacing = inf  # and the ticks between the two.
        self._base: Sequence[float] | None = None
        self._strength = self._support = 0.0  # From 0 to `_fade`.
        self.gravity: Sequence[float] | None = None
        """The gravity that is in the output, if any is."""
        self.output: list[float] = self._zeros

    def begin_tick(self, elapsed: int, idle: float) -> None:
        """Move on by `elapsed` ticks. `idle` is the time since the last call, in periods of the local clock.

        After a pause by either count, the robot has gone on without this loop: all that it knew is stale.
        """
        if elapsed > self._pause or idle > self._pause:
            self.restart()
        self.tick += elapsed

    @property
    def gain(self) -> float:
        """From 0, faded out, to 1."""
        return self._strength / self._fade

    def offer(self, asked: int, lead: int, values: Sequence[float], is_on: bool = True) -> None:
        """Take the reply to the request of tick `asked`. `is_on` is what it says of the model's output."""
        self._is_on = is_on
        if asked < self.first:
            return
        delay = self.tick - asked
        counted = 1 if delay < 1 else self._most_lead if delay > self._most_lead else delay
        self._delay += (counted - self._delay) * _DELAY_SMOOTHING
        self.lead = floor(self._delay + 0.5)
        if 0 <= delay <= lead + self._hold and isfinite(sum(values)):
            early, due = self._early, asked + lead
            while early and early[-1][0] >= due:  # An older plan, which must not hold up this one.
                early.pop()
            early.append((due, values))

    def turn_off(self) -> None:
        """Take word that the model's output is off, from something other than a step's reply."""
        self._is_on = False

    def advance(
        self,
        silence: float = 0.0,
        base: Sequence[float] | None = None,
        gravity: Callable[[], Sequence[float] | None] = lambda: None,
    ) -> list[float]:
        """The output for the current tick.

        `silence` is the time since the last reply, in periods of the local clock. It makes a loop that runs
        slower than it claims fade on time all the same. `base` is what the caller adds the output to: its
        feedback, or with position commands its desired positions. `gravity` is asked only when it is needed.
        """
        gain, zeros = self._follow_freshness(silence), self._zeros
        support = self._follow_support() if gain < 1 else 0.0
        former, self.gravity, self._support = self.gravity, gravity() if support else None, support
        before, self._base = self._base, base
        bases = (base, before) if base and before else (zeros, zeros)
        held, share = self.gravity or zeros, support / self._fade
        output = []
        for value, older, weight, was, last, limit, (most, usual, total), now, then in zip(  # noqa: B905
            self._value, self._older, held, former or held, self.output, self._limit, self._steps, *bases
        ):
            # Comparisons, because `min` and `max` would triple the cost of a tick.
            target = gain * (limit if value > limit else -limit if value < -limit else value) + 0.0
            if share:
                target = min(max(target + share * weight, -limit), limit)
            step, taken = target - last, now - then
            if not (-most <= step <= most and -usual <= step + taken <= usual):
                slope = max(abs(value - older) / self._spacing, abs(weight - was) if share else 0.0)
                room, taken = min(max(usual, slope), total), taken if isfinite(taken) else 0.0
                down, up = max(-most, min(0.0, -room - taken)), min(most, max(0.0, room - taken))
                target = min(max(target, last + down), last + up)
            output.append(target)
        if base and self._ranges:
            output = [
                min(max(offset, min(low - desired, 0.0)), max(high - desired, 0.0))  # NaN bounds nothing.
                for offset, desired, (low, high) in zip(output, base, self._ranges, strict=False)
            ]
        self.output = output
        return output

    def _follow_support(self) -> float:
        # The output may have been turned off during a pause, so a new run first gives the server time to say.
        is_on = self._is_on and (self._due is not None or self.tick - self.first > self._hold)
        room = self._fade - self._strength
        return room if is_on else max(0.0, min(room, self._support - 1))

    def _follow_freshness(self, silence: float) -> float:
        tick, early, fade = self.tick, self._early, self._fade
        while early and early[0][0] <= tick:
            due, value = early.popleft()
            self._older, self._spacing = self._value, inf if self._due is None else max(1, due - self._due)
            self._due, self._value = due, value
        age = self.age = None if self._due is None else tick - self._due
        fresh = age is not None and age <= self._hold
        strength = self._strength
        if silence > self._hold or not fresh or strength < fade:
            strength = min(strength + (1 if fresh else -1), fade, fade + self._hold - silence)
            strength = self._strength = max(0.0, strength)
        return strength / fade
