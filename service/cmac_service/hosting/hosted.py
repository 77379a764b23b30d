"""One model on a server: which thread does what for each verb.

event loop      small predictions and every tick, so that a reply waits for no other thread
writer          the ticks' samples, short updates, confidence and copies, in order (`writer.py`)
other threads   large predictions (`predictions.py`) and long updates (`updates.py`)
"""

import asyncio
import logging
from concurrent.futures import Future
from contextlib import suppress
from functools import partial
from typing import Any, Literal, NamedTuple

from cmac_client.errors import (
    CmacError,
    Conflict,
    Frozen,
    LimitExceeded,
    Miswired,
    NotReady,
    StorageError,
    Unsupported,
)
from cmac_client.wire import Array, Flag, Predict, Step
from cmac_service.hosting.backlog import Backlog
from cmac_service.hosting.copies import Fallback
from cmac_service.hosting.idle_time import IdleTime
from cmac_service.hosting.latency import Latency
from cmac_service.hosting.memory import Memory
from cmac_service.hosting.ownership import ANONYMOUS, Ownership, Stream
from cmac_service.hosting.pacer import Pacer
from cmac_service.hosting.predictions import Predicted, Predictions
from cmac_service.hosting.recorder import VERBS, Recorder
from cmac_service.hosting.updates import Updates
from cmac_service.hosting.wiring import Wiring
from cmac_service.hosting.writer import Writer
from cmac_service.model import Model
from cmac_service.spec.control import lacking_for_step
from cmac_service.storage.archive import Replacement
from cmac_service.storage.store import Store

# A change of mode is in effect at once. Its reply waits at most so long for the disk, and then the writer.
STORE_MODE_S = 4.0
CATCH_UP_S = 1.0

_SHED, _NOT_LEARNED = int(Flag.SHED), int(Flag.NOT_LEARNED)

log = logging.getLogger(__name__)


class Stepped(NamedTuple):
    """The answer to a `step`."""

    y: Array
    flags: int
    lag: int  # Ticks.
    outside_torque: Array


