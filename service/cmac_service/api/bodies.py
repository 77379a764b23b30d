"""A request's body, within a size and a deadline."""

import asyncio
from collections.abc import AsyncIterator
from contextlib import AbstractAsyncContextManager, nullcontext

from starlette.requests import Request

from cmac_client.errors import BadInput, LimitExceeded

STALL_S = 20.0  # The longest silence within a body.


async def chunks(request: Request, limit: int) -> AsyncIterator[bytes]:
    """A body that announces more than the limit is refused before any of it is read."""
    size = 0
    _check(int(request.headers.get("content-length", 0)), limit)
    while True:
        try:
            async with asyncio.timeout(STALL_S):
                message = await request.receive()
        except TimeoutError:
            raise BadInput(f"the body stopped for {STALL_S:g} s after {size} bytes") from None
        if message["type"] != "http.request":
            raise BadInput("the connection closed before the body's end")
        size += len(message["body"])
        _check(size, limit)
        yield message["body"]
        if not message["more_body"]:
            return


async def read_body(
    request: Request, limit: int, turn: AbstractAsyncContextManager[None] | None = None
) -> bytes:
    """With `turn`, the sender waits for it, so that many large bodies do not sit in memory at once."""
    async with turn or nullcontext():
        parts = [chunk async for chunk in chunks(request, limit)]
    return parts[0] if len(parts) == 1 else await asyncio.to_thread(b"".join, parts)


def _check(size: int, limit: int) -> None:
    if size > limit:
        raise LimitExceeded(f"this body may have {limit:,} bytes, and has at least {size:,}; send less")
