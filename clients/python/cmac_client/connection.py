"""One websocket to one model, on a plain socket, with no thread."""

import logging
import secrets
import ssl
from collections import deque
from contextlib import suppress
from time import monotonic

from websockets.client import ClientProtocol
from websockets.frames import Frame, Opcode
from websockets.http11 import Response
from websockets.uri import WebSocketURI

from cmac_client import framing, wire
from cmac_client.calls import Calls, check_model
from cmac_client.dialing import dial, until
from cmac_client.endpoint import Endpoint, model_path
from cmac_client.errors import ConnectionLost
from cmac_client.messages import Description, decode_error
from cmac_client.rest import refusal

_READ_BYTES = 2**16
_CLOSE_S = 1.0
_SLACK_S = 0.001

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
        self._protocol = ClientProtocol(uri, max_size=None, logger=_SILENT)
        self._received = bytearray()
        self._fragments: list[Frame] = []
        self._usual_head, self._usual_size = b"", 0
        self._ended = False
        self._masks = framing.masks()
        self.messages: deque[bytes | str] = deque()  # Received, and not yet taken.
        self.socket = dial(endpoint, deadline)
        try:
            self._shake_hands(endpoint.headers, deadline)
            self.model = Description.decode(self.receive(deadline))
            if same_as is not None:
                check_model(self.model, same_as)
        except BaseException:
            self.abort()
            raise

    def call(self, request: bytes, deadline: float) -> bytes | str:
        """Send a request and wait for its reply, which is text if it is a refusal."""
        self._wait_until(deadline)
        self.send(request)
        return self.receive(deadline)

    def claim(self, caller: int, deadline: float) -> None:
        """Become the one stream that steps the model."""
        reply = self.call(Calls.claim(caller), deadline)
        if isinstance(reply, str):
            raise decode_error(reply)

    def send(self, request: bytes) -> None:
        """Send one binary message."""
        self.socket.sendall(framing.wrap(request, next(self._masks)))

    def receive(self, deadline: float) -> bytes | str:
        """The next message. A deadline is in seconds on the monotonic clock."""
        while not self.messages:
            self._wait_until(deadline)
            self.read(_READ_BYTES)
        return self.messages.popleft()

    def read(self, most: int) -> int:
        """Read once, adding to `messages`. Returns the bytes read: 0 if a non-blocking socket had none."""
        if self._ended:
            raise self._closed()
        try:
            data = self.socket.recv(most)
        except (BlockingIOError, ssl.SSLWantReadError):
            return 0
        if not data:
            raise self._closed()
        size = len(data)
        if size == self._usual_size and not self._received and data.startswith(self._usual_head):
            self.messages.append(data[len(self._usual_head) :])  # One reply, of the same size as the last.
        else:
            self._received += data
            self._split()
        return size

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
        with suppress(OSError):
            if not self._ended:
                self._protocol.send_close(1000)
                self._flush()
            while not self._ended:
                self.receive(deadline)
        self.abort()

    def abort(self) -> None:
        """Close the socket at once."""
        self.socket.close()

    def _wait_until(self, deadline: float) -> None:
        """Setting a timeout is a system call, so one that is right within `_SLACK_S` stays."""
        remaining, present = until(deadline), self.socket.gettimeout()
        if not present or abs(present - remaining) > _SLACK_S:
            self.socket.settimeout(remaining)

    def _shake_hands(self, headers: dict[str, str], deadline: float) -> None:
        protocol = self._protocol
        request = protocol.connect()
        request.headers.update(headers)
        protocol.send_request(request)
        self._flush()
        # The protocol gets the response a line at a time, so that the frames after it stay here.
        while not (events := protocol.events_received()):
            if protocol.handshake_exc is not None:
                raise self._closed()
            if self._received:
                line, newline, self._received = self._received.partition(b"\n")
                protocol.receive_data(line + newline)
                continue
            self.socket.settimeout(until(deadline))
            self._received += self.socket.recv(_READ_BYTES)
            if not self._received:
                protocol.receive_eof()
        if isinstance(response := events[0], Response) and protocol.handshake_exc is not None:
            raise refusal(response.status_code, bytes(response.body))
        self._split()

    def _split(self) -> None:
        received = self._received
        while received and (payload := framing.first_payload(received)):
            start, end = payload
            if received[0] == framing.WHOLE_BINARY:
                self.messages.append(bytes(received[start:end]))
                self._usual_head, self._usual_size = bytes(received[:start]), end
            else:
                self._take_other(received[:end])
            del received[:end]

    def _take_other(self, data: bytearray) -> None:
        """Take text, a fragment, or a control frame, which the protocol may have an answer for."""
        self._protocol.receive_data(data)
        self._ended = self._protocol.close_rcvd is not None or self._protocol.parser_exc is not None
        with suppress(BrokenPipeError, ConnectionResetError):  # The server's last words still count.
            self._flush()
        for frame in self._protocol.events_received():
            if isinstance(frame, Frame) and frame.opcode in (Opcode.TEXT, Opcode.BINARY, Opcode.CONT):
                self._fragments.append(frame)
                if frame.fin:
                    whole = b"".join(fragment.data for fragment in self._fragments)
                    is_text = self._fragments[0].opcode is Opcode.TEXT
                    self.messages.append(whole.decode(errors="replace") if is_text else whole)
                    self._fragments.clear()

    def _flush(self) -> None:
        for data in self._protocol.data_to_send():
            self.socket.sendall(data)

    def _closed(self) -> ConnectionLost:
        protocol = self._protocol
        reason = protocol.close_rcvd or protocol.handshake_exc or protocol.parser_exc or "no reason was given"
        return ConnectionLost(f"the server closed the stream: {reason}")
