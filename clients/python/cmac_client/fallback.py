"""What a real-time client needs in order to hold up its arm without the server. No I/O and no clock."""

from contextlib import suppress
from math import inf, isfinite
from typing import Any

import numpy as np

from cmac_client import layout, wire
from cmac_client.calls import numbers, scalar
from cmac_client.dynamics import Dynamics
from cmac_client.errors import CmacError
from cmac_client.messages import Description

REFRESH_S = 0.5  # Between requests for a newer copy.
REQUEST = wire.HEADER.pack(wire.DYNAMICS, 0, 0, 0, 0)


class Fallback:
    """A copy of the model, the last payload and desired position that made sense, and the desired motion."""

    def __init__(self, model: Description):
        self._joints, self._inputs = len(model.outputs), len(model.inputs)
        self._max_payload = -inf if model.max_payload is None else model.max_payload
        self._most = np.array(model.motion_limit or [0.0] * 2 * self._joints)
        self._numbers: wire.Array | None = None
        self._copy: Dynamics | None = None  # Made when it is needed, so that a refresh costs a tick nothing.
        self._motion: wire.Array | None = None  # This tick's velocities and accelerations.
        self.payload: float | None = None
        self.position: list[float] | None = None

    def take(self, reply: bytes) -> None:
        """Keep the copy in a reply to `REQUEST`, if it holds one."""
        if len(reply) > wire.HEADER.size:
            row = np.frombuffer(reply, wire.FLOAT, -1, wire.HEADER.size)
            layout.check_format(row[0])
            self._numbers, self._copy = row, None

    def note(self, desired: Any, payload: Any) -> None:
        """Keep what is sound of a tick's arguments. The step itself names their faults."""
        self._motion = None
        if payload is not None:
            with suppress(Exception):
                if 0 <= (kilograms := scalar(payload, "payload")) <= self._max_payload:
                    self.payload = kilograms
        try:
            is_plain = type(desired) is np.ndarray and desired.dtype is wire.FLOAT
            row = (desired if is_plain else numbers(desired, "desired")).ravel()
        except Exception:
            return
        if len(row) == self._inputs and isfinite(sum(position := row[: self._joints].tolist())):
            self.position, self._motion = position, row[self._joints :]

    def torque(self, may_move: bool) -> list[float] | None:
        """For the desired state, with the payload. None if there is none to be had.

        Nothing supervises it, so the motion is cut to the spec's limits, and one that is not finite is rest.
        """
        if self._numbers is None or self.position is None:
            return None
        motion = self._motion
        try:
            self._copy = copy = self._copy or Dynamics(self._numbers)
            payload = min(self.payload or 0.0, copy.max_payload)  # The model may have been replaced.
            if may_move and motion is not None and np.isfinite(motion).all():
                v, a = motion.clip(-self._most, self._most).reshape(2, -1)
                torque: list[float] = copy.torque(self.position, v, a, payload).tolist()
            else:
                torque = copy.gravity(self.position, payload).tolist()
        except CmacError:  # The numbers are damaged.
            return None
        return torque if isfinite(sum(torque)) else None
