"""One control loop: each tick gets an output, and may leave a sample for the network."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray

from cmac_client.errors import Frozen, Unsupported
from cmac_client.wire import Flag, pause_ticks
from cmac_service.control import law as bits
from cmac_service.control.arguments import Arguments, Given, as_ticks
from cmac_service.control.intake import CHECK_ONLY, find_places, take_in
from cmac_service.control.law import AHEAD, BEFORE, DESIRED, OUTPUT, OUTSIDE, SIGNALS, Exchange, Law
from cmac_service.control.limiter import Limiter
from cmac_service.control.modes import HELD, WAY_OUT, Event, Modes
from cmac_service.control.position.law import ServoLaw
from cmac_service.control.records import new_table
from cmac_service.control.torque.law import TorqueLaw
from cmac_service.control.tracking import Meter, forget_recent, tracking_status
from cmac_service.kernels.jit import Matrix, Vector
from cmac_service.kernels.stored import stored_array
from cmac_service.network.base import BaseNetwork
from cmac_service.spec import Spec
from cmac_service.spec.control import ControlSettings, lacking_for_step

LONGEST_GAP_S = 0.03  # Samples bridge missing ticks for so long.
_CLAMPED = int(Flag.CLAMPED)
_IS_CHANGED = "control.is_changed"


class Tick(NamedTuple):
    """The answer to one step."""

    output: Vector
    flags: int  # Bits of `cmac_client.wire.Flag`.
    outside_torque: Vector  # What acts on each joint, and the model cannot explain.


@dataclass(slots=True)
class _Progress:
    ticks: int = 0
    trips: int = 0
    contacts: int = 0
    clock: int = 0  # In ticks, with those that never came.
    # Of the last tick. Without a number, the next one begins a new run.
    number: int | None = None
    payload: float | None = None
    request: int = 0
    flags: int = 0


class Controller:
    """For one thread at a time. It only reads the network: its owner has `take_samples` learned."""

    def __init__(self, spec: Spec, network: BaseNetwork) -> None:
        self.modes, self._progress = Modes(), _Progress()
        self._spec, self._network = spec, network
        inputs, joints = len(spec.inputs), len(spec.outputs)
        ends = np.cumsum([0, inputs, *[joints] * len(SIGNALS), 1, 1]).tolist()
        names = ("desired", *SIGNALS, "flags", "tick")
        self.fields = dict(zip(names, map(slice, ends, ends[1:]), strict=True))
        self._recent = np.zeros(ends[-1])
        signals, rows = self._recent[inputs:-2].reshape(-1, joints), np.zeros((4, network.row_width))
        limiters, meters = new_table(Limiter, joints), new_table(Meter, joints)
        self._exchange = Exchange(rows, signals, signals.copy(), limiters, meters)
        self._desired: Vector = rows[DESIRED, :inputs]
        self._output: Vector = signals[OUTPUT]
        self._outside: Vector = signals[OUTSIDE]
        self._samples: list[Vector] = []
        self._moves_on = False  # As in the last trip's `Fault`.
        self._version = -1  # Of the weights behind the last prediction.
        self._lacking = lacking_for_step(spec.control, spec.outputs)
        self._law = self._set_up(spec.control) if spec.control and not self._lacking else None

    def tick(
        self,
        desired: ArrayLike,
        signals: tuple[Given, Given, Given, Given, Given],
        payload: float | None,
        learn: bool,
        elapsed: int,
        number: int | None = None,
        ahead: Given = None,
        lead: int = 0,
        check_only: bool = False,
    ) -> int:
        """Work out the output for `lead` ticks from now, and return the flags. A refusal leaves no trace.

        `signals` are the first five of `law.SIGNALS`. The time since the last tick is `elapsed` ticks, unless
        ticks have a `number`. `ahead` is the desired state `lead` ticks on; without it, it is extrapolated.
        """
        law = self._law or self._able_law()
        request, progress = self._arguments.stage(desired, signals, ahead), self._progress
        if type(elapsed) is not int or elapsed != 1 or lead:
            elapsed, lead = as_ticks(elapsed, "elapsed", 1), as_ticks(lead, "lead", 0)
        if payload is not None and not (isinstance(payload, float) and payload == progress.payload):
            payload = float(self._network.check_payload(payload)[0])
        last = progress.number
        passed = elapsed if number is None or last is None else number - last
        # A tick whose number repeats is limited and supervised like any other, but is not learned again.
        gap = 0 if last is None or abs(passed) > self._pause else max(passed, 1)
        if payload is None and gap:
            payload = progress.payload
        if not take_in(*self._buffers, payload or 0.0, CHECK_ONLY if check_only else gap, lead, request):
            self._arguments.refuse(request)
        if check_only:
            return 0
        state = self.modes.state
        if last is None or not gap:
            self.restart()
            progress.number = number or 0
            if request & bits.HAS_USED and (state.output_on or state.holds):  # The caller has carried on.
                limiters, used = self._exchange.limiters, self._exchange.signals[bits.USED]
                limiters["output"] = used.clip(-limiters["limit"], limiters["limit"])
        else:
            progress.number = last + max(passed, 0)
        if state.learns and learn:
            request |= bits.ADAPT | bits.LEARN * (0 < passed <= self._longest_gap)
        progress.payload, progress.request = (
            payload,
            request | bits.OUTPUT_ON * state.output_on | bits.HOLD * state.holds,
        )
        return self._answer(law, gap, lead)

    @property
    def told_kg(self) -> float | None:
        """The payload that the present run has been told, if any."""
        return self._progress.payload

    def output(self) -> Vector:
        """A copy of the last tick's output."""
        return self._output.copy()

    def outside_torque(self) -> Vector:
        """A copy of the last tick's outside torque."""
        return self._outside.copy()

    def recent(self) -> Vector:
        """The last tick, laid out as `fields`. The next tick overwrites it."""
        self._recent[: len(self._desired)] = self._desired
        self._recent[-2], self._recent[-1] = self._progress.flags, self._progress.clock
        return self._recent

    def take_samples(self) -> Matrix | None:
        """Rows for the network's `learn`, made since the last call."""
        if not self._samples:
            return None
        samples, self._samples = self._samples, []
        return samples[0][None] if len(samples) == 1 else np.array(samples)

    def restart(self) -> None:
        """Begin a new run: count ticks anew, and start the output from zero."""
        progress, exchange = self._progress, self._exchange
        progress.number, progress.payload, progress.flags = None, None, 0
        exchange.limiters["output"] = exchange.signals[OUTPUT:] = exchange.before[OUTPUT:] = 0
        if self._law:
            self._law.restart()

    def switch(self, event: Event) -> None:
        """Follow a user's call to another mode."""
        was_on, self.modes = self.modes.state.output_on, self.modes.after(event)
        if self._law and self.modes.state.output_on and not was_on:
            self._law.rearm()

    def relearn(self) -> None:
        """Let the next samples overrule what was learned."""
        if not self.modes.state.learns:
            raise Frozen(f"the model is {self.modes.state.mode}; resume it, or use shadow mode, to relearn")
        self._able_law().is_changed = True

    def take_over(self, running: "Controller") -> None:
        """Go on from the output, the modes and the counts of another controller, with this adapted state."""
        self.restart()
        own: Any
        theirs: Any
        for own, theirs in zip(self._exchange, running._exchange, strict=True):
            part = "output" if own is self._exchange.limiters else slice(None)  # Its limits may be others.
            own[part] = theirs[part]
        forget_recent(self._exchange.meters)
        if self._law and running._law:
            self._law.take_over(running._law)
            self._law.is_changed = running._law.is_changed
        self._moves_on = running._moves_on
        self.modes, self._progress, self._version = running.modes, replace(running._progress), -1

    def status(self) -> dict[str, Any]:
        """The loop's keys of a model's status. Any thread may call it."""
        modes, progress, control, arm = self.modes, self._progress, self._spec.control, self._spec.arm
        carried = (progress.payload or 0.0) + self._network.load_kg
        return {
            "mode": modes.state.mode,
            "output_on": modes.state.output_on,
            "holding": modes.state.holds,
            "reason": modes.reason,
            "command": control.command if control else "torque",
            "ticks": progress.ticks,
            "trips": progress.trips,
            "contact": bool(progress.flags & bits.CONTACT),
            "contacts": progress.contacts,
            "outside_torque": self._outside.tolist(),
            **tracking_status(self._exchange.meters),
            "tracking_estimated": not progress.request & bits.HAS_POSITION,
            "payload_kg": carried if arm and arm.has_geometry else None,
            "not_learning": _why_not_learning(progress) if modes.state.learns else None,
            "load_changes": 0,
            "unexplained": None,
            "blocked": [],
            "slowdown": 1.0,
        } | (self._law.status() if self._law else {})

    def state(self) -> dict[str, NDArray[Any]]:
        """Copies of the adapted state."""
        law = self._law
        return law.state() | {_IS_CHANGED: np.array([float(law.is_changed)])} if law else {}

    def load(self, arrays: Mapping[str, NDArray[Any]]) -> None:
        """Take over a `state`."""
        if self._law:
            self._law.load(arrays)
            if _IS_CHANGED in arrays:
                self._law.is_changed = bool(stored_array(arrays, _IS_CHANGED, np.float64, (1,))[0])

    def _able_law(self) -> Law:
        if self._law is None:
            raise Unsupported(
                f"step needs what this model's spec lacks: {'; '.join(self._lacking)}. "
                "In the arm form, give every joint its kp and kd"
            )
        return self._law

    def _set_up(self, control: ControlSettings) -> Law:
        spec, network, exchange, rate_hz = self._spec, self._network, self._exchange, control.rate_hz
        exchange.limiters["limit"] = [output.limit for output in spec.outputs]
        exchange.limiters["max_step"] = np.array([output.rate_limit for output in spec.outputs]) / rate_hz
        self._pause, self._longest_gap = pause_ticks(rate_hz), max(1, round(LONGEST_GAP_S * rate_hz))
        law: Law
        if spec.arm and control.command == "position":
            law = ServoLaw(spec.arm, control, network, exchange)
        else:
            law = TorqueLaw(spec, control, network, exchange)
        predicted = np.zeros((AHEAD + 1, len(spec.outputs)))
        parts = {(a, b): slice(a, b + 1) for a in (BEFORE, DESIRED) for b in (DESIRED, AHEAD)}
        self._asked = {
            k: (network.reader(law.asked[p], predicted[p]), predicted[p]) for k, p in parts.items()
        }
        self._arguments = arguments = Arguments(spec, law)
        self._buffers = (
            find_places(spec, control), arguments.states, arguments.signals, exchange.rows, exchange.signals,
            exchange.before, network.memory_lengths, 1 / rate_hz,
        )  # fmt: skip
        return law

    def _answer(self, law: Law, gap: int, lead: int) -> int:
        progress, network, request = self._progress, self._network, self._progress.request
        law.prepare(gap, lead, request & ~bits.HOLD if self._moves_on else request)
        furthest = AHEAD if lead or request & bits.HAS_AHEAD else DESIRED
        read, predicted = self._asked[DESIRED, furthest]
        clamped, version = read()
        # New weights are asked about the last tick too, in one reading, to tell learning from motion.
        if version != self._version:
            read, predicted = self._asked[BEFORE, furthest]
            self._version, request = read()[1], request | bits.RELEARNED
        result = law.advance(predicted, gap, lead, request)
        if result & bits.SAMPLE:
            self._samples.append(law.sample.copy())
        if result & bits.TRIP:
            fault, progress.trips = law.fault(), progress.trips + self.modes.state.output_on
            way_out, self._moves_on = HELD if fault.holds else WAY_OUT, fault.moves_on
            self.modes = self.modes.after("hold" if fault.holds else "trip", f"{fault.message}. {way_out}")
        if clamped and network.predict(self._desired)[1]:
            result |= _CLAMPED
        progress.contacts += result & ~progress.flags & bits.CONTACT > 0
        progress.ticks += 1
        progress.clock += gap or self._pause + 1
        progress.flags = result % bits.SAMPLE | self.modes.state.flags
        return progress.flags


def _why_not_learning(progress: _Progress) -> str | None:
    if progress.number is None:
        return None
    if not progress.request & bits.ADAPT:
        return "the caller sends learn=False"
    if not progress.request & bits.LEARN:
        return "ticks repeat, or too many are missing"
    return "in contact" if progress.flags & bits.CONTACT else None
