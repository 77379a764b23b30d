"""One websocket to one model: the `websockets` protocol core on a plain socket, with no thread."""

import logging
import secrets
import socket
import ssl
from collections import deque
from contextlib import suppress
from time import monotonic

from websockets.client import ClientProtocol
from websockets.frames import Frame, Opcode
from websockets.http11 import Response
from websockets.uri import WebSocketURI

from cmac_client import wire
from cmac_client.calls import Calls, check_model
from cmac_client.endpoint import Endpoint, model_path
from cmac_client.errors import CmacError, ConnectionLost
from cmac_client.messages import Description, decode_error
from cmac_client.rest import refusal

_READ_BYTES = 2**16
_MAX_REPLY_BYTES = 2**30
_CLOSE_S = 1.0
_BINARY = Opcode.BINARY

# The library would log the token at debug level, and print inside a control loop.
_SILENT = logging.Logger(__name__, logging.CRITICAL + 1)


def new_caller() -> int:
    """An identity for claims, by which the server knows a caller that comes back."""
    return 1 + secrets.randbelow(wire.MAX_NUMBER)


class Connection:
    """Its methods raise `OSError` when the socket fails or a deadline passes. It is then spent."""

    def __init__(self, endpoint: Endpoint, name: str, deadline: float, same_as: Description | None = None):
        """Connect and read the description. On reconnecting, `same_as` is what the model was before."""
        path = endpoint.prefix + model_path(name, "stream")
        uri = WebSocketURI(endpoint.tls is not None, endpoint.host, endpoint.port, path, "")
        self._protocol = ClientProtocol(uri, max_size=_MAX_REPLY_BYTES, logger=_SILENT)
        self._fragments: list[Frame] = []
        self.messages: deque[bytes | str] = deque()  # Received, and not yet taken.
        self.socket = socket.create_connection((endpoint.host, endpoint.port), _until(deadline))
        try:
            self.socket.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
            if endpoint.tls is not None:
                self.socket = endpoint.tls.wrap_socket(self.socket, server_hostname=endpoint.host)
            request = self._protocol.connect()
            request.headers.update(endpoint.headers)
            self._protocol.send_request(request)
            self._flush()
            self.model = Description.decode(self.receive(deadline))
            if same_as is not None:
                check_model(self.model, same_as.inputs, same_as.outputs, same_as.rate_hz)
        except BaseException:
            self.abort()
            raise

    def call(self, request: bytes, deadline: float) -> bytes | str:
        """Send a request and wait for its reply, which is text if it is a refusal."""
        self.socket.settimeout(_until(deadline))
        self.send(request)
        return self.receive(deadline)

    def claim(self, caller: int, deadline: float) -> None:
        """Become the one stream that steps the model."""
        reply = self.call(Calls.claim(caller), deadline)
        if isinstance(reply, str):
            raise decode_error(reply)

    def send(self, request: bytes) -> None:
        protocol = self._protocol
        if protocol.close_sent is not None:
            raise self._closed()
        protocol.send_binary(request)
        self._flush()

    def receive(self, deadline: float) -> bytes | str:
        while not self.messages:
            self.socket.settimeout(_until(deadline))
            self.read(_READ_BYTES)
        return self.messages.popleft()

    def read(self, most: int) -> int:
        """Read once, adding to `messages`. Returns the bytes read: 0 if a non-blocking socket had none."""
        protocol = self._protocol
        if protocol.close_sent is not None or protocol.parser_exc is not None:
            raise self._closed()
        try:
            data = self.socket.recv(most)
        except (BlockingIOError, ssl.SSLWantReadError):
            return 0
        if data:
            protocol.receive_data(data)
        else:
            protocol.receive_eof()
        for event in protocol.events_received():
            if isinstance(event, Response):
                if event.status_code != 101:
                    raise refusal(event.status_code, bytes(event.body))
            elif isinstance(event, Frame):
                if event.opcode is _BINARY and event.fin:
                    self.messages.append(bytes(event.data))
                else:
                    self._take_other(event)
        if not data or protocol.handshake_exc is not None:
            raise self._closed()
        return len(data)

    def is_open(self) -> bool:
        """Whether an idle connection is still there, as far as can be told without waiting."""
        try:
            self.socket.settimeout(0)
            while self.read(_READ_BYTES):
                pass
        except OSError:
            return False
        return not self.messages  # All that a server says unasked is why it is closing.

    def close(self) -> None:
        """Say goodbye and wait briefly for the answer, so that the next caller finds the model free."""
        deadline = monotonic() + _CLOSE_S
        with suppress(OSError, CmacError):
            if self._protocol.close_sent is None and self._protocol.parser_exc is None:
                self.socket.settimeout(_CLOSE_S)
                self._protocol.send_close(1000)
                self._flush()
                while self._protocol.close_rcvd is None and (data := self.socket.recv(_READ_BYTES)):
                    self._protocol.receive_data(data)
                    self.socket.settimeout(_until(deadline))
        self.abort()

    def abort(self) -> None:
        self.socket.close()

    def _flush(self) -> None:
        for data in self._protocol.data_to_send():
            self.socket.sendall(data)

    def _take_other(self, frame: Frame) -> None:
        """Take text, a fragment, or a control frame, which the protocol may have an answer for."""
        if frame.opcode not in (Opcode.TEXT, Opcode.BINARY, Opcode.CONT):
            with suppress(BrokenPipeError, ConnectionResetError):  # Its last words are still to be read.
                self._flush()
            return
        self._fragments.append(frame)
        if frame.fin:
            data = b"".join(fragment.data for fragment in self._fragments)
            is_text = self._fragments[0].opcode is Opcode.TEXT
            self.messages.append(data.decode(errors="replace") if is_text else data)
            self._fragments.clear()

    def _closed(self) -> ConnectionLost:
        protocol = self._protocol
        reason = protocol.close_rcvd or protocol.handshake_exc or "no reason was given"
        return ConnectionLost(f"the server closed the stream: {reason}")


def _until(deadline: float) -> float:
    remaining = deadline - monotonic()
    if remaining <= 0:
        raise TimeoutError
    return remaining
