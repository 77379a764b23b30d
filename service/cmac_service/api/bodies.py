"""A request's body, within a size. Its deadline is the connection's: see `connections.py`."""

import asyncio
from collections.abc import AsyncIterator
from contextlib import nullcontext

from starlette.requests import Request
from starlette.types import Message

from cmac_client.errors import BadInput, LimitExceeded

LARGE_BYTES = 2**18


async def chunks(request: Request, limit: int, size: int = 0) -> AsyncIterator[bytes]:
    """What follows the `size` bytes already read. A body that announces too much is refused at once."""
    _check_size(int(request.headers.get("content-length", 0)), limit)
    while True:
        message = await request.receive()
        size += len(chunk := _content(message))
        _check_size(size, limit)
        yield chunk
        if not message["more_body"]:
            return


async def read_body(request: Request, limit: int, turns: asyncio.Semaphore | None = None) -> bytes:
    """With `turns`, the sender of a large body waits for one, so that few such bodies are read at once."""
    announced = int(request.headers.get("content-length", limit))
    _check_size(announced, limit)
    message = await request.receive()
    first = _content(message)
    _check_size(len(first), limit)
    if not message["more_body"]:
        return first
    large = announced > LARGE_BYTES
    async with turns if turns and large else nullcontext():
        parts = [first, *[chunk async for chunk in chunks(request, limit, len(first))]]
    return await asyncio.to_thread(b"".join, parts) if large else b"".join(parts)


def _content(message: Message) -> bytes:
    if message["type"] != "http.request":
        raise BadInput("the connection closed before the body's end")
    content: bytes = message["body"]
    return content


def _check_size(size: int, limit: int) -> None:
    if size > limit:
        raise LimitExceeded(f"this body may have {limit:,} bytes, and has at least {size:,}; send less")
