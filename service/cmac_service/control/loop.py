"""One control loop: each tick gets a feedforward, and leaves lessons for the network."""

from collections.abc import Mapping
from typing import Any, Literal, NamedTuple, NoReturn, TypeAlias, cast

import numpy as np
from numpy.typing import ArrayLike, NDArray

from cmac_client.errors import BadFile, BadInput, Unsupported, WrongShape
from cmac_client.wire import Flag
from cmac_service.control import tick as bits
from cmac_service.control.guard import NO_FAULT, REASONS
from cmac_service.control.habits import adopt_habits, habits_of, new_records
from cmac_service.control.lookahead import AHEAD, BEFORE, DESIRED, extrapolate
from cmac_service.control.records import ARM, JOINT
from cmac_service.control.tick import advance
from cmac_service.control.window import new_window
from cmac_service.kernels.jit import Matrix, Vector
from cmac_service.network.base import BaseNetwork
from cmac_service.network.checks import as_floats, as_rows, refuse_values
from cmac_service.spec import Spec
from cmac_service.spec.control import lacking_for_step

Mode: TypeAlias = Literal["learning", "frozen", "shadow", "tripped"]

LONGEST_GAP_S = 0.03  # Missing ticks are bridged for so long. After more, the window starts again.
MOST_LEAD = 2**31
_CLAMPED = int(Flag.CLAMPED)

_MODES: dict[Mode, tuple[int, int]] = {  # What the kernel is asked for, and the reply's flag.
    "learning": (bits.LEARN | bits.SPEAK, 0),
    "frozen": (bits.SPEAK, int(Flag.FROZEN)),
    "shadow": (bits.LEARN, int(Flag.SHADOW)),
    "tripped": (0, int(Flag.TRIPPED)),
}
# A reason says why the output is off. A frozen loop that has one was frozen in shadow mode.
_FROZEN_SHADOW = (0, int(Flag.FROZEN | Flag.SHADOW))
_FROZEN_SHADOW_REASON = "it was in shadow mode, so the feedforward stays off until it is resumed"


class Tick(NamedTuple):
    output: Vector
    flags: int  # Bits of `cmac_client.wire.Flag`.
    outside_torque: Vector  # For each joint, the torque on it that the model cannot explain.


