"""The envelope of a whole binary websocket message (RFC 6455, 5.2), which is what every tick carries.

The `websockets` protocol core handles the handshake and every other kind of frame. Its general parser
and writer would take a quarter of a real-time step.
"""

import os
import struct
from collections.abc import Iterator

from websockets.frames import apply_mask  # type: ignore[attr-defined]

WHOLE_BINARY = 0x82  # The first byte: final fragment, binary opcode.
_MASKED = 0x80
_MEDIUM, _LONG = 126, 127  # In place of a length: it follows in 2 bytes, or in 8.


def masks() -> Iterator[bytes]:
    """Unpredictable masking keys, at one system call for many."""
    while True:
        yield from struct.unpack("4s" * 256, os.urandom(1024))


def wrap(payload: bytes, mask: bytes) -> bytes:
    """The frame in which a client sends `payload`."""
    size = len(payload)
    if size < _MEDIUM:
        head = struct.pack("!BB4s", WHOLE_BINARY, _MASKED | size, mask)
    elif size < 2**16:
        head = struct.pack("!BBH4s", WHOLE_BINARY, _MASKED | _MEDIUM, size, mask)
    else:
        head = struct.pack("!BBQ4s", WHOLE_BINARY, _MASKED | _LONG, size, mask)
    return head + apply_mask(payload, mask)


def first_payload(received: bytearray) -> tuple[int, int] | None:
    """Where the payload of a server's first frame starts and ends, once all of it has come."""
    if len(received) < 2:
        return None
    start, size = 2, received[1]
    if size >= _MEDIUM:
        if size & _MASKED:
            raise ConnectionError("the server sent bytes that are not a websocket frame")
        start = 4 if size == _MEDIUM else 10
        size = int.from_bytes(received[2:start], "big")
    return (start, start + size) if len(received) >= start + size else None


def unwrap_short(data: bytes) -> bytes | None:
    """For a server: the payload, if `data` is exactly one whole binary message of a client, under 64 KiB."""
    if len(data) < 8 or data[0] != WHOLE_BINARY or not _MASKED <= data[1] <= _MASKED | _MEDIUM:
        return None
    start, size = (8, data[2] << 8 | data[3]) if data[1] == _MASKED | _MEDIUM else (6, data[1] - _MASKED)
    return apply_mask(data[start:], data[start - 4 : start]) if len(data) == start + size else None


def wrap_short_reply(payload: bytes) -> bytes:
    """The frame in which a server sends `payload`, of under 64 KiB."""
    size = len(payload)
    if size < _MEDIUM:
        return struct.pack("!BB", WHOLE_BINARY, size) + payload
    return struct.pack("!BBH", WHOLE_BINARY, _MEDIUM, size) + payload
