"""The client for torque loops: `step` never waits."""

import math
import struct
import weakref
from collections.abc import Sequence
from operator import index
from time import monotonic
from typing import Literal, NamedTuple, Self

import numpy as np
from numpy.typing import ArrayLike

from cmac_client import wire
from cmac_client.calls import Calls, check_model, numbers
from cmac_client.connection import Connection
from cmac_client.endpoint import Endpoint
from cmac_client.errors import BadInput, Timeout, Unsupported
from cmac_client.link import Link
from cmac_client.messages import Description, decode_error
from cmac_client.policy import Policy, default_rate_limit, tightest
from cmac_client.wire import FLOAT, Array, Flag

MAX_IN_FLIGHT = 128  # Unanswered requests. Past this, ticks are dropped rather than queued.
DEAD_AFTER_S = 1.0  # A server that owes a reply for this long is given up on.
_REPLIES_A_TICK = 6  # Bounds the time that one step spends on a burst of late replies.

State = Literal["live", "holding", "fading", "off"]


class Status(NamedTuple):
    state: State  # Using a reply made for this tick, or an older one; on the way to or from zero; at zero.
    connected: bool
    age: int | None  # Ticks by which the reply in use is late.
    ticks: int
    misses: int  # Ticks that had no reply of their own.
    drops: int  # Ticks that were not sent, or whose fate is unknown.
    refused: int  # Ticks with bad arguments.
    reconnects: int
    flags: Flag  # Of the newest reply,
    lag: int  # and the ticks that its weights had yet to learn.
    error: Exception | None  # The latest thing that went wrong.


