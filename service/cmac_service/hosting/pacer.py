"""When a control loop's samples go to the writer, and when the loop may be asked to wait for it."""

import asyncio
from time import monotonic

from cmac_service.hosting.backlog import Backlog
from cmac_service.hosting.writer import Writer

GATHER_S = 0.016  # Of the loop's own time. A pass over the factor costs the same for one sample or four.
LEFTOVER_S = 0.05  # By the clock: how long the last samples wait when the ticks stop.
FRESH_S = 0.032  # Of the loop's own time: the lag at which a simulation starts to wait.
MARGIN_S = 0.1  # A caller is a simulation once it is this far ahead of the clock.
MEMORY_S = 0.5  # Being further ahead or behind than this is forgotten.


class Pacer:
    """A simulation ticks faster than the clock, and would outrun a learner that keeps up with the robot.

    Its lead on the clock is time that it can spare, so it waits for the learner, but never for so long
    that it falls behind the clock. A caller that runs by the clock has no lead, and never waits.
    """

    def __init__(
        self, rate_hz: float, backlog: Backlog, writer: Writer, events: asyncio.AbstractEventLoop
    ) -> None:
        self._backlog, self._writer = backlog, writer
        self._events = events
        self._period = 1 / rate_hz
        self._gather = max(1, round(GATHER_S * rate_hz))
        self._fresh = max(2, round(FRESH_S * rate_hz))
        self._due = 0.0  # When the present tick would be due at the model's rate.
        self._gathered = 0
        self._leftover: asyncio.TimerHandle | None = None
        self._catching_up: asyncio.Future[None] | None = None

    def begin(self) -> None:
        """A new caller starts, with no lead on the clock."""
        self._due = monotonic()

    def count(self) -> None:
        """Count a tick of a caller that blocks."""
        now = monotonic()
        self._due = min(max(self._due + self._period, now - MEMORY_S), now + MEMORY_S)

    def spare_s(self) -> float:
        """The seconds for which the caller should wait for the learner now."""
        lead = self._due - monotonic()
        if lead <= MARGIN_S or self._backlog.lag <= self._fresh:
            return 0.0
        return min(lead - MARGIN_S, 2 * self._period)

    async def wait(self, seconds: float) -> None:
        """Until the learner has caught up, or for so many seconds at most."""
        if self._catching_up is None or self._catching_up.done():
            self._catching_up = self._writer.call(lambda: None)
        await asyncio.wait([self._catching_up], timeout=seconds)

    def offer(self) -> None:
        """A tick has left samples waiting. The writer is woken only once that tick's reply has gone."""
        self._gathered += 1
        if self._gathered >= self._gather:
            self._gathered = 0
            self._events.call_soon(self._writer.wake)
        elif self._leftover is None:
            self._watch()

    def _watch(self) -> None:
        self._leftover = self._events.call_later(LEFTOVER_S, self._sweep, self._backlog.ticks)

    def _sweep(self, ticks_before: int) -> None:
        if self._backlog.ticks - ticks_before >= self._gather:
            self._watch()
        else:
            self._leftover = None
            self._writer.wake()
