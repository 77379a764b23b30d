"""The law for position commands: the offset is the network's prediction at the desired motion.

Only a small, bounded integral feeds the error back. A frozen model has none, and holds its authority.
"""

import math
from collections.abc import Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray

from cmac_client.errors import BadFile
from cmac_service.arm.history import advance_derivatives
from cmac_service.control import law
from cmac_service.control.gate import unexplained
from cmac_service.control.intake import LONGEST_LEAD_S
from cmac_service.control.law import AHEAD, BEFORE, DESIRED, Exchange, Fault
from cmac_service.control.limiter import approach, fading
from cmac_service.control.position.offset import (
    FIRST_LAG_S,
    MARGIN,
    LagProbe,
    Trim,
    Trims,
    drain,
    feel,
    integrate,
    is_untouched,
    judge,
)
from cmac_service.control.position.samples import SAMPLE_HZ, ServoSampler, slowest_of
from cmac_service.control.position.supervisor import FAULTS, Watch, supervise
from cmac_service.control.position.weighing import LEAST_NOISE, Servos
from cmac_service.control.position.window import Window, amend_command, nearest
from cmac_service.control.records import new_table
from cmac_service.control.tracking import note_error
from cmac_service.kernels.jit import Matrix, Vector, kernel
from cmac_service.kernels.stored import stored_array
from cmac_service.network.base import BaseNetwork
from cmac_service.network.samples import sample_width
from cmac_service.spec.arm import Arm
from cmac_service.spec.control import ControlSettings

RAMP_S = 2.5  # Of samples, over which a new model's offset comes in: one move cannot tell lag from sag.
INSIDE = 1e-12  # Of a range's ends, so that rounding cannot take the command past them.
_VARIANCE, _AUTHORITY = "control.servo_variance", "control.servo_authority"
_STORED_MARGIN = 1.25  # A stored authority is this times its first row, over its second.


class ServoLaw:
    """A `Law` whose output is added to the desired position."""

    needs: tuple[str, ...] = ("position",)
    refuses: tuple[str, ...] = ("feedback", "velocity")

    def __init__(self, arm: Arm, control: ControlSettings, network: BaseNetwork, exchange: Exchange) -> None:
        self._names, self._network, self._exchange = [joint.name for joint in arm.joints], network, exchange
        self.asked, self.sample = exchange.rows, np.zeros(sample_width(network.row_width, len(arm.joints)))
        self._sampler = ServoSampler(arm, network, control.rate_hz, self.sample, arm.contact == "yield")
        self._servos, self._watches = self._sampler.servos, new_table(Watch, len(arm.joints))
        self._trims, self._probe = new_table(Trim, len(arm.joints)), LagProbe(arm, network)
        self._trims["lag_s"], self._trims["usual"] = FIRST_LAG_S, MARGIN
        self._tick_s, self._ramp = 1 / control.rate_hz, RAMP_S * min(SAMPLE_HZ, control.rate_hz)
        ends = np.array([joint.position for joint in arm.joints]).T
        ends += INSIDE * np.abs(ends).max(axis=0) * [[1], [-1]]
        self._ends = np.where([joint.periodic for joint in arm.joints], [[-np.inf], [np.inf]], ends).copy()
        self._desired, self._measured = exchange.rows[DESIRED], exchange.signals[law.POSITION]
        self._used, self._output = exchange.signals[law.USED], exchange.signals[law.OUTPUT]
        self._share = 0.0
        self._barred = 0  # Ticks until the window holds none that must not be learned.
        self.restart()

    def prepare(self, gap: int, lead: int, request: int) -> None:
        lead_s = min(lead * self._tick_s, LONGEST_LEAD_S)
        _differentiate(self._servos, self._exchange.rows, gap * self._tick_s, lead_s)

    def advance(self, predicted: Matrix, gap: int, lead: int, request: int) -> int:
        sampler, window = self._sampler, self._sampler.window
        parts = self._exchange, window, self._servos, self._trims, self._ends
        result = _answer(*parts, predicted, self._share, self._tick_s, gap, lead, request)
        self._barred = max(self._barred - gap, 0) if request & law.LEARN or not gap else window.taps.shape[1]
        offset = self._used if request & law.HAS_USED else self._output
        if dt := sampler.add(self._desired, offset, self._measured, self._desired[-1], gap):
            if supervise(self._watches, self._servos, window, dt) and request & law.OUTPUT_ON:
                result |= law.TRIP
            elif sampler.weigh(dt, learns=not self._barred):
                result |= law.SAMPLE
                self._probe.update(self._trims["lag_s"], sampler.row, self._servos["moving"], dt)
            self._share = min(self._network.samples / self._ramp, 1.0)
            self._exchange.signals[law.OUTSIDE] = self._servos["outside"]
            self._contact = (law.CONTACT | law.NOT_LEARNED) * bool(self._servos["contact"].any())
        return result | self._contact | (0 if request & law.LEARN else law.NOT_LEARNED)

    def fault(self) -> Fault:
        joint = int(np.flatnonzero(self._watches["fault"])[0])
        return Fault(FAULTS[self._watches["fault"][joint]].message.format(joint=repr(self._names[joint])))

    def restart(self) -> None:
        self._sampler.restart()
        self._share, self._contact, self._barred = min(self._network.samples / self._ramp, 1.0), 0, 0
        self._trims["integral"], self._trims["lately"], self._trims["is_void"] = 0, 0, True
        self.rearm()

    def rearm(self) -> None:
        self._watches[:], self._watches["reading"] = 0, np.nan

    def take_over(self, running: "ServoLaw") -> None:
        """All that it has seen is judged by the weights."""

    @property
    def is_changed(self) -> bool:
        return self._sampler.is_changed

    @is_changed.setter
    def is_changed(self, is_changed: bool) -> None:
        self._sampler.is_changed = is_changed

    def state(self) -> dict[str, NDArray[Any]]:
        means = np.array([self._trims["usual"], np.full(len(self._trims), _STORED_MARGIN)])
        return {_VARIANCE: self._servos["variance"].copy(), _AUTHORITY: means}

    def load(self, arrays: Mapping[str, NDArray[Any]]) -> None:
        variance = stored_array(arrays, _VARIANCE, np.float64, (len(self._names),))
        agreement, power = stored_array(arrays, _AUTHORITY, np.float64, (2, len(self._names)))
        if (variance <= 0).any() or (power < 0).any():
            raise BadFile(f"a mean square in the stored {_VARIANCE!r} or {_AUTHORITY!r} is too low to be one")
        usual = agreement.clip(0, 2 * power) * (_STORED_MARGIN / power.clip(LEAST_NOISE**2))
        self._servos["variance"] = variance
        self._trims["usual"] = np.where(power > LEAST_NOISE**2, usual.clip(0, MARGIN), MARGIN)
        self.restart()

    def status(self) -> dict[str, Any]:
        blocked = np.flatnonzero(self._servos["contact"] & self._servos["stuck"])
        lasting = unexplained(self._sampler.gating, None)  # The gate is not told of each change of sign.
        return {
            "load_changes": self._sampler.load_changes,
            "unexplained": lasting and lasting | {"torque": self._servos["outside"].tolist()},
            "blocked": [self._names[j] for j in blocked],
        }


