"""The moment after a reply, when a control loop's next tick is furthest away."""

import asyncio
from collections import deque
from contextlib import suppress

PATIENCE_S = 0.01  # A loop that is slower than this is seldom in the way.


class Lull:
    """Work that can wait, such as a dashboard's, takes turns here: one piece after each reply."""

    def __init__(self) -> None:
        self._waiting: deque[asyncio.Future[None]] = deque()

    def begin(self) -> None:
        if self._waiting and not (turn := self._waiting.popleft()).done():
            turn.set_result(None)

    async def wait(self) -> None:
        turn = asyncio.get_running_loop().create_future()
        self._waiting.append(turn)
        try:
            with suppress(TimeoutError):
                async with asyncio.timeout(PATIENCE_S):
                    await turn
        finally:
            with suppress(ValueError):
                self._waiting.remove(turn)
