"""The event loop's time between ticks, where work that can wait is done in small pieces."""

import asyncio
from contextlib import suppress
from time import monotonic

CLEAR_S = 0.0007  # No piece starts so shortly before a tick is due. A piece takes about half of it.
OVERDUE_S = 0.003  # A tick that is later than this is no longer waited for.


class IdleTime:
    """One for a server. Reading a large request, writing a large reply and a dashboard all take turns here.

    Each tick lets at least one piece through, so that many loops slow such work but never stop it.
    """

    def __init__(self) -> None:
        self._due: dict[str, float] = {}  # When each running loop's next tick is expected.
        self._turn = asyncio.Lock()
        self._tick: asyncio.Future[None] | None = None

    def note_tick(self, name: str, period_s: float) -> None:
        """The loop of this model has just been answered."""
        self._due[name] = monotonic() + period_s
        if self._tick and not self._tick.done():
            self._tick.set_result(None)

    async def wait(self) -> None:
        """Returns when it is the caller's turn for one piece."""
        async with self._turn:
            await asyncio.sleep(0)  # What has arrived meanwhile goes first.
            now = monotonic()
            self._due = {name: due for name, due in self._due.items() if now < due + OVERDUE_S}
            if any(due - now < CLEAR_S for due in self._due.values()):
                self._tick = asyncio.get_running_loop().create_future()
                with suppress(TimeoutError):
                    async with asyncio.timeout(CLEAR_S + OVERDUE_S):
                        await self._tick