@kernel
def _differentiate(servos: Servos, rows: Matrix, dt: float, lead_s: float) -> None:
    """Give the desired state, and the one `lead_s` ahead, their jerk and recent speed."""
    for j in range(len(servos)):
        if dt:
            advance_derivatives(rows[BEFORE], rows[DESIRED], len(servos), j, servos[j].scale, dt)
        if lead_s:
            advance_derivatives(rows[DESIRED], rows[AHEAD], len(servos), j, servos[j].scale, lead_s)


@kernel
def _answer(
    exchange: Exchange,
    window: Window,
    servos: Servos,
    trims: Trims,
    ends: Matrix,
    predicted: Matrix,
    share: float,
    tick_s: float,
    gap: int,
    lead: int,
    request: int,
) -> int:
    """Fill the signals. The range wins over the rate limit, but never moves a command that has no offset."""
    now, is_limited, dt = exchange.signals, False, max(gap, 1) * tick_s
    desired: Vector = exchange.rows[AHEAD if lead or request & law.HAS_AHEAD else DESIRED]
    in_contact = False  # What acts on one joint moves the others too.
    for servo in servos:
        in_contact |= servo.contact
    for j in range(len(window.turns)):
        limiter, servo, trim, goal = exchange.limiters[j], servos[j], trims[j], exchange.rows[DESIRED, j]
        now[law.PREDICTED, j] = predicted[1 if request & law.RELEARNED else 0, j]
        now[law.ERROR, j] = error = goal - nearest(now[law.POSITION, j], goal, window.turns[j])
        if not window.ticks[0]:
            trim.felt_prediction[:], trim.felt_offset[:] = now[law.PREDICTED, j], limiter.output
        is_free, speed = is_untouched(servo), exchange.rows[DESIRED, len(servos) + j]
        moves = abs(speed) > slowest_of(servo) or servo.settling_s > 0
        trim.is_void |= not request & law.ADAPT
        authority = trim.usual
        if request & law.ADAPT:
            authority = judge(trim, error, is_free and not in_contact, moves, dt)
        trusted = min(share, authority)
        if request & law.LEARN and is_free and moves and request & law.OUTPUT_ON and not servo.lasts:
            integrate(trim, servo, trusted * error, (lead + 1) * tick_s, dt)
        elif servo.gives or not is_free or not (request & law.ADAPT and request & law.OUTPUT_ON):
            drain(trim, dt)
        wanted = trusted * predicted[-1, j] + trim.integral
        if request & law.OUTPUT_ON:
            approach(limiter, wanted, math.inf, 0.0)
        else:
            approach(limiter, fading(limiter, tick_s), math.inf, 0.0)
        low, high = min(ends[0, j] - desired[j], 0.0), max(ends[1, j] - desired[j], 0.0)
        now[law.OUTPUT, j] = limiter.output = min(max(limiter.output, low), high)
        is_limited |= request & law.OUTPUT_ON > 0 and limiter.output != wanted
        feel(trim.felt_prediction, now[law.PREDICTED, j], trim.lag_s, dt)
        feel(trim.felt_offset, now[law.USED if request & law.HAS_USED else law.OUTPUT, j], trim.lag_s, dt)
        note_error(exchange.meters[j], error, error, limiter.output, 0.0, request & law.OUTPUT_ON > 0, dt)
        if request & law.HAS_APPLIED and gap == 1:
            amend_command(window, j, now[law.APPLIED, j])
    return law.LIMITED * is_limited
