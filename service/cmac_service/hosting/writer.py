"""The one thread that changes a model."""

import asyncio
import logging
import threading
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from queue import Empty, SimpleQueue
from typing import Any, TypeVar

from cmac_client.errors import UnknownModel
from cmac_service.hosting.backlog import BLOCK, Backlog
from cmac_service.storage.store import RETRY_S, Store

T = TypeVar("T")

log = logging.getLogger(__name__)


class Writer:
    """Runs jobs in the order of their calls, each after every sample that came before it.

    Its methods belong to the event loop. The queue needs no bound of its own: a connection waits for its
    job before it can ask for another, which is the back-pressure on `update`.
    """

    def __init__(self, store: Store, backlog: Backlog, events: asyncio.AbstractEventLoop) -> None:
        self.failure: str | None = None  # An error that no request was there to receive.
        self._store, self._backlog = store, backlog
        self._events = events
        self._jobs: SimpleQueue[Callable[[], None] | None] = SimpleQueue()
        self._woken = False
        self._paused = False
        self._closing = False
        self._running = True
        threading.Thread(target=self._run, name=f"writer {store.name}", daemon=True).start()

    def call(self, function: Callable[..., T], *arguments: Any) -> asyncio.Future[T]:
        """Run a function while nothing else changes the model. Learning waits for it, so keep it short."""
        if self._closing:
            raise UnknownModel(f"the model {self._store.name!r} was deleted")
        done: asyncio.Future[T] = self._events.create_future()
        self._jobs.put(partial(self._answer, done, function, arguments))
        return done

    def wake(self) -> None:
        """Have the backlog learned."""
        if not self._woken:
            self._woken = True
            self._jobs.put(None)

    def pause_learning(self) -> None:
        """Within a job: leave the backlog waiting from now on. Jobs go on."""
        self._paused = True

    def resume_learning(self) -> None:
        """Learn the backlog again, after the jobs that are queued."""
        self._jobs.put(partial(setattr, self, "_paused", False))
        self._jobs.put(None)

    async def close(self) -> None:
        """Finish what is queued, save, and end the thread."""
        closed = self.call(self._finish)
        self._closing = True
        await closed

    def _finish(self) -> None:
        self._running = False
        self._learn()  # Also what a dropped update has held up.
        self._store.close()

    def _run(self) -> None:
        patience: float | None = 0.0
        while self._running:
            job = None
            with suppress(Empty):
                job = self._jobs.get(timeout=patience)
            if job is None:
                self._woken = False
            if not self._paused:
                self._learn()
            if job:
                job()
            if self._running:
                patience = self._maintain()

    def _learn(self) -> None:
        """Only what is waiting now: a learner that cannot keep up must still get to its jobs."""
        for _ in range(0, len(self._backlog), BLOCK):
            if (samples := self._backlog.take()) is None:
                return
            try:
                self._store.absorb(samples)
            except Exception as error:
                self._backlog.learned(lost=len(samples))
                self._fail("learn", error)
            else:
                self._backlog.learned()

    def _maintain(self) -> float | None:
        try:
            return self._store.maintain()
        except Exception as error:
            self._fail("save", error)
            return RETRY_S

    def _fail(self, action: str, error: Exception) -> None:
        if not self.failure:
            log.error("model %r failed to %s", self._store.name, action, exc_info=error)
        self.failure = f"failed to {action}: {error!r}"

    def _answer(self, done: asyncio.Future[T], function: Callable[..., T], arguments: Any) -> None:
        try:
            self._events.call_soon_threadsafe(_settle, done, done.set_result, function(*arguments))
        except Exception as error:
            self._events.call_soon_threadsafe(_settle, done, done.set_exception, error)


def _settle(future: asyncio.Future[Any], setter: Callable[[Any], None], outcome: object) -> None:
    if not future.cancelled():
        setter(outcome)
