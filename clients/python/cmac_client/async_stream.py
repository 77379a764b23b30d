"""The stream for asyncio programs."""

import asyncio
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from typing import Literal, Self, TypeVar, overload

from numpy.typing import ArrayLike

from cmac_client.calls import Prediction
from cmac_client.stream import Stream
from cmac_client.wire import Array

Result = TypeVar("Result")


class AsyncStream:
    """A `Stream` on a thread of its own. Calls are applied in the order in which they are awaited.

    A cancelled call may still be applied; it never disturbs the reply to another.
    """

    stream: Stream
    """Holds `description`, `flags` and `lag`, once `async with` has connected."""

    def __init__(self, connect: Callable[[], Stream]):
        self._connect = connect
        self._thread = ThreadPoolExecutor(1, "cmac-stream")

    @overload
    async def predict(self, x: ArrayLike, *, confidence: Literal[False] = False) -> Array: ...
    @overload
    async def predict(self, x: ArrayLike, *, confidence: Literal[True]) -> Prediction: ...
    async def predict(self, x: ArrayLike, *, confidence: bool = False) -> Array | Prediction:
        return await self._run(lambda: self.stream.predict(x, confidence=confidence))

    async def update(self, x: ArrayLike, y: ArrayLike) -> None:
        await self._run(lambda: self.stream.update(x, y))

    async def step(
        self,
        desired: ArrayLike,
        feedback: ArrayLike,
        velocity: ArrayLike,
        *,
        applied: ArrayLike | None = None,
        learn: bool = True,
    ) -> Array:
        return await self._run(
            lambda: self.stream.step(desired, feedback, velocity, applied=applied, learn=learn)
        )

    async def __aenter__(self) -> Self:
        self.stream = await self._run(self._connect)
        return self

    async def __aexit__(self, *exception: object) -> None:
        closing = self._run(self.stream.close)
        self._thread.shutdown(wait=False)
        await asyncio.shield(closing)

    def _run(self, call: Callable[[], Result]) -> asyncio.Future[Result]:
        return asyncio.get_running_loop().run_in_executor(self._thread, call)
