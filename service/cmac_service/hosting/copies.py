"""Copies of what an arm has learned, for its callers: the whole robot, and the quick one to fall back on."""

import asyncio
from collections import deque
from time import monotonic
from typing import Any

from cmac_client.wire import Array, Flag
from cmac_service.arm.dynamics import Learned, Packer, has_dynamics
from cmac_service.arm.identified import report
from cmac_service.arm.network import ArmNetwork
from cmac_service.arm.posterior import copy_posterior
from cmac_service.hosting.writer import Writer
from cmac_service.model import Model

PROVEN_S = 1.0  # A fault can teach the model before it shows. So a copy waits this long for one to show.
SPACING_S = 0.25  # Between the copies that wait, however many callers ask.

_SUSPECT = int(Flag.TRIPPED | Flag.CONTACT)
_turn = asyncio.Lock()  # One projection at a time, which bounds their memory and the cores that they take.


async def whole_robot(model: Model, writer: Writer) -> Array:
    """The numbers of `Model.dynamics`. Learning waits only for the copy."""
    async with _turn:
        learned = await writer.call(Learned, model.network)
        return await asyncio.to_thread(learned.numbers)


async def identified(model: Model, writer: Writer) -> dict[str, Any] | None:
    """`Model.identified`, which takes a projection too."""
    if not isinstance(model.network, ArmNetwork):
        return None
    async with _turn:
        return await asyncio.to_thread(report, await writer.call(copy_posterior, model.network))


class Fallback:
    """The newest copy after which the loop ran on without a trip or a contact. For the event loop."""

    def __init__(self, model: Model) -> None:
        self._waiting: deque[tuple[float, Array]] = deque()
        self._is_suspect = False
        self.follow(model)

    def follow(self, model: Model) -> None:
        """Serve this model from now on: it has replaced the one before."""
        self._model = model
        self._proven: Array | None = None
        self._packer = Packer(model.network) if has_dynamics(model.network) else None
        self.renew()

    def renew(self) -> None:
        """The user vouches for the weights as they are, by giving rows or starting a loop."""
        self._waiting.clear()
        self._is_due = True

    def note(self, flags: int) -> None:
        """A tick was answered with these flags."""
        self._is_suspect = bool(flags & _SUSPECT)
        if self._is_suspect:
            self._waiting.clear()

    def numbers(self) -> Array | None:
        """Those of a `Dynamics`. None if the model has none."""
        packer, waiting, now = self._packer, self._waiting, monotonic()
        if packer is None:
            return None
        if self._is_suspect or self._model.mode == "tripped":
            if self._proven is None:  # If these weights have tripped, that has undone the fault.
                self._proven = self._copy(packer)
            return self._proven
        if not waiting or now - waiting[-1][0] >= SPACING_S:
            waiting.append((now, self._copy(packer)))
        while waiting and (self._is_due or now - waiting[0][0] >= PROVEN_S):
            self._proven, self._is_due = waiting.popleft()[1], False
        return self._proven

    def _copy(self, packer: Packer) -> Array:
        pose = self._model.engine.controller.recent()[: len(self._model.spec.outputs)]
        return packer.pack(packer.copy_weights(), pose)
