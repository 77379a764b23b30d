"""uvicorn's HTTP protocol, with deadlines on unfinished requests, and with `Upgrade: h2c` ignored."""

import asyncio
from typing import Literal

import httptools
from uvicorn.protocols.http.httptools_impl import HttpToolsProtocol

STALL_S = 15.0  # For a request's whole head, and for each `MIN_BODY_BYTES` of its body.
MIN_BODY_BYTES = 16384  # About 1 kB/s. A slower body only ties up a connection.
MAX_HEAD_BYTES = 65536


class HttpProtocol(HttpToolsProtocol):
    """One connection, until it becomes a websocket."""

    def connection_made(self, transport: asyncio.Transport) -> None:  # type: ignore[override]
        super().connection_made(transport)
        self._reading: Literal["head", "body"] | None = "head"
        self._received = 0  # Bytes of the head, or of the body since the last look.
        self._was_paused = False
        self._plain_head: bytes | None = None
        self._watch: asyncio.TimerHandle | None = self.loop.call_later(STALL_S, self._close_if_stalled)

    def data_received(self, data: bytes) -> None:
        self._unset_keepalive_if_required()
        self._reading = self._reading or "head"
        self._received += len(data)
        try:
            while data:
                data = self._feed(data)
        except httptools.HttpParserError:
            self.send_400_response("this is not a valid HTTP request")
            return
        if self._reading:
            self._watch = self._watch or self.loop.call_later(STALL_S, self._close_if_stalled)
        if self._reading == "head" and self._received > MAX_HEAD_BYTES:
            self.send_400_response(f"a request's head has at most {MAX_HEAD_BYTES} bytes")

    def on_headers_complete(self) -> None:
        self._reading, self._received = "body", 0
        if not self.parser.should_upgrade() or self._should_upgrade():
            super().on_headers_complete()
            return
        if self.parser.get_method() == b"CONNECT":  # The parser takes it for an upgrade too.
            raise httptools.HttpParserError
        version = self.parser.get_http_version().encode()
        lines = [b"%b %b HTTP/%b" % (self.parser.get_method(), self.url, version)]
        lines += [b"%b: %b" % header for header in self.headers if header[0] != b"upgrade"]
        self._plain_head = b"\r\n".join([*lines, b"", b""])

    def on_message_complete(self) -> None:
        if self._plain_head:
            return
        self._reading, self._received = None, 0
        if self._watch:
            self._watch.cancel()
            self._watch = None
        super().on_message_complete()

    def _feed(self, data: bytes) -> bytes:
        """Returns what is left to parse.

        The parser takes any `Upgrade` for the request's end, and skips the body. Java's client offers h2c on
        every request, so such a head is parsed again without the offer.
        """
        try:
            self.parser.feed_data(data)
        except httptools.HttpParserUpgrade as upgrade:
            if head := self._plain_head:
                self._plain_head, self.parser = None, httptools.HttpRequestParser(self)
                return head + data[upgrade.args[0] :]
            self.handle_websocket_upgrade()
        return b""

    def _close_if_stalled(self) -> None:
        if self not in self.connections:  # It is closed, or has become a websocket.
            return
        advanced = self._reading == "body" and self._received >= MIN_BODY_BYTES
        if advanced or self.flow.read_paused or self._was_paused:  # While paused, the silence is ours.
            self._received, self._was_paused = 0, self.flow.read_paused
            self._watch = self.loop.call_later(STALL_S, self._close_if_stalled)
        else:
            self.transport.close()
