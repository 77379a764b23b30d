"""A way for a stream to answer a frame in the very callback that reads it from the socket.

The usual way, through uvicorn's queue, a task switch and Starlette's wrappers, adds a fifth to a tick's
round trip. It remains the way for every frame that must wait or is refused.
"""

from collections.abc import Callable

from uvicorn.protocols.websockets.websockets_sansio_impl import WebSocketsSansIOProtocol
from websockets.frames import Frame
from websockets.http11 import Request
from websockets.protocol import OPEN


class Shortcut:
    """In each websocket's `scope["state"]`. A route sets `answer` only while it is waiting for a frame."""

    def __init__(self, send: Callable[[bytes], None]) -> None:
        self.send = send
        self.answer: Callable[[bytes], bool] | None = None  # False leaves the frame to the usual way.


class ShortcutProtocol(WebSocketsSansIOProtocol):
    def handle_connect(self, event: Request) -> None:
        self._shortcut = Shortcut(self._send_now)
        self.app_state = {**self.app_state, "shortcut": self._shortcut}
        super().handle_connect(event)

    def data_received(self, data: bytes) -> None:
        self._first = True  # The rest of a burst queues up, so that other connections get their turns.
        super().data_received(data)

    def handle_bytes(self, event: Frame) -> None:
        answer, first, self._first = self._shortcut.answer, self._first, False
        clear = first and event.fin and self.queue.empty() and self.writable.is_set()
        if not (answer and clear and self.conn.state is OPEN and answer(bytes(event.data))):
            super().handle_bytes(event)

    def _send_now(self, reply: bytes) -> None:
        self.conn.send_binary(reply)
        self.transport.write(b"".join(self.conn.data_to_send()))
