"""A request's body, within a size. Its deadline is the connection's: see `connections.py`."""

import asyncio
from collections.abc import AsyncIterator

from starlette.requests import Request

from cmac_client.errors import BadInput, LimitExceeded


async def chunks(request: Request, limit: int) -> AsyncIterator[bytes]:
    """A body that announces more than the limit is refused before any of it is read."""
    _check_size(int(request.headers.get("content-length", 0)), limit)
    size, more = 0, True
    while more:
        message = await request.receive()
        if message["type"] != "http.request":
            raise BadInput("the connection closed before the body's end")
        size, more = size + len(message["body"]), message["more_body"]
        _check_size(size, limit)
        yield message["body"]


async def read_body(request: Request, limit: int) -> bytes:
    parts = [chunk async for chunk in chunks(request, limit)]
    return await asyncio.to_thread(b"".join, parts) if len(parts) > 4 else b"".join(parts)


def _check_size(size: int, limit: int) -> None:
    if size > limit:
        raise LimitExceeded(f"this body may have {limit:,} bytes, and has at least {size:,}; send less")
