"""The stream for asyncio programs."""

import asyncio
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from typing import Literal, TypeVar, overload

from numpy.typing import ArrayLike

from cmac_client import forks
from cmac_client.prediction import Prediction
from cmac_client.stream import Stream
from cmac_client.wire import Array

Result = TypeVar("Result")


class AsyncStream:
    """A `Stream` on a thread of its own. Calls are applied in the order in which they are awaited.

    A cancelled call may still be applied; it never disturbs the reply to another.
    """

    stream: Stream
    """Holds `description`, `flags`, `lag`, `contact` and `outside_torque`, inside `async with`."""

    def __init__(self, connect: Callable[[], Stream]):
        self._connect = connect
        self._thread = _one_thread()
        forks.notify(self)

    @overload
    async def predict(
        self,
        x: ArrayLike,
        *,
        confidence: Literal[False] = False,
        dt: float | None = None,
        payload: float | None = None,
    ) -> Array: ...
    @overload
    async def predict(
        self,
        x: ArrayLike,
        *,
        confidence: Literal[True],
        dt: float | None = None,
        payload: float | None = None,
    ) -> Prediction: ...
    async def predict(
        self, x: ArrayLike, *, confidence: bool = False, dt: float | None = None, payload: float | None = None
    ) -> Array | Prediction:
        """`Stream.predict`, to await."""
        return await self._run(lambda: self.stream.predict(x, confidence=confidence, dt=dt, payload=payload))

    async def update(
        self, x: ArrayLike, y: ArrayLike, *, dt: float | None = None, payload: float | None = None
    ) -> None:
        """`Stream.update`, to await."""
        await self._run(lambda: self.stream.update(x, y, dt=dt, payload=payload))

    async def step(
        self,
        desired: ArrayLike,
        feedback: ArrayLike | None = None,
        velocity: ArrayLike | None = None,
        *,
        position: ArrayLike | None = None,
        payload: float | None = None,
        applied: ArrayLike | None = None,
        learn: bool = True,
        elapsed: int = 1,
    ) -> Array:
        """`Stream.step`, to await."""
        step = partial(self.stream.step, desired, feedback, velocity, position=position, payload=payload)
        return await self._run(lambda: step(applied=applied, learn=learn, elapsed=elapsed))

    async def restart(self) -> None:
        """`Stream.restart`, to await."""
        await self._run(self.stream.restart)

    async def __aenter__(self) -> "AsyncStream":
        self.stream = await self._run(self._connect)
        return self

    async def __aexit__(self, *exception: object) -> None:
        closing = self._run(self.stream.close)
        self._thread.shutdown(wait=False)
        await asyncio.shield(closing)

    def _after_fork(self) -> None:
        self._thread = _one_thread()

    def _run(self, call: Callable[[], Result]) -> asyncio.Future[Result]:
        return asyncio.get_running_loop().run_in_executor(self._thread, call)


def _one_thread() -> ThreadPoolExecutor:
    return ThreadPoolExecutor(1, "cmac-stream")
