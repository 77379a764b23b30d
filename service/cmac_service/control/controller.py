"""One control loop: each tick gets an output, and may leave a sample for the network."""

from collections.abc import Mapping
from operator import index
from typing import Any, NamedTuple, NoReturn

import numpy as np
from numpy.typing import ArrayLike, NDArray

from cmac_client.errors import BadInput, Unsupported, WrongShape
from cmac_client.wire import Flag, pause_ticks
from cmac_service.control import law as bits
from cmac_service.control.intake import CHECK_ONLY, find_places, take_in
from cmac_service.control.law import AHEAD, BEFORE, DESIRED, OUTPUT, OUTSIDE, SIGNALS, Exchange, Law
from cmac_service.control.limiter import FADE_S, Limiter
from cmac_service.control.modes import WAY_OUT, Event, Modes
from cmac_service.control.records import new_table
from cmac_service.control.servo import ServoLaw
from cmac_service.control.torque import TorqueLaw
from cmac_service.control.tracking import Meter, tracking_status
from cmac_service.kernels.jit import Matrix, Vector
from cmac_service.network.base import BaseNetwork
from cmac_service.network.checks import as_floats, as_rows, refuse_values
from cmac_service.spec import Spec
from cmac_service.spec.control import ControlSettings, lacking_for_step

MOST_TICKS = 2**53  # Of a lead or a gap.
LONGEST_GAP_S = 0.03  # Samples bridge missing ticks for so long.
_CLAMPED, _REPLY_FLAGS = int(Flag.CLAMPED), 0xFF

Given = ArrayLike | None


class Tick(NamedTuple):
    output: Vector
    flags: int  # Bits of `cmac_client.wire.Flag`.
    outside_torque: Vector  # What acts on each joint, and the model cannot explain.