class Realtime:
    """Call `step` once a tick, from one thread. Connecting may wait and raise; `step` does neither.

    `step` does its own non-blocking socket calls: an I/O thread would compete with it for the GIL.
    """

    def __init__(
        self,
        endpoint: Endpoint,
        name: str,
        joints: Sequence[str] | None,
        rate_hz: float | None,
        limit: ArrayLike | None,
        rate_limit: ArrayLike | None,
        hold_s: float,
        fade_s: float,
    ):
        if not (0 <= hold_s < math.inf and 0 <= fade_s < math.inf):
            raise BadInput(f"hold_s and fade_s are finite and not negative; got {hold_s} and {fade_s}")
        deadline = monotonic() + endpoint.timeout
        try:
            connection = Connection(endpoint, name, deadline)
            model = self.description = connection.model
            try:
                if model.rate_hz is None:
                    raise Unsupported(f"{name!r} cannot step: its spec needs `arm`, or `control`")
                outputs = model.outputs if joints is None else list(joints)
                check_model(model, model.inputs, outputs, model.rate_hz if rate_hz is None else rate_hz)
                self._policy = Policy(model.rate_hz, *_limits(model, limit, rate_limit), hold_s, fade_s)
            except BaseException:
                connection.abort()
                raise
            self._link = Link(endpoint, connection, deadline)
        except OSError as error:
            raise endpoint.failure(error) from None
        weakref.finalize(self, self._link.stop)  # A forgotten handle must not keep its claim.
        self._rate_hz = model.rate_hz
        self._calls = Calls(model)
        self._reply = struct.Struct(f"{wire.HEADER.format}{len(model.outputs)}d")
        self._read_bytes = _REPLIES_A_TICK * (self._reply.size + 4)
        self._in_flight = 0
        self._heard = self._owed_since = monotonic()
        self._ticks = self._misses = self._drops = self._refused = self._flags = self._lag = 0

    def step(
        self,
        desired: ArrayLike,
        feedback: ArrayLike,
        velocity: ArrayLike,
        *,
        applied: ArrayLike | None = None,
        ahead: ArrayLike | None = None,
        lead: int = 1,
        elapsed: int = 1,
        learn: bool = True,
    ) -> Array:
        """One tick: return the feedforward to add to `feedback`, and send the sample to be learned.

        `applied` is the total torque really applied on the previous tick, if something altered it.
        `ahead` is the desired state `lead` ticks from now; without it the server extrapolates.
        `elapsed` is the number of ticks since the last call, for loops that can skip some.
        Bad arguments are counted in `status()`, and cost the tick its reply.
        """
        policy, link, now = self._policy, self._link, monotonic()
        policy.tick += 1 if type(elapsed) is int and elapsed == 1 else _ticks(elapsed)
        self._ticks += 1
        connection = link.connection
        if connection is not None and self._in_flight:
            connection = self._collect(connection, now)
        output = np.array(policy.advance((now - self._heard) * self._rate_hz), FLOAT)
        if policy.age != 0:
            self._misses += 1
        if connection is None or self._in_flight >= MAX_IN_FLIGHT:
            self._drops += 1
            return output
        try:
            options = wire.NUMBERED if learn else wire.NUMBERED | wire.NO_LEARNING
            lead = policy.lead if ahead is None else lead
            request = self._calls.step(
                policy.tick, options, desired, feedback, velocity, applied, output, ahead, lead
            )
        except Exception as error:  # Whatever was passed, the loop goes on.
            self._refused += 1
            link.error = error
            return output
        if not self._in_flight:
            self._owed_since = now
        self._in_flight += 1
        try:
            connection.send(request)
        except OSError as error:
            self._drop(error)
        return output

    def restart(self) -> None:
        """Start again from zero. Call this when the loop resumes after the robot ran without it."""
        self._policy.tick += math.ceil(self._rate_hz)  # The gap tells the server not to learn across it.
        self._policy.restart()

    def status(self) -> Status:
        """A few microseconds, from any thread."""
        policy, link = self._policy, self._link
        age, gain = policy.age, policy.gain
        state: State
        if gain == 1:
            state = "holding" if age else "live"
        else:
            state = "fading" if gain or any(policy.output) else "off"
        counts = self._ticks, self._misses, self._drops, self._refused, link.reconnects
        return Status(
            state, link.connection is not None, age, *counts, Flag(self._flags), self._lag, link.error
        )

    def close(self) -> None:
        """Hang up. Further steps fade to zero."""
        self._link.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def _collect(self, connection: Connection, now: float) -> Connection | None:
        """Take the replies that have come. Returns the connection, if it lives."""
        messages, budget = connection.messages, self._read_bytes
        try:
            while self._in_flight and budget > 0 and (read := connection.read(budget)):
                budget -= read
                while messages:
                    self._take(messages.popleft(), now)
            if self._in_flight and now - self._owed_since > DEAD_AFTER_S:
                raise Timeout(f"no reply for {DEAD_AFTER_S:g} s")
        except (OSError, struct.error) as error:
            self._drop(error)
            return None
        return connection

    def _take(self, reply: bytes | str, now: float) -> None:
        if isinstance(reply, str):
            self._refused += 1
            self._link.error = decode_error(reply)
        else:
            fields = self._reply.unpack(reply)
            _, self._flags, lead, self._lag, asked = fields[:5]
            self._policy.offer(asked, lead, fields[5:])
            self._heard = now
        self._owed_since = now
        self._in_flight = max(0, self._in_flight - 1)

    def _drop(self, reason: Exception) -> None:
        self._drops += self._in_flight  # They are never sent again, so no sample is learned twice.
        self._in_flight = 0
        self._link.drop(reason)


def _ticks(elapsed: int) -> int:
    try:
        return index(elapsed) if 1 <= elapsed < 2**32 else 1
    except (TypeError, ValueError):
        return 1


def _limits(
    model: Description, limit: ArrayLike | None, rate_limit: ArrayLike | None
) -> tuple[list[float], list[float]]:
    limits = tightest(model.limit, _for_each_output(model, limit, "limit"))
    rates = [
        default_rate_limit(most) if rate is None else rate
        for rate, most in zip(model.rate_limit, limits, strict=True)
    ]
    return limits, tightest(rates, _for_each_output(model, rate_limit, "rate_limit"))


def _for_each_output(model: Description, given: ArrayLike | None, what: str) -> list[float] | None:
    if given is None:
        return None
    array, count = numbers(given, what), len(model.outputs)
    if array.shape not in ((1,), (count,)) or not (array > 0).all():
        raise BadInput(f"{what} is one positive number, or {count}; got {given}")
    return [float(value) for value in np.broadcast_to(array, count)]
