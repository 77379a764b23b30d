"""The blocking stream: each call waits for its own reply."""

from threading import Lock
from time import monotonic
from typing import Literal, Self, overload

import numpy as np
from numpy.typing import ArrayLike

from cmac_client import wire
from cmac_client.calls import Calls, Prediction
from cmac_client.connection import Connection, new_caller
from cmac_client.endpoint import Endpoint, checked_timeout
from cmac_client.errors import ConnectionLost, MalformedFrame
from cmac_client.messages import decode_error
from cmac_client.wire import FLOAT, HEADER, Array, Flag

_IDLE_S = 0.5  # After this much silence, look whether the connection is still there before using it.


class Stream:
    """The three verbs over a websocket, in order. For simulation and slow loops.

    A call that times out or is interrupted takes its connection with it, so its reply can never be
    mistaken for another's. The next call connects again. No request is ever sent twice.
    """

    def __init__(self, endpoint: Endpoint, name: str, timeout: float):
        self._endpoint = endpoint
        self.timeout = checked_timeout(timeout)
        """Seconds that a call may take."""
        self._lock = Lock()
        self._caller = new_caller()
        self._number = 0
        self._flags = 0
        self._claimed = False
        self._closed = False
        try:
            connection = Connection(endpoint, name, monotonic() + timeout)
        except OSError as error:
            raise endpoint.failure(error, timeout) from None
        self._connection: Connection | None = connection
        self._last_used = monotonic()
        self._calls = Calls(connection.model)
        self.description = connection.model
        self.lag = 0
        """The ticks that the weights behind the last `step` had yet to learn."""

    @property
    def flags(self) -> Flag:
        """What the last reply said about its request."""
        return Flag(self._flags)

    @overload
    def predict(self, x: ArrayLike, *, confidence: Literal[False] = False) -> Array: ...
    @overload
    def predict(self, x: ArrayLike, *, confidence: Literal[True]) -> Prediction: ...
    @overload
    def predict(self, x: ArrayLike, *, confidence: bool) -> Array | Prediction: ...
    def predict(self, x: ArrayLike, *, confidence: bool = False) -> Array | Prediction:
        """The output for one row or many. It reflects every update acknowledged before it."""
        rows = self._calls.rows(x, "x")
        with self._lock:
            reply = self._call(self._calls.predict(self._number, rows, confidence))
        return self._calls.prediction(reply, rows, confidence)

    def update(self, x: ArrayLike, y: ArrayLike) -> None:
        """Learn that `x` gives `y`: one row or many, all or none."""
        with self._lock:
            self._call(self._calls.update(self._number, x, y))

    def step(
        self,
        desired: ArrayLike,
        feedback: ArrayLike,
        velocity: ArrayLike,
        *,
        applied: ArrayLike | None = None,
        learn: bool = True,
    ) -> Array:
        """One tick: learn, and return the feedforward to add to `feedback`.

        `applied` is the total torque really applied on the previous tick, if something altered it.
        """
        options = 0 if learn else wire.NO_LEARNING
        with self._lock:
            request = self._calls.step(
                self._number, options, desired, feedback, velocity, applied, None, None, 0
            )
            reply = self._call(request)
        return np.frombuffer(reply, FLOAT, -1, HEADER.size).copy()

    def close(self) -> None:
        with self._lock:
            self._closed = True
            connection, self._connection = self._connection, None
            if connection is not None:
                connection.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def _call(self, request: bytes) -> bytes:
        now = monotonic()
        deadline = now + self.timeout
        # The stream holds no connection during a call: however the call fails, the next starts afresh.
        connection, self._connection = self._connection, None
        try:
            if connection is None or now - self._last_used > _IDLE_S:
                connection = self._revive(connection, deadline)
            reply: bytes | str | None = None
            if not self._claimed and request[0] == wire.STEP:
                reply = connection.call(Calls.claim(self._caller), deadline)
                self._claimed = isinstance(reply, bytes)
            if not isinstance(reply, str):
                reply = connection.call(request, deadline)
            if isinstance(reply, bytes):
                if len(reply) < HEADER.size:
                    raise MalformedFrame(f"expected a reply, got {len(reply)} bytes")
                kind, self._flags, _, count, number = HEADER.unpack_from(reply)
                if number != self._number or kind != request[0]:
                    raise MalformedFrame(f"expected the reply to request {self._number}, got {number}")
                if kind == wire.STEP:
                    self.lag = count
        except BaseException as error:
            if connection is not None:
                connection.abort()
            if isinstance(error, OSError):
                raise self._endpoint.failure(error, self.timeout) from None
            raise
        self._number += 1
        self._connection = connection
        if isinstance(reply, str):
            self._last_used = -_IDLE_S  # A refusal may be the server's last word.
            raise decode_error(reply)
        self._last_used = now
        return reply

    def _revive(self, connection: Connection | None, deadline: float) -> Connection:
        if self._closed:
            raise ConnectionLost("this stream was closed; open another with `client.stream(name)`")
        if connection is not None:
            if connection.is_open():
                return connection
            connection.abort()
        self._claimed = False
        return Connection(self._endpoint, self.description.name, deadline, same_as=self.description)
