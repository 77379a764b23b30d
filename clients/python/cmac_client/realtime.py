"""The client for loops on hardware: `step` never waits."""

import math
import struct
import weakref
from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from time import monotonic
from typing import Literal, NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from cmac_client import fallback, wire
from cmac_client.calls import Calls, check_model, checked_elapsed
from cmac_client.connection import Connection
from cmac_client.endpoint import Endpoint
from cmac_client.errors import BadInput, CmacError, Timeout, Unsupported
from cmac_client.limits import limits_of
from cmac_client.link import Link
from cmac_client.messages import decode_error
from cmac_client.policy import Policy
from cmac_client.wire import FLOAT, Array, Flag

MAX_IN_FLIGHT = 128  # Unanswered requests. Past this, ticks are dropped rather than queued.
DEAD_AFTER_S = 1.0  # A server that owes a reply for this long is given up on.
_REPLIES_A_TICK = 6  # Bounds the time that one step spends on a burst of late replies.
_COPY_BYTES = 2**16  # What a step may read while a copy of the model is on its way, ahead of its replies.
_SHADOW, _TRIPPED = int(Flag.SHADOW), int(Flag.TRIPPED)

State = Literal["live", "holding", "fading", "gravity", "off"]


class Status(NamedTuple):
    """How a real-time client is doing."""

    state: State  # A reply made for this tick, or an older one; on the way; its own copy; zero.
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
    contact: bool  # From the newest reply since the last restart,
    outside_torque: tuple[float, ...]  # as is this, in Nm for each joint.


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
        total_rate_limit: ArrayLike | None,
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
                    raise Unsupported(
                        f"{name!r} cannot step: its spec needs `arm` with each joint's `kp` and `kd`, or "
                        "`control` and the outputs' limits"
                    )
                outputs = model.outputs if joints is None else list(joints)
                rate_hz = model.rate_hz if rate_hz is None else rate_hz
                check_model(model, replace(model, outputs=outputs, rate_hz=rate_hz))
                tightened = partial(
                    limits_of, limit=limit, rate_limit=rate_limit, total_rate_limit=total_rate_limit
                )
                self._limits = tightened(model)
                self._policy = Policy(model.rate_hz, self._limits, hold_s, fade_s)
            except BaseException:
                connection.abort()
                raise
            self._link = Link(endpoint, connection, deadline, tightened)
        except OSError as error:
            raise endpoint.failure(error) from None
        weakref.finalize(self, self._link.stop)  # A forgotten handle must not keep its claim.
        self._rate_hz = model.rate_hz
        self._calls = Calls(model)
        self._outputs = len(model.outputs)
        self._reply = struct.Struct(f"{wire.HEADER.format}{self._outputs * (1 + model.outside_torque)}d")
        self._fallback = fallback.Fallback(model)
        self._refresh_at, self._awaits_copy = 0.0, False
        self._outside: tuple[float, ...] = ()
        self._read_bytes = _REPLIES_A_TICK * (self._reply.size + 4)
        self._in_flight = self._answered = 0  # A count, and the tick of the newest reply.
        self._heard = self._owed_since = self._stepped = monotonic()
        self._ticks = self._misses = self._drops = self._refused = self._flags = self._lag = 0

    def step(
        self,
        desired: ArrayLike,
        feedback: ArrayLike | None = None,
        velocity: ArrayLike | None = None,
        *,
        position: ArrayLike | None = None,
        payload: float | None = None,
        applied: ArrayLike | None = None,
        ahead: ArrayLike | None = None,
        lead: int = 1,
        elapsed: int = 1,
        learn: bool = True,
    ) -> Array:
        """As `Model.step`, from the newest reply that is due. While none come, it fades to its own copy.

        That gives gravity at the desired position, with the told payload, and the torque for the desired
        motion unless the model has tripped. It gives zero for a general spec, for position commands, and if
        the model's output was last seen off.

        `ahead` is the desired state `lead` ticks from now (1 to 1,000); without it the server extrapolates.
        Bad arguments are counted in `status()`, and cost the tick its reply.
        """
        policy, link, now = self._policy, self._link, monotonic()
        ticks = 1 if type(elapsed) is int and elapsed == 1 else _ticks(elapsed)
        policy.begin_tick(ticks, (now - self._stepped) * self._rate_hz)
        self._stepped = now
        own = self._fallback
        if policy.tick - ticks < policy.first:
            own.position = None  # The arm may be anywhere by now.
        own.note(desired, payload)
        if payload is None:
            payload = own.payload  # The tick that told it may be lost, or the server have started again.
        self._ticks += 1
        connection = link.connection
        if link.limits is not self._limits:
            self._limits = link.limits
            policy.set_limits(self._limits)
        if connection is not None and self._in_flight:
            connection = self._collect(connection, now)
        silence = (now - self._heard) * self._rate_hz
        output = np.array(
            policy.advance(silence, self._calls.base(desired, feedback), self._own_torque), FLOAT
        )
        if policy.age != 0:
            self._misses += 1
        if connection is None or self._in_flight >= MAX_IN_FLIGHT:
            self._drops += 1
            return output
        try:
            lead = policy.lead if ahead is None else lead
            request = self._calls.step(
                policy.tick,
                desired,
                feedback,
                velocity,
                position,
                payload,
                applied,
                learn,
                output,
                ahead,
                lead,
            )
        except Exception as error:  # Whatever was passed, the loop goes on.
            self._refuse(error)
            request = None
        try:
            if request:
                self._send(connection, request, now)
            # The copy's reply also tells of shadow mode, so it is asked for even if every tick is refused.
            if now >= self._refresh_at and connection.model.dynamics and not self._awaits_copy:
                self._refresh_at, self._awaits_copy = now + fallback.REFRESH_S, True
                self._send(connection, fallback.REQUEST, now)
        except OSError as error:
            self._drop(error)
        return output

    def restart(self) -> None:
        """Start again from zero, with no payload. A pause of over 0.25 s and 4 ticks keeps the payload."""
        self._policy.restart()
        self._fallback.payload = None

    def status(self) -> Status:
        """How the client is doing. It waits for nothing, and any thread may call it."""
        policy, link = self._policy, self._link
        age, gain = policy.age, policy.gain
        state: State
        if gain == 1:
            state = "holding" if age else "live"
        elif not gain and policy.gravity:
            state = "gravity"
        else:
            state = "fading" if gain or any(policy.output) else "off"
        counts = self._ticks, self._misses, self._drops, self._refused, link.reconnects
        flags, is_news = Flag(self._flags), self._answered >= policy.first
        contact = is_news and Flag.CONTACT in flags
        outside = (is_news and self._outside) or (0.0,) * self._outputs
        connected = link.connection is not None
        return Status(state, connected, age, *counts, flags, self._lag, link.error, contact, outside)

    def close(self) -> None:
        """Hang up. Further steps fade, as when the server is gone."""
        self._link.close()

    def __enter__(self) -> "Realtime":
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def _send(self, connection: Connection, request: bytes, now: float) -> None:
        if not self._in_flight:
            self._owed_since = now
        self._in_flight += 1
        connection.send(request)

    def _own_torque(self) -> list[float] | None:
        return self._fallback.torque(may_move=not self._flags & _TRIPPED)

    def _collect(self, connection: Connection, now: float) -> Connection | None:
        """Take the replies that have come. Returns the connection, if it lives."""
        messages, budget = connection.messages, _COPY_BYTES if self._awaits_copy else self._read_bytes
        try:
            while self._in_flight and budget > 0 and (read := connection.read(budget)):
                budget -= read
                while messages:
                    self._take(messages.popleft(), now)
            if self._in_flight and now - self._owed_since > DEAD_AFTER_S:
                raise Timeout(f"no reply for {DEAD_AFTER_S:g} s")
        except (OSError, ValueError, struct.error, CmacError) as error:
            self._drop(error)
            return None
        return connection

    def _take(self, reply: bytes | str, now: float) -> None:
        if isinstance(reply, str):
            self._refuse(decode_error(reply))
            self._awaits_copy = False  # It may be the copy that was refused.
        elif reply[:1] == fallback.REQUEST[:1]:
            self._awaits_copy = False
            self._fallback.take(reply)
            if wire.HEADER.unpack_from(reply)[1] & _SHADOW:
                self._policy.turn_off()
        else:
            fields = self._reply.unpack(reply)
            _, self._flags, lead, self._lag, self._answered = fields[:5]
            self._policy.offer(self._answered, lead, fields[5 : 5 + self._outputs], not self._flags & _SHADOW)
            self._outside = fields[5 + self._outputs :]
            self._heard = now
        self._owed_since = now
        self._in_flight = max(0, self._in_flight - 1)

    def _refuse(self, reason: Exception) -> None:
        self._refused += 1
        self._link.error = reason

    def _drop(self, reason: Exception) -> None:
        self._drops += self._in_flight  # They are never sent again, so no sample is learned twice.
        self._in_flight, self._refresh_at, self._awaits_copy = 0, 0.0, False
        self._link.drop(reason)


def _ticks(elapsed: int) -> int:
    """A robot's first period may be 0, and nothing that is passed may stop the loop."""
    try:
        return checked_elapsed(elapsed)
    except BadInput:
        return 1