class Controller:
    """For one thread at a time. It only reads the network: its owner has `take_samples` learned."""

    def __init__(self, spec: Spec, network: BaseNetwork) -> None:
        self.modes = Modes()
        self._spec, self._network = spec, network
        self._inputs = [column.name for column in spec.inputs]
        self._outputs = [column.name for column in spec.outputs]
        inputs, joints = len(self._inputs), len(self._outputs)
        ends = np.cumsum([0, inputs, *[joints] * len(SIGNALS), 1, 1]).tolist()
        self.fields = dict(
            zip(("desired", *SIGNALS, "flags", "tick"), map(slice, ends, ends[1:]), strict=True)
        )
        self._recent = np.zeros(ends[-1])
        signals, rows = self._recent[inputs:-2].reshape(-1, joints), np.zeros((4, network.row_width))
        limiters, sample = new_table(Limiter, joints), np.zeros(network.sample_width)
        self._exchange = Exchange(rows, signals, signals.copy(), sample, limiters, new_table(Meter, joints))
        self._states, self._given = np.zeros((2, inputs)), np.zeros((OUTPUT, joints))
        self._state_rows, self._given_rows = list(self._states), list(self._given)
        self._output, self._outside = signals[OUTPUT], signals[OUTSIDE]
        predicted = np.zeros((AHEAD + 1, joints))
        self._asked = {
            (first, last): (rows[first : last + 1], predicted[first : last + 1])
            for first in (BEFORE, DESIRED)
            for last in (DESIRED, AHEAD)
        }
        self._samples: list[Vector] = []
        self._ticks = self._trips = self._contacts = self._clock = self._flags = self._request = (
            self._version
        ) = 0
        self._number: int | None = None  # Of the last tick, if it belongs to this run.
        self._payload: float | None = None
        self._lacking = lacking_for_step(spec.control, spec.outputs)
        self._law: Law | None = None
        if spec.control and not self._lacking:
            rate_hz = spec.control.rate_hz
            limiters["limit"] = [output.limit for output in spec.outputs]
            limiters["max_step"] = np.array([output.rate_limit for output in spec.outputs]) / rate_hz
            limiters["fade_step"] = limiters["limit"] / (FADE_S * rate_hz)
            self._tick_s, self._pause = 1 / rate_hz, pause_ticks(rate_hz)
            self._longest_gap = max(1, round(LONGEST_GAP_S * rate_hz))
            buffers = self._states, self._given, rows, signals, self._exchange.before
            self._buffers = (
                find_places(spec, spec.control),
                *buffers,
                network.memory_lengths,
                np.zeros(joints),
            )
            self._law = law = _build_law(spec, spec.control, network, self._exchange)
            self._needed = sum(1 << SIGNALS.index(name) for name in law.needs)
            self._ruled = self._needed + sum(1 << SIGNALS.index(name) for name in law.refuses)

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
        if (law := self._law) is None:
            raise Unsupported(
                f"step needs what this model's spec lacks: {'; '.join(self._lacking)}. "
                "In the arm form, give every joint its kp and kd"
            )
        request = self._stage(law, desired, signals, ahead)
        if type(elapsed) is not int or elapsed != 1 or lead:
            elapsed, lead = _count(elapsed, "elapsed", 1), _count(lead, "lead", 0)
        if payload is not None and not (isinstance(payload, float) and payload == self._payload):
            payload = float(self._network.check_payload(payload)[0])
        last = self._number
        gap = elapsed if number is None or last is None else number - last
        is_new_run = last is None or abs(gap) > self._pause
        if payload is None and not is_new_run:
            payload = self._payload
        # A tick whose number repeats is limited and supervised like any other, but is not learned again.
        is_learnable, gap = 0 < gap <= self._longest_gap, 0 if is_new_run else max(gap, 1)
        if not take_in(
            *self._buffers, payload or 0.0, self._tick_s, CHECK_ONLY if check_only else gap, lead, request
        ):
            self._refuse(request)
        if check_only:
            return 0
        if is_new_run:
            self.restart()
        self._number = (
            (last or 0) + gap
            if number is None
            else number
            if last is None or is_new_run
            else max(number, last)
        )
        self._payload, state = payload, self.modes.state
        if state.learns and learn:
            request |= bits.ADAPT | bits.LEARN * is_learnable
        request |= bits.OUTPUT_ON * state.output_on

        law.prepare(gap, lead)
        furthest = AHEAD if lead or ahead is not None else DESIRED
        rows, predicted = self._asked[DESIRED, furthest]
        clamped, version = self._network.read(rows, predicted)
        if (
            version != self._version
        ):  # New weights are asked about the last tick too, to tell learning from motion.
            rows, predicted = self._asked[BEFORE, furthest]
            self._version, request = self._network.read(rows, predicted)[1], request | bits.RELEARNED
        result = law.advance(predicted, gap, lead, request)

        if result & bits.SAMPLE:
            self._samples.append(self._exchange.sample.copy())
        if result & bits.TRIP:
            self.modes, self._trips = self.modes.after("trip", f"{law.fault()}. {WAY_OUT}"), self._trips + 1
        if clamped and (furthest == DESIRED or self._network.predict(self._states[0])[1]):
            result |= _CLAMPED
        self._contacts += result & ~self._flags & bits.CONTACT > 0
        self._ticks, self._clock, self._request = (
            self._ticks + 1,
            self._clock + (gap or self._pause + 1),
            request,
        )
        self._flags = result & _REPLY_FLAGS | self.modes.state.flags
        return self._flags

    def output(self) -> Vector:
        """A copy of the last tick's output."""
        return self._output.copy()

    def outside_torque(self) -> Vector:
        """A copy of the last tick's outside torque."""
        return self._outside.copy()

    def recent(self) -> Vector:
        """The last tick, laid out as `fields`. The next tick overwrites it."""
        self._recent[: len(self._inputs)] = self._exchange.rows[DESIRED, : len(self._inputs)]
        self._recent[-2], self._recent[-1] = self._flags, self._clock
        return self._recent

    def take_samples(self) -> Matrix | None:
        """Rows for the network's `learn`, made since the last call."""
        if not self._samples:
            return None
        samples, self._samples = self._samples, []
        return samples[0][None] if len(samples) == 1 else np.array(samples)

    def restart(self) -> None:
        """Begin a new run: count ticks anew, and start the output from zero."""
        self._number, self._payload, self._flags = None, None, 0
        self._exchange.limiters["output"] = self._exchange.signals[OUTPUT:] = self._exchange.before[
            OUTPUT:
        ] = 0
        if self._law:
            self._law.restart()

    def switch(self, event: Event) -> None:
        """Follow a user's call to another mode."""
        was_on, self.modes = self.modes.state.output_on, self.modes.after(event)
        if self._law and self.modes.state.output_on and not was_on:
            self._law.rearm()

    def take_over(self, running: "Controller") -> None:
        """Go on from the output, the modes and the counts of another controller, with this adapted state."""
        self.restart()
        for own, theirs in zip(self._exchange, running._exchange, strict=True):
            own[:] = theirs
        for name in (
            "modes",
            "_ticks",
            "_trips",
            "_contacts",
            "_clock",
            "_flags",
            "_request",
            "_number",
            "_payload",
        ):
            setattr(self, name, getattr(running, name))
        self._version = -1  # The last prediction was the other's.

    def status(self) -> dict[str, Any]:
        """The loop's keys of a model's status. Any thread may call it."""
        modes, control, load_kg = self.modes, self._spec.control, self._network.load_kg
        has_geometry = self._spec.arm is not None and self._spec.arm.has_geometry
        return {
            "mode": modes.state.mode,
            "output_on": modes.state.output_on,
            "reason": modes.reason,
            "command": control.command if control else "torque",
            "ticks": self._ticks,
            "trips": self._trips,
            "contact": bool(self._flags & bits.CONTACT),
            "contacts": self._contacts,
            "outside_torque": self._outside.tolist(),
            **tracking_status(self._exchange.meters),
            "tracking_estimated": not self._request & bits.HAS_POSITION,
            "payload_kg": (self._payload or 0.0) + load_kg if has_geometry else None,
            "not_learning": self._why_not_learning(),
            "load_changes": 0,
            "blocked": [],
            "slowdown": 1.0,
        } | (self._law.status() if self._law else {})

    def state(self) -> dict[str, NDArray[Any]]:
        """Copies of the adapted state."""
        return self._law.state() if self._law else {}

    def load(self, arrays: Mapping[str, NDArray[Any]]) -> None:
        """Take over a `state`."""
        if self._law:
            self._law.load(arrays)

    def _stage(self, law: Law, desired: ArrayLike, signals: tuple[Given, ...], ahead: Given) -> int:
        """Copy the arguments to where the kernel checks them, and return the bits of those that came."""
        request = 0
        _fill(self._state_rows[0], desired, "desired", self._inputs)
        for row, values in enumerate(signals):
            if values is not None:
                _fill(self._given_rows[row], values, SIGNALS[row], self._outputs)
                request |= 1 << row
        if request & self._ruled != self._needed:
            refused = f", and takes no {' or '.join(law.refuses)}" if law.refuses else ""
            raise BadInput(f"every step of this model needs {' and '.join(law.needs)}{refused}")
        if ahead is not None:
            _fill(self._state_rows[1], ahead, "ahead", self._inputs)
            request |= bits.HAS_AHEAD
        return request

    def _refuse(self, request: int) -> NoReturn:
        """Name the value that the kernel would not take."""
        given = [
            (self._given[row, None], SIGNALS[row], self._outputs)
            for row in range(OUTPUT)
            if request >> row & 1
        ]
        refuse_values(
            (self._states[:1], "desired", self._inputs), *given, (self._states[1:], "ahead", self._inputs)
        )

    def _why_not_learning(self) -> str | None:
        if self._number is None or not self.modes.state.learns:
            return None
        if not self._request & bits.ADAPT:
            return "the caller sends learn=False"
        if not self._request & bits.LEARN:
            return "ticks repeat, or too many are missing"
        return "in contact" if self._flags & bits.CONTACT else None


def _build_law(spec: Spec, control: ControlSettings, network: BaseNetwork, exchange: Exchange) -> Law:
    if spec.arm and control.command == "position":
        return ServoLaw(spec.arm, control, network, exchange)
    return TorqueLaw(spec, control, network, exchange)


def _count(ticks: Any, what: str, least: int) -> int:
    if isinstance(ticks, bool) or not hasattr(ticks, "__index__") or not least <= ticks <= MOST_TICKS:
        raise BadInput(f"{what} must be a whole number of ticks from {least} to 2^53, got {ticks!r:.40}")
    return index(ticks)


def _fill(row: Vector, given: ArrayLike, what: str, names: list[str]) -> None:
    values = as_floats(given, what)
    if values.shape != row.shape and len(as_rows(values, what, names)) != 1:
        raise WrongShape(f"step takes one row of {what}, got {len(values)}")
    row[:] = values
