"""JSON going out: answers, and refusals with their stable codes."""

from typing import Any

import numpy as np
import orjson
from starlette.responses import Response

from cmac_client.errors import CmacError, Unauthorized

PIECE = 2048  # Numbers written in one call, which holds the GIL.


def dumps(content: Any) -> bytes:
    return orjson.dumps(content, option=orjson.OPT_SERIALIZE_NUMPY)


def dumps_in_pieces(content: dict[str, Any]) -> bytes:
    """`dumps` for a thread beside the event loop: it hands the GIL over between the parts of an array."""
    parts: list[bytes] = []
    for key, value in content.items():
        parts += [b"," if parts else b"{", dumps(key), b":"]
        if isinstance(value, np.ndarray) and value.size > PIECE:
            rows = max(1, PIECE * len(value) // value.size)
            for start in range(0, len(value), rows):
                parts += [b"," if start else b"[", dumps(value[start : start + rows])[1:-1]]
            parts.append(b"]")
        else:
            parts.append(dumps(value))
    return b"".join([*parts, b"}"])


def reply(content: Any, status: int = 200) -> Response:
    """`content` may be JSON already."""
    return Response(
        content if isinstance(content, bytes) else dumps(content), status, None, "application/json"
    )


def refusal(error: CmacError, status: int | None = None) -> Response:
    message = str(error).encode(errors="backslashreplace").decode()  # It may quote half a surrogate pair.
    response = reply({"error": {"code": error.code, "message": message}}, status or error.status)
    if isinstance(error, Unauthorized):
        response.headers["www-authenticate"] = "Bearer"
    return response
