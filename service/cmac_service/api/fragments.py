"""Cutting a large websocket frame into fragments as its bytes arrive. No I/O.

The websockets library gathers a frame whole, and then copies and unmasks it in one call: 16 MiB would stop
every control loop for over 10 ms. The same message as fragments costs a little at each read.
"""

import struct

LARGE_BYTES = 65536  # From here on, a frame has a 64-bit length.

_FINAL, _MASKED, _LONG = 0x80, 0x80, 127
_TEXT_OR_BINARY = 2  # Opcodes up to this carry a message. 0 continues one.
_LONG_HEADER = struct.Struct("!BBQ4s")
_LENGTH_BYTES = {126: 2, 127: 8}


class Fragmenter:
    """Rewrites a client's bytes to the same effect. What is invalid passes, for the library to refuse."""

    def __init__(self, max_frame: int) -> None:
        self._max_frame = max_frame
        self._partial = b""  # Of a header.
        self.left = 0  # Bytes of the present frame that are still to come.
        self._mask = b""  # Only within a frame that is being cut. It is turned to suit the next byte.
        self._first_byte = 0

    @property
    def is_between_frames(self) -> bool:
        """Whether the next byte begins a frame."""
        return not (self.left or self._partial)

    def feed(self, data: bytes) -> bytes:
        """The bytes to pass on in place of these."""
        if self.is_between_frames and _frame_size(data, 0) == len(data) < LARGE_BYTES:
            return data  # One whole frame, as every tick is.
        data, self._partial = self._partial + data, b""
        view, position = memoryview(data), 0
        parts: list[bytes | memoryview] = []
        while position < len(data):
            if not self.left:
                position = self._begin_frame(data, position)
            payload = view[position : position + self.left]
            position, self.left = position + len(payload), self.left - len(payload)
            if self._mask and payload:
                parts.append(self._fragment_header(len(payload)))
            parts.append(payload)
        return b"".join(parts)

    def _begin_frame(self, data: bytes, start: int) -> int:
        """Returns where the bytes to pass on begin."""
        size = _frame_size(data, start)
        if size is None:
            self._partial = data[start:]
            return len(data)
        self.left, self._mask = size, b""
        if data[start + 1] == _MASKED | _LONG and data[start] & 0x7F <= _TEXT_OR_BINARY:
            first_byte, _, length, mask = _LONG_HEADER.unpack_from(data, start)
            if 0 < length <= self._max_frame:
                self._first_byte, self.left, self._mask = first_byte, length, mask
                return start + _LONG_HEADER.size
        return start

    def _fragment_header(self, length: int) -> bytes:
        first_byte = self._first_byte & ~_FINAL if self.left else self._first_byte
        if length >= LARGE_BYTES:
            header = struct.pack("!BBQ", first_byte, _MASKED | _LONG, length)
        elif length >= 126:
            header = struct.pack("!BBH", first_byte, _MASKED | 126, length)
        else:
            header = bytes([first_byte, _MASKED | length])
        mask, turn = self._mask, length % 4
        self._first_byte, self._mask = self._first_byte & _FINAL, mask[turn:] + mask[:turn]
        return header + mask


def _frame_size(data: bytes, start: int) -> int | None:
    """The bytes of the frame that starts here, header included. None while the header is incomplete."""
    if len(data) < start + 2:
        return None
    length = data[start + 1] & 0x7F
    extra = _LENGTH_BYTES.get(length, 0)
    header = 2 + extra + (4 if data[start + 1] & _MASKED else 0)
    if len(data) < start + header:
        return None
    return header + (int.from_bytes(data[start + 2 : start + 2 + extra]) if extra else length)