class Hosted:
    """Any thread may make one, and call `status`. Every other method belongs to the event loop `events`."""

    def __init__(
        self,
        store: Store,
        max_rows: int,
        memory: Memory,
        idle_time: IdleTime,
        events: asyncio.AbstractEventLoop,
    ) -> None:
        self.name, self.store = store.name, store
        self.model = store.model  # Another object after each rollback, so do not keep it.
        self.max_rows, self.idle_time, self._events = max_rows, idle_time, events
        self.backlog = Backlog(1.0)
        self.writer = Writer(store, self.backlog, events)
        self.streams: set[Stream] = set()  # They are ended when the model is deleted or configured.
        self.fallback = Fallback(store.model)
        self.refused = 0
        self.updates = Updates(store, self.writer, memory, events)
        self._predictions = Predictions(store.model.spec, self.writer, memory)
        self._set_up_loop()
        self._noted_mode = self.model.mode
        self._replacing = False
        self._switches = 0

    async def predict(self, request: Predict) -> Predicted:
        """The outputs for one row or many. It changes nothing."""
        return await self._predictions.answer(self.model, request, self._count_rows(request.x))

    async def update(
        self, x: Array, y: Array, *, dt: float | None = None, payload: float | None = None
    ) -> int:
        """Returns the number of clamped rows, once predictions reflect the samples. `dt` is in s."""
        rows = self._count_rows(x)
        clamped = await self.updates.learn(x, y, rows, self._check_learns, dt=dt, payload=payload)
        self.fallback.renew()
        return clamped

    def claim(self, stream: Stream | None, caller: int = ANONYMOUS, *, tick: int | None = None) -> None:
        """Become the one caller that steps this model."""
        if self.lacking:
            raise Unsupported(f"to step {self.name!r}, its spec needs {'; '.join(self.lacking)}")
        if self.ownership.take(stream, caller, tick=tick):
            self.model.restart()
            self.pacer.begin()
            self.wiring.begin()
            self.fallback.renew()

    async def step(self, step: Step, stream: Stream | None = None) -> Stepped:
        """A tick. A simulation that is outrunning the learner then waits for it."""
        stepped = self.tick(step, stream)
        if seconds := self.pacer.spare_s():
            await self.pacer.wait(seconds)
        return stepped

    def tick(self, step: Step, stream: Stream | None) -> Stepped:
        """Answer from the weights as they are. The tick's samples are learned afterwards."""
        if stream is None or stream is not self.ownership.owner:
            if not self.ownership.knows(stream, tick=step.tick):  # A refused tick must claim nothing.
                self.model.engine.check_step(step)
            self.claim(stream, tick=step.tick)
        lag = self.backlog.lag
        y, flags, outside_torque = self.model.engine.tick(step)
        self.fallback.note(flags)
        if step.payload is not None:
            self.recorder.payload_kg = step.payload
        samples = self.model.engine.take_samples()
        if self._replacing:
            samples, flags = None, flags | _NOT_LEARNED
        if self.backlog.add(samples):
            flags |= _SHED
        if len(self.backlog):
            self.pacer.offer()
        if self.model.mode != self._noted_mode:
            self._note_mode()
        if step.used is None:  # A caller that reports what it used does not block, and cannot be slowed.
            self.pacer.count()
        self.idle_time.note_tick(self.name, self._period_s)
        return Stepped(y, flags, lag, outside_torque)

    async def resume(self, force: bool = False) -> None:
        """Before the output leaves shadow mode, the last ticks are commissioned, unless it is forced."""
        if not (force or self.model.output_on or self.model.mode == "tripped"):
            switches = self._switches
            with suppress(Unsupported):  # A spec that does not name its joints' states has no checks.
                await self.wiring.report(is_asked=False)
            if self.wiring.faults:
                raise Miswired(
                    f"{self.name!r} stays in shadow mode, since its wiring is wrong: "
                    f"{'; '.join(self.wiring.faults.values())}. Mend that and run the loop again, "
                    "or force the resume"
                )
            if switches != self._switches and self.model.mode != "learning":
                raise Conflict(f"{self.name!r} was switched again while its wiring was checked; that holds")
        await self.set_mode("resume")

    async def set_mode(self, action: Literal["freeze", "shadow", "resume"]) -> None:
        """Takes effect on the next tick. `StorageError` says that it is in effect, but not stored."""
        getattr(self.model, action)()
        self._switches += 1
        if action == "freeze":
            self.updates.drop(Frozen, f"{self.name!r} was frozen")
        try:
            await asyncio.wait_for(asyncio.shield(asyncio.wrap_future(self._note_mode())), STORE_MODE_S)
        except TimeoutError:
            raise StorageError(
                f"{self.name!r} is now in the mode {self.model.mode!r}, but the disk has not stored that "
                f"within {STORE_MODE_S:g} s; until it has, the model may start in its last mode"
            ) from None
        await self._catch_up(CATCH_UP_S)

    async def relearn(self) -> None:
        """As `Model.relearn`. `StorageError` says that it is in effect, but may not outlast a restart."""
        self.model.relearn()
        self.recorder.mark("relearn")
        if why := await self._catch_up(STORE_MODE_S):
            raise StorageError(f"{self.name!r} relearns, but a restart now would undo that: {why}")

    async def replace(self, replacement: Replacement) -> Future[None] | None:
        """As `Store.replace`, in the same mode. Samples meant for the old weights are dropped."""
        model = replacement.model
        model.engine.take_over(self.model.engine)  # So that it is stored in the running mode.
        self._replacing = True
        self.backlog.clear()
        self.updates.drop(Conflict, f"{self.name!r} was rolled back or reset")
        try:
            storing = await self.writer.call(self.store.replace, replacement)
        finally:
            self._replacing = False
        model.engine.take_over(self.model.engine)  # Ticks went on meanwhile.
        self.model = model
        self.recorder.follow(model)
        self.fallback.follow(model)
        self._note_mode()
        return storing

    async def adopt_settings(self, twin: Model) -> None:
        """Go on with a copy of the model that has other settings. No loop runs, and no update."""
        await self.writer.call(self.store.adopt_settings, twin)
        twin.engine.take_over(self.model.engine)
        twin.restart()
        self.model, faults = twin, self.wiring.faults
        self._set_up_loop()
        self.wiring.faults = faults
        self.fallback.follow(twin)
        for stream in list(self.streams):  # Each was told the old limits.
            stream.end(NotReady(f"the settings of {self.name!r} have changed; connect again"))

    def status(self) -> dict[str, Any]:
        """Waits for nothing, so it answers while the writer is busy. Any thread may call it."""
        return {
            "name": self.name,
            **self.model.status(),
            "lag": self.backlog.lag,
            "shed": self.backlog.shed,
            "refused": self.refused,
            "streams": len(self.streams),
            "stepping": self.ownership.owner is not None,
            "failure": self.writer.failure,
            "storage": self.store.status(),
        }

    async def close(self, reason: CmacError) -> None:
        """End the streams and the updates with this error, learn the last ticks' samples, and save."""
        self.updates.drop(type(reason), str(reason), for_good=True)
        for stream in list(self.streams):
            stream.end(reason)
        await self.writer.close()

    async def _catch_up(self, seconds: float) -> str | None:
        """Store the ticks so far, and what the loop has adapted. Returns why not, if that fails."""
        try:
            async with asyncio.timeout(seconds):
                await asyncio.shield(self.writer.call(self.store.keep_loop))
                return await asyncio.to_thread(self.store.flush)
        except TimeoutError:
            return f"it was not stored within {seconds:g} s"

    def _set_up_loop(self) -> None:
        """Make all that depends on the spec's settings."""
        self.spec = spec = self.model.spec
        rate_hz = spec.control.rate_hz if spec.control else 1.0
        self.lacking, self._period_s = lacking_for_step(spec.control, spec.outputs), 1 / rate_hz
        self.backlog.set_rate(rate_hz)
        self.ownership = Ownership(self.name, rate_hz)
        self.pacer = Pacer(rate_hz, self.backlog, self.writer, self._events)
        self.recorder = Recorder(self.model, self.backlog)
        self.wiring = Wiring(spec, self.recorder)
        # Nothing here refers back to this object, so a deleted model's memory waits for no collection.
        self.latency = {verb: Latency(partial(self.recorder.note, verb)) for verb in VERBS}

    def _check_learns(self) -> None:
        if self.model.mode == "frozen":
            raise Frozen(f"{self.name!r} is frozen and takes no samples; resume it first")

    def _count_rows(self, x: Array) -> int:
        rows = len(x) if x.ndim > 1 else x.size // len(self.spec.inputs)
        if rows > self.max_rows:
            raise LimitExceeded(f"a batch holds at most {self.max_rows} rows, got {rows}; send it in parts")
        return rows

    def _note_mode(self) -> Future[None]:
        if self.model.mode != self._noted_mode:
            level = logging.WARNING if self.model.mode == "tripped" else logging.INFO
            why = f": {self.model.reason}" if self.model.reason else ""
            log.log(level, "model %r is %s%s", self.name, self.model.mode, why)
        self._noted_mode = self.model.mode
        self.recorder.note_mode()
        stored = self.store.store_mode(self.model)
        self.writer.wake()
        return stored
