"""The listening socket, and what one connection may take."""

import asyncio
import socket
import sys
from typing import ClassVar, Literal

from uvicorn.protocols.http.httptools_impl import HttpToolsProtocol

DEAD_PEER_S = 10  # A peer that has lost its power or its cable is dropped after this long.
STALL_S = 15.0  # For a request's whole head, and for each silence within its body.
MAX_HEAD_BYTES = 65536


def listen(host: str, port: int) -> socket.socket:
    """Connections inherit these options.

    It is TCP that probes a silent peer, not websocket pings: an idle blocking client answers no ping,
    but its operating system answers a probe.
    """
    try:
        family, _, _, _, address = socket.getaddrinfo(host, port, type=socket.SOCK_STREAM)[0]
        listener = socket.create_server(address, family=family, backlog=1024)
    except OSError as error:
        why = str(error.strerror).partition(" (")[0]
        raise OSError(f"cannot listen on {host}:{port}: {why}; choose another --host or --port") from None
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    listener.setsockopt(socket.SOL_SOCKET, socket.SO_KEEPALIVE, 1)
    if sys.platform == "linux":
        listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_KEEPIDLE, DEAD_PEER_S // 2)
        listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_KEEPINTVL, 1)
        listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_USER_TIMEOUT, 1000 * DEAD_PEER_S)
    return listener


def bounded_connection(max_connections: int) -> type[asyncio.Protocol]:
    """uvicorn's protocol with the bounds that it lacks, on connections and on unfinished requests."""
    return type("Connection", (_Connection,), {"limit": max_connections})


class _Connection(HttpToolsProtocol):
    limit: ClassVar[int]

    def connection_made(self, transport: asyncio.Transport) -> None:  # type: ignore[override]
        super().connection_made(transport)
        self._reading: Literal["head", "body"] | None = "head"
        self._head_bytes = 0
        self._advanced = False
        self._watch: asyncio.TimerHandle | None = self.loop.call_later(STALL_S, self._close_if_stalled)
        if len(self.connections) > self.limit:
            self.app_state = {**self.app_state, "crowded": True}  # The guard says so in its refusal.

    def data_received(self, data: bytes) -> None:
        self._reading = self._reading or "head"
        super().data_received(data)
        if self._reading is None:
            return
        self._watch = self._watch or self.loop.call_later(STALL_S, self._close_if_stalled)
        if self._reading == "body":
            self._advanced = True
            return
        self._head_bytes += len(data)
        if self._head_bytes > MAX_HEAD_BYTES:
            self.send_400_response(f"a request's head has at most {MAX_HEAD_BYTES} bytes")

    def on_headers_complete(self) -> None:
        self._reading, self._head_bytes = "body", 0
        super().on_headers_complete()

    def on_message_complete(self) -> None:
        self._reading = None
        if self._watch:
            self._watch.cancel()
            self._watch = None
        super().on_message_complete()

    def _close_if_stalled(self) -> None:
        if self not in self.connections:  # It is closed, or has become a websocket.
            return
        if self._advanced or self.flow.read_paused:  # While it is paused, the silence is the server's.
            self._advanced = self.flow.read_paused
            self._watch = self.loop.call_later(STALL_S, self._close_if_stalled)
        else:
            self.transport.close()
