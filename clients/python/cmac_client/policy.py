"""What a real-time caller outputs, given the replies that have come. No I/O and no clock.

clients/cpp/include/cmac/policy.hpp is the same rule, and one file of cases tests both.
"""

from collections import deque
from collections.abc import Sequence
from math import floor, inf, isfinite

from cmac_client.wire import MAX_LEAD

HOLD_S = 0.05  # A reply is used at full strength until it is this late.
FADE_S = 0.2  # From full strength to zero, and back.
MAX_AUTOMATIC_LEAD_S = 0.02
DEFAULT_RATE_LIMIT = 1000.0  # Per second, for an output whose spec gives none,
FULL_SCALE_S = 0.1  # and no faster than its whole limit in this time.

_DELAY_SMOOTHING = 1 / 32


def default_rate_limit(limit: float) -> float:
    return min(DEFAULT_RATE_LIMIT, limit / FULL_SCALE_S)


class Policy:
    """output = rate_limited(gain · clipped(newest reply that is due)), with a gain that follows freshness."""

    def __init__(
        self,
        rate_hz: float,
        limit: Sequence[float],
        rate_limit: Sequence[float],
        hold_s: float = HOLD_S,
        fade_s: float = FADE_S,
    ):
        self._limit = list(limit)
        self._most_change = [rate / rate_hz for rate in rate_limit]
        # Everything below counts ticks. A slow loop still gets one tick of holding.
        self._hold = max(1, int(hold_s * rate_hz + 0.5))
        self._fade = max(1, int(fade_s * rate_hz + 0.5))
        self._most_lead = min(MAX_LEAD, max(1, int(MAX_AUTOMATIC_LEAD_S * rate_hz + 0.5)))
        self._delay = 1.0
        self._early: deque[tuple[int, Sequence[float]]] = deque()
        self.lead = 1
        """How far ahead to ask for replies to come on time: their usual delay."""
        self.tick = 0
        self.restart()

    def restart(self) -> None:
        """Forget every reply, also those still on their way, and start again from zero."""
        self._early.clear()
        self._first = self.tick + 1
        self._due: int | None = None  # The tick that `_value` is for.
        self.age: int | None = None
        """Ticks since the one that the reply in use was for; None before the first."""
        self._value: Sequence[float] = [0.0] * len(self._limit)
        self._strength = 0.0  # From 0 to `_fade`.
        self.output = [0.0] * len(self._limit)

    @property
    def gain(self) -> float:
        return self._strength / self._fade

    def offer(self, asked: int, lead: int, values: Sequence[float]) -> None:
        """Take the reply to the request of tick `asked`, during the current tick."""
        delay = self.tick - asked
        counted = 1 if delay < 1 else self._most_lead if delay > self._most_lead else delay
        self._delay += (counted - self._delay) * _DELAY_SMOOTHING
        self.lead = floor(self._delay + 0.5)
        if asked >= self._first and 0 <= delay <= lead + self._hold and isfinite(sum(values)):
            early, due = self._early, asked + lead
            while early and early[-1][0] >= due:  # An older plan, which must not hold up this one.
                early.pop()
            early.append((due, values))

    def advance(self, silence: float = 0.0) -> list[float]:
        """The output for the current tick.

        `silence` is the time since the last reply, in periods of the local clock. It makes a loop
        that runs slower than it claims fade on time all the same.
        """
        tick, early, fade = self.tick, self._early, self._fade
        while early and early[0][0] <= tick:
            self._due, self._value = early.popleft()
        age = self.age = None if self._due is None else tick - self._due
        fresh = age is not None and age <= self._hold
        strength = self._strength
        if silence > self._hold or not fresh or strength < fade:
            strength = min(strength + (1 if fresh else -1), fade, fade + self._hold - silence)
            strength = self._strength = max(0.0, strength)
        gain = strength / fade
        output = []
        for value, last, limit, most in zip(self._value, self.output, self._limit, self._most_change):  # noqa: B905
            # Comparisons, because `min` and `max` would triple the cost of a tick.
            target = gain * (limit if value > limit else -limit if value < -limit else value) + 0.0
            output.append(
                last + most if target > last + most else last - most if target < last - most else target
            )
        self.output = output
        return output


def tightest(spec: Sequence[float | None], caller: Sequence[float] | None) -> list[float]:
    """Each output's limit: the caller may lower the spec's, never raise it."""
    given = [inf] * len(spec) if caller is None else caller
    return [min(inf if own is None else own, other) for own, other in zip(spec, given, strict=True)]