class Loop:
    """For one thread at a time. It only reads the network: its owner passes `take_lessons` on to `absorb`."""

    def __init__(self, spec: Spec, network: BaseNetwork) -> None:
        self.spec, self.network = spec, network
        self.mode: Mode = "learning"
        self.reason: str | None = None
        self._lacking = lacking_for_step(spec.control, spec.outputs)
        self._inputs = [column.name for column in spec.inputs]
        self._outputs = [column.name for column in spec.outputs]
        inputs, outputs = len(self._inputs), len(self._outputs)
        self._arm, self._joints = np.zeros(1, ARM), np.zeros(outputs, JOINT)
        self._states, self._measured = np.zeros((4, inputs)), np.zeros((4, outputs))
        _, self._desired, self._ahead, _ = self._states
        self._feedback, self._velocity, self._applied, self._used = self._measured
        self._asked = [
            [self._states[first : last + 1] for last in (DESIRED, AHEAD)] for first in (DESIRED, BEFORE)
        ]
        self._lesson = np.zeros(inputs + outputs + 3)
        self._lessons: list[Vector] = []
        self._ticks = self._trips = self._version = 0
        self._number: int | None = None
        self._joined = False  # Whether the records hold a tick that the next one can follow on.
        self._control = None if self._lacking else spec.control
        if self._control:
            self._arm, self._joints = new_records(spec, self._control)
            self._window = new_window(inputs, outputs, self._control.rate_hz)
            self._longest_gap = max(1, round(LONGEST_GAP_S * self._control.rate_hz))

    def tick(
        self,
        desired: ArrayLike,
        feedback: ArrayLike | None,
        velocity: ArrayLike | None,
        *,
        number: int | None = None,
        applied: ArrayLike | None = None,
        used: ArrayLike | None = None,
        ahead: ArrayLike | None = None,
        lead: int = 0,
        learn: bool = True,
        elapsed: int = 1,
    ) -> Tick:
        """The feedforward for tick `number + lead`, within the outputs' limits. A refusal leaves no trace.

        `number` may skip; one that is not above the last is answered but not learned. `applied` is the total
        torque that really acted on the tick before, and `used` the feedforward that acts on this one if it is
        not the value returned. `ahead` is the desired state `lead` ticks on; without it, it is extrapolated.
        """
        if self._control is None:
            raise Unsupported(
                f"step needs what this model's spec lacks: {'; '.join(self._lacking)}. "
                "In the arm form, give every joint its kp and kd"
            )
        if not 0 <= lead < MOST_LEAD:
            raise BadInput(f"lead must be a number of ticks from 0 to {MOST_LEAD - 1}, got {lead}")
        if feedback is None or velocity is None:
            raise BadInput("a torque command needs `feedback` and `velocity` at every step")
        gap = elapsed if number is None or self._number is None else number - self._number
        bridged = gap if self._joined and 0 < gap <= self._longest_gap else 0
        request = self._conduct()[0] & (~0 if learn and gap > 0 else ~bits.LEARN)
        _fill(self._desired, desired, "desired", self._inputs)
        _fill(self._feedback, feedback, "feedback", self._outputs)
        _fill(self._velocity, velocity, "velocity", self._outputs)
        if applied is not None:
            _fill(self._applied, applied, "applied", self._outputs)
            request |= bits.HAS_APPLIED
        if used is not None:
            _fill(self._used, used, "used", self._outputs)
            request |= bits.HAS_USED
        if ahead is not None:
            _fill(self._ahead, ahead, "ahead", self._inputs)
        elif lead:
            extrapolate(self._arm, self._joints, self._states, lead, bridged)
        # New weights are also asked about the last tick, to tell learning from motion.
        version = (
            self.network.read(np.empty((0, self.network.row_width)), np.empty((0, len(self.spec.outputs))))[1]
            + self.network.samples
        )
        relearned = version != self._version
        request |= bits.RELEARNED * relearned
        try:
            predicted, clamped = self.network.predict(self._asked[relearned][ahead is not None or lead > 0])
        except BadInput:
            self._refuse(ahead is not None)
        output = np.empty(len(self._outputs))
        result = advance(
            self._arm, self._joints, self._states, self._measured, predicted,
            self._window, self._lesson, output, bridged, lead, request,
        )  # fmt: skip
        if result > 0xFF:
            self._act_on(result)
        if gap > 0:
            self._number = (self._number or 0) + gap if number is None else number
        self._joined, self._version = gap > 0, version
        self._ticks += 1
        if clamped and self.network.predict(self._desired)[1]:  # The other rows are not the caller's.
            result |= _CLAMPED
        return Tick(output, result & 0xFF | self._conduct()[1], -self._joints["residual"])

    def take_lessons(self) -> Matrix | None:
        """Rows for `Network.absorb`, made since the last call."""
        if not self._lessons:
            return None
        lessons, self._lessons = self._lessons, []
        return np.array(lessons)

    def begin(self) -> None:
        """Serve a new caller: count ticks anew, and start the output from zero."""
        self._number = None
        self._renew(self.state()[0])

    def disturb(self) -> None:
        """Take note that the weights were replaced or erased. The output moves on within its rate limit."""
        output, used = self._joints["output"], self._joints["used"]
        self._lessons.clear()
        self._renew(self.state()[0] if self.network.samples else None)
        self._arm["settled_s"], self._joints["output"], self._joints["used"] = 0, output, used

    def take_over(self, running: "Loop") -> None:
        """Go on from the output, the mode and the counts of a loop that runs."""
        self.mode, self.reason, self._number = running.mode, running.reason, running._number
        self._ticks, self._trips = running._ticks, running._trips
        for field in ("output", "used"):
            self._joints[field] = running._joints[field]
        for field in ("fault", "culprit", "fault_s", "load_changes"):
            self._arm[field] = running._arm[field]

    def freeze(self) -> None:
        """Stop learning. A loop that is silent stays so, and from now on waits for `resume`."""
        self._arm["fault"] = NO_FAULT
        if self.mode == "shadow":
            self.reason = _FROZEN_SHADOW_REASON
        if self.mode != "tripped":
            self.mode = "frozen"

    def resume(self) -> None:
        self._switch("learning")

    def shadow(self) -> None:
        self._switch("shadow")

    def status(self) -> dict[str, Any]:
        joints = self._joints
        return {
            "mode": self.mode,
            "reason": self.reason,
            "command": "torque",
            "contact": False,
            "contacts": 0,
            "outside_torque": (-joints["residual"]).tolist(),
            "tracking_error": (abs(joints["smooth_feedback"]) / np.maximum(joints["kp"], 1e-9)).tolist(),
            "tracking_error_off": None,
            "tracking_estimated": True,
            "payload_kg": None,
            "ticks": self._ticks,
            "trips": self._trips,
            "load_changes": int(self._arm["load_changes"][0]),
            "blocked": [self._outputs[j] for j in np.flatnonzero(joints["blocked_s"])],
            "slowdown": max(1.0, float(self._arm["slowdown"][0])),
        }

    def recent(self) -> tuple[Vector, Vector, Vector, Vector]:
        """The last tick's desired state, feedforward, feedback, and the torque that the model misses."""
        output, feedback, residual = (self._joints[field].copy() for field in ("output", "given", "residual"))
        return self._states[BEFORE].copy(), output, feedback, residual

    def state(self) -> tuple[dict[str, NDArray[Any]], dict[str, Any]]:
        """What outlives a caller. A loaded loop goes on as this one would after `begin`."""
        habits = habits_of(self._arm, self._joints) if self._control else {}
        return habits, {"mode": self.mode, "reason": self.reason}

    def load(self, arrays: Mapping[str, NDArray[Any]], meta: Mapping[str, Any]) -> None:
        mode, reason = meta.get("mode"), meta.get("reason")
        if mode not in list(_MODES) or not isinstance(reason, str | None):
            raise BadFile(
                f"the stored mode is {mode!r:.40}, for {reason!r:.40}; the modes are {', '.join(_MODES)}"
            )
        self._renew(arrays)
        self.mode, self.reason = cast(Mode, mode), reason

    def _conduct(self) -> tuple[int, int]:
        return _FROZEN_SHADOW if self.reason and self.mode == "frozen" else _MODES[self.mode]

    def _renew(self, habits: Mapping[str, NDArray[Any]] | None) -> None:
        """Start from new records, but for `habits` and a trip that may yet end by itself."""
        self._joined = False
        if self._control:
            arm, joints = new_records(self.spec, self._control)
            if habits is not None:
                adopt_habits(arm, joints, habits)
            for field in ("fault", "culprit", "fault_s", "load_changes"):
                arm[field] = self._arm[field]
            self._arm, self._joints = arm, joints

    def _switch(self, mode: Mode) -> None:
        self.mode, self.reason = mode, None
        self._arm["fault"] = NO_FAULT
        for field in ("mismatch_s", "constant_s", "drift", "swings", "feedback_square"):
            self._joints[field] = 0

    def _act_on(self, result: int) -> None:
        if result & bits.LESSON:
            self._lessons.append(self._lesson.copy())
        elif result & bits.TRIP:
            joint = self._outputs[self._arm["culprit"][0]]
            self.mode, self.reason = "tripped", REASONS[self._arm["fault"][0]].format(joint=repr(joint))
            self._trips += 1
        elif result & bits.ACQUITTAL:
            self.resume()
        else:
            self._refuse(False)

    def _refuse(self, has_ahead: bool) -> NoReturn:
        """Name the value that a kernel would not take."""
        measured = self._measured.copy()
        self._measured.fill(0)  # So that a later refusal cannot blame a row that its tick did not give.
        roles = zip(measured[:, None], ("feedback", "velocity", "applied", "used"), strict=True)
        refuse_values(
            (self._desired[None], "desired", self._inputs),
            *((row, role, self._outputs) for row, role in roles),
            (self._ahead[None], "ahead" if has_ahead else "the extrapolated desired state", self._inputs),
        )


def _fill(row: Vector, given: ArrayLike, what: str, names: list[str]) -> None:
    values = as_floats(given, what)
    if values.shape != row.shape and len(as_rows(values, what, names)) != 1:
        raise WrongShape(f"step takes one row of {what}, got {len(values)}")
    row[:] = values
