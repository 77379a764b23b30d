"""A model's `update` calls: one at a time, all or none, and never in the way of a stop.

A short update runs on the writer. A long one is learned on a copy of the model, on a thread of its own, and
the copy's weights are swapped in at the end. Until then the model is as it was, so it can be saved, frozen
or rolled back at any moment: that only drops the copy.
"""

import asyncio
from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager
from functools import partial
from time import perf_counter
from typing import Any

from cmac_client.errors import CmacError
from cmac_client.wire import Array
from cmac_service.hosting.memory import Lease, Memory
from cmac_service.hosting.writer import Writer
from cmac_service.network.base import BaseNetwork
from cmac_service.storage.store import Store
from cmac_service.storage.worker import on_own_thread

SHORT_S = 0.1  # The longest that an update holds the writer. Well within the age at which samples are shed.


class Updates:
    """Belongs to the event loop."""

    def __init__(
        self, store: Store, writer: Writer, memory: Memory, events: asyncio.AbstractEventLoop
    ) -> None:
        self._store, self._writer, self._memory = store, writer, memory
        self._short_rows = max(1, int(SHORT_S / store.model.network.most_row_s))
        self._copy_bytes = memory.models[store.name].copied
        self._turn = asyncio.Lock()  # The writer's queue holds one update at most, so a rollback is next.
        self._dropped: asyncio.Future[Callable[[], CmacError]] = events.create_future()
        self._closed = False

    async def learn(self, x: Array, y: Array, rows: int, check: Callable[[], None], **options: Any) -> int:
        """Returns the number of clamped rows, once learned. `check` may refuse them at their turn."""
        dropped = self._dropped
        async with self._turn:
            check()
            if rows <= self._short_rows and not self._closed:
                return await self._writer.call(partial(self._store.update, x, y, **options))
            _raise_if(dropped)
            with Lease(self._memory) as lease:
                lease.take(
                    self._copy_bytes + self._store.model.network.update_bytes(rows), "this update's work"
                )
                try:
                    return await self._learn_on_copy(x, y, options, dropped)
                finally:
                    self._writer.resume_learning()

    @asynccontextmanager
    async def held_back(self) -> AsyncIterator[None]:
        """No update is learned within the block."""
        async with self._turn:
            yield

    def drop(self, error: type[CmacError], why: str, *, for_good: bool = False) -> None:
        """Refuse the long updates that have come so far. `for_good` refuses all others too."""
        if self._closed:
            return
        self._dropped.set_result(partial(error, f"{why}, and has learned no row of this update"))
        self._closed = for_good
        if not for_good:
            self._dropped = asyncio.get_running_loop().create_future()

    async def _learn_on_copy(
        self, x: Array, y: Array, options: dict[str, Any], dropped: asyncio.Future[Callable[[], CmacError]]
    ) -> int:
        copy, start = await self._writer.call(self._copy), perf_counter()
        learned = asyncio.wrap_future(on_own_thread("long update", partial(copy.update, x, y, **options)))
        either: list[asyncio.Future[Any]] = [learned, dropped]
        try:
            await asyncio.wait(either, return_when=asyncio.FIRST_COMPLETED)
        finally:
            if learned.cancel():
                copy.abandon()
        _raise_if(dropped)
        try:
            clamped, seconds = learned.result(), perf_counter() - start
        finally:
            del learned, either  # Through them, an error would keep the copy and the rows until a collection.
        await self._writer.call(partial(self._store.adopt, copy, x, y, seconds=seconds, **options))
        return clamped

    def _copy(self) -> BaseNetwork:
        self._writer.pause_learning()  # What the model learned from here on would be lost in the swap.
        return self._store.model.network.copy()


def _raise_if(dropped: asyncio.Future[Callable[[], CmacError]]) -> None:
    if dropped.done():
        raise dropped.result()()
