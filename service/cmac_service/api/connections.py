"""The listening socket, and what one connection may take."""

import asyncio
import socket
import sys
from typing import ClassVar

from uvicorn.protocols.http.httptools_impl import HttpToolsProtocol

DEAD_PEER_S = 10  # A peer that has lost its power or its cable is dropped after this long.
HEAD_S = 10.0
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
    """uvicorn's protocol with the bounds that it lacks, on connections and on a request's head."""
    return type("Connection", (_Connection,), {"limit": max_connections})


class _Connection(HttpToolsProtocol):
    limit: ClassVar[int]

    def connection_made(self, transport: asyncio.Transport) -> None:  # type: ignore[override]
        super().connection_made(transport)
        self._head_bytes: int | None = 0  # None within a body.
        self._deadline: asyncio.TimerHandle | None = self.loop.call_later(HEAD_S, transport.close)
        if len(self.connections) > self.limit:
            self.app_state = {**self.app_state, "crowded": True}  # The guard says so in its refusal.

    def connection_lost(self, exc: Exception | None) -> None:
        self._lift_deadline()
        super().connection_lost(exc)

    def data_received(self, data: bytes) -> None:
        self._head_ended = False
        super().data_received(data)
        if self._head_bytes is None or self._head_ended:
            return
        self._head_bytes += len(data)
        self._deadline = self._deadline or self.loop.call_later(HEAD_S, self.transport.close)
        if self._head_bytes > MAX_HEAD_BYTES:
            self.send_400_response(f"a request's head has at most {MAX_HEAD_BYTES} bytes")

    def on_headers_complete(self) -> None:
        self._head_bytes = None
        self._lift_deadline()
        super().on_headers_complete()

    def on_message_complete(self) -> None:
        self._head_bytes, self._head_ended = 0, True
        super().on_message_complete()

    def _lift_deadline(self) -> None:
        if self._deadline:
            self._deadline.cancel()
            self._deadline = None
