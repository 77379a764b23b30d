"""A request's body, within a size. Its deadline is the connection's: see `http_protocol.py`."""

from collections.abc import AsyncIterator

from starlette.requests import Request

from cmac_client.errors import BadInput, LimitExceeded

SMALL_BYTES = 16384  # Read and parsed at once, in about the time of a tick.
JSON_BYTES_FACTOR = 8  # Memory for each byte of JSON: its text in two processes, its objects, its arrays.


async def chunks(request: Request, limit: int) -> AsyncIterator[bytes]:
    """A body that announces more than `limit` bytes is refused before any of it is read."""
    _check_size(int(request.headers.get("content-length", 0)), limit)
    size, more = 0, True
    while more:
        if size > SMALL_BYTES:
            await request.scope["state"]["host"].idle_time.wait()
        message = await request.receive()
        if message["type"] != "http.request":
            raise BadInput("the connection closed before the body's end")
        size, more = size + len(message["body"]), message["more_body"]
        _check_size(size, limit)
        yield message["body"]


async def read_body(request: Request, limit: int) -> bytearray:
    """A JSON body of at most `limit` bytes. What has arrived counts towards the memory limit."""
    body = bytearray()
    async for chunk in chunks(request, limit):
        if len(body) + len(chunk) > SMALL_BYTES:
            request.scope["lease"].take(JSON_BYTES_FACTOR * len(chunk), "this body")
        body += chunk
    return body


def _check_size(size: int, limit: int) -> None:
    if size > limit:
        raise LimitExceeded(f"this body may have {limit:,} bytes, and has at least {size:,}; send less")
