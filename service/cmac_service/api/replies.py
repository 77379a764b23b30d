"""JSON going out: answers, and refusals with their stable codes."""

from collections.abc import AsyncIterator, Generator, Iterable
from typing import Any

import numpy as np
import orjson
from starlette.background import BackgroundTask
from starlette.responses import Response, StreamingResponse

from cmac_client.errors import CmacError, Unauthorized
from cmac_client.wire import Array
from cmac_service.hosting.idle_time import IdleTime

# A piece of a large reply takes about 0.1 ms to make and to send.
PIECE = 2048  # Numbers, as JSON.
PIECE_BYTES = 2**17

Pieces = Generator[bytes, None, None]
Content = bytes | Pieces  # A large reply is never whole in memory: each piece is made in its turn.


def dumps(content: Any) -> bytes:
    """JSON, with arrays as lists."""
    return orjson.dumps(content, option=orjson.OPT_SERIALIZE_NUMPY)


def dumps_in_pieces(content: dict[str, Any]) -> Pieces:
    """The bytes of `dumps`, with at most `PIECE` numbers, or one row, in each piece."""
    before = b"{"
    for key, value in content.items():
        before += dumps(key) + b":"
        if isinstance(value, np.ndarray) and value.size > PIECE:
            rows = max(1, PIECE * len(value) // value.size)
            for start in range(0, len(value), rows):
                yield (b"," if start else before + b"[") + dumps(value[start : start + rows])[1:-1]
            before = b"],"
        else:
            before += dumps(value) + b","
    yield before[:-1] + b"}"


def binary_in_pieces(header: bytes, arrays: Iterable[Array]) -> Pieces:
    """A header, and then the bytes of each array."""
    for array in arrays:
        numbers, count = array.reshape(-1), PIECE_BYTES // array.itemsize
        for start in range(0, len(numbers), count):
            yield header + numbers[start : start + count].data
            header = b""


def reply(content: Any, status: int = 200) -> Response:
    """`content` may be JSON already."""
    return Response(
        content if isinstance(content, bytes) else dumps(content), status, None, "application/json"
    )


def reply_in_pieces(pieces: Pieces, idle_time: IdleTime) -> Response:
    """JSON that is written between ticks, as fast as the caller reads it."""

    async def in_turn() -> AsyncIterator[bytes]:
        for piece in pieces:
            yield piece
            await idle_time.wait()

    release = BackgroundTask(pieces.close)  # Lets go of the arrays, also if the caller has left.
    return StreamingResponse(in_turn(), media_type="application/json", background=release)


def refusal(error: CmacError, status: int | None = None) -> Response:
    """The error's code and message, with its own HTTP status unless another is given."""
    message = str(error).encode(errors="backslashreplace").decode()  # It may quote half a surrogate pair.
    response = reply({"error": {"code": error.code, "message": message}}, status or error.status)
    if isinstance(error, Unauthorized):
        response.headers["www-authenticate"] = "Bearer"
    return response
