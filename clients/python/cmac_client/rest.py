"""HTTP requests, on a connection that is kept between calls."""

import json
from collections import deque
from contextlib import suppress
from http.client import HTTPS_PORT, HTTPConnection, HTTPException
from time import monotonic
from typing import Any
from urllib.parse import urlencode

import numpy as np

from cmac_client import forks
from cmac_client.dialing import dial
from cmac_client.endpoint import Endpoint, model_path
from cmac_client.errors import (
    BadInput,
    CmacError,
    Forbidden,
    LimitExceeded,
    MalformedFrame,
    NotReady,
    Unauthorized,
)
from cmac_client.messages import decode_error

Json = dict[str, Any]

_REUSE_S = 1.0  # Well within any server's keep-alive, so that a request never has to be sent twice.

# For refusals that carry no code: those of a proxy, and handshakes refused without a body.
_BY_STATUS: dict[int, type[CmacError]] = {
    401: Unauthorized,
    403: Forbidden,
    413: LimitExceeded,
    502: NotReady,
    503: NotReady,
    504: NotReady,
}


def refusal(status: int, body: bytes) -> CmacError:
    """The error for an HTTP reply that is not a success."""
    error = decode_error(body)
    if isinstance(error, MalformedFrame):
        return _BY_STATUS.get(status, CmacError)(
            f"HTTP status {status}: {body[:200].decode(errors='replace')}"
        )
    return error


class Rest:
    """Any number of threads may call it; each request has a connection to itself."""

    def __init__(self, endpoint: Endpoint):
        self._endpoint = endpoint
        self._idle: deque[tuple[float, HTTPConnection]] = deque()
        forks.notify(self)

    def model(self, method: str, name: str, *route: str, body: Any = None, **query: str | None) -> Json:
        """The reply of a route under a model. Query parameters that are None are left out."""
        given = urlencode({key: value for key, value in query.items() if value is not None})
        return self.json(method, model_path(name, *route) + (given and f"?{given}"), body) or {}

    def json(self, method: str, path: str, body: Any = None) -> Any:
        """The parsed reply. A body of bytes goes as it is, and any other as JSON."""
        if body is None or isinstance(body, bytes):
            reply = self.send(method, path, body, "text/plain; charset=utf-8")
        else:
            reply = self.send(method, path, _as_json(body), "application/json")
        try:
            return json.loads(reply) if reply else None
        except ValueError:
            raise decode_error(reply) from None

    def send(
        self,
        method: str,
        path: str,
        body: bytes | None = None,
        content_type: str = "",
        timeout: float | None = None,
    ) -> bytes:
        """The reply's body, or its refusal. `timeout` bounds each wait, in seconds."""
        endpoint = self._endpoint
        headers = endpoint.headers if body is None else {**endpoint.headers, "Content-Type": content_type}
        connection = self._take()
        timeout = timeout or endpoint.timeout
        try:
            if connection.sock is None:
                connection.sock = dial(endpoint, monotonic() + timeout)
            connection.sock.settimeout(timeout)
            # A server that refuses a large body stops reading it, but has said why.
            with suppress(BrokenPipeError, ConnectionResetError):
                connection.request(method, endpoint.prefix + path, body, headers)
            response = connection.getresponse()
            reply = response.read()
        except BaseException as error:
            connection.close()
            if isinstance(error, OSError | HTTPException):
                raise endpoint.failure(error, timeout) from None
            raise
        if response.status >= 300:
            connection.close()
            raise refusal(response.status, reply)
        self._idle.append((monotonic(), connection))
        return reply

    def close(self) -> None:
        """Close the idle connections."""
        while self._idle:
            self._idle.pop()[1].close()

    def __del__(self) -> None:
        self.close()

    def _after_fork(self) -> None:
        self.close()

    def _take(self) -> HTTPConnection:
        try:
            since, connection = self._idle.pop()
        except IndexError:
            connection = HTTPConnection(self._endpoint.host, self._endpoint.port)
            if self._endpoint.tls is not None:
                connection.default_port = HTTPS_PORT  # The one that the Host header leaves out.
            return connection
        if monotonic() - since > _REUSE_S:
            connection.close()  # It opens again with the next request.
        return connection


def _as_json(body: Any) -> bytes:
    try:
        return json.dumps(body, default=_plain).encode()
    except TypeError as error:
        raise BadInput(f"the request cannot be written as JSON: {error}") from None


def _plain(value: object) -> Any:
    if isinstance(value, np.ndarray | np.generic):
        return value.tolist()
    raise TypeError(f"{type(value).__name__} is not a number, a string, a list or a dict")
