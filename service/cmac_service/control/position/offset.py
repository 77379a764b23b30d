"""How much of the prediction p to trust, and a small integral for what it leaves:

    offset = authority · p + integral
    authority = clip(MARGIN · (b − its standard error), 0, 1),   b = mean(y·Gp) / mean(Gp²)
    y = desired − position + G offset
    d integral / dt = authority · GAIN · calm² / lag · (desired − position) − LEAK · integral
    |integral| ≤ REACH · the errors' scatter

G delays and smooths by the servo's lag, so y is the error that the servo would have made alone. b is the
share of p that would have given the least error, and any share up to 2b does no harm. It is known whether or
not p was used, so each run begins without evidence, and p acts only once it has been shown to help. It is
not used where the network cannot express the servo, where a lead comes too late, or where chance rules.

In contact y is not the servo's doing. The authority then keeps at least what it had just before, and
afterwards that gives way to new evidence.

`calm` is the share of the tracking error's power that a low-pass lets through. An integral can only add to an
error that is faster than the servo, so it steps back when a joint rings, or its encoder's steps dominate.
"""

import math
from typing import Annotated, TypeAlias

import numpy as np
from numpy.typing import NDArray

from cmac_service.control.limiter import FADE_S
from cmac_service.control.position.samples import radians
from cmac_service.control.position.weighing import CORRELATED_S, Servo, scatter
from cmac_service.control.records import Table, smoothed, table_of, within
from cmac_service.kernels.jit import Vector, inlined
from cmac_service.network.base import BaseNetwork
from cmac_service.spec.arm import Arm

AUTHORITY_S = 1.0  # The memory of the means. It is about one move.
OUTWEIGHS = 2.0  # A large move counts at most so many times the present power, so that a small one is heard.
MARGIN = 1.75  # Below 2, and enough that the standard error takes nothing from a good model.
STAGES = 4  # G is so many low-passes: a servo lies between a single one and a pure delay.
GAIN = 0.7  # A pure delay turns unstable at 1.57.
FASTEST_S = (
    0.04  # The low-pass takes the lag, and at least this: arms ring from about 4 Hz, whatever their lag.
)
CALM_S = 0.3  # The memory of both powers: a period of such ringing.
LEAK_PER_S = 2.0  # What lasts longer is the network's to learn.
REACH = 6.0  # In scatters: at most as far as an error may go before it is contact.
FIRST_LAG_S = 0.1  # A slow servo's, so that the gain starts low.
LAG_MEMORY_S = 1.0  # Of motion.
PROBE = 0.3  # rad/s and rad/s²: the step over which the prediction's slopes are taken.


class Trim:
    """Positions are in the user's unit. Authorities are kept before they are clipped at 1."""

    heard_s: float  # For how much time the next three stand.
    agreement: float  # mean(y·Gp)
    power: float  # mean(Gp²)
    alone: float  # mean(y²)
    present: float  # mean(Gp²) over CALM_S.
    is_void: bool  # These means are from another run, or from a contact.
    lately: float  # The authority before a contact, in this run.
    usual: float  # The authority in the last motion, which a frozen model keeps. This is adapted state.
    felt_offset: Annotated[Vector, (np.float64, STAGES)]  # The last stage is G offset,
    felt_prediction: Annotated[Vector, (np.float64, STAGES)]  # and Gp.
    lag_s: float
    slow_error: float
    slow_power: float
    error_power: float
    integral: float


Trims: TypeAlias = Annotated[Table[Trim], table_of(Trim)]


@inlined
def is_untouched(servo: Servo) -> bool:
    """Whether a joint's error is its servo's doing."""
    return not (servo.touched_s > 0 or servo.contact or servo.astray or servo.suspect)


@inlined
def judge(trim: Trim, error: float, is_free: bool, moves: bool, dt: float) -> float:
    """Take in the tracking error, `dt` seconds after the last, and return the authority."""
    if is_free and trim.is_void:
        trim.heard_s = trim.agreement = trim.power = trim.alone = trim.present = 0.0
    earned = _earned(trim, error + trim.felt_offset[STAGES - 1], trim.felt_prediction[STAGES - 1], dt)
    if is_free:
        trim.lately = smoothed(trim.lately, earned, dt, AUTHORITY_S)
        trim.usual = smoothed(trim.usual, earned, dt * moves, CALM_S)
    trim.is_void = not is_free
    return max(earned, trim.lately * (1 - is_free * trim.heard_s / AUTHORITY_S))


@inlined
def _earned(trim: Trim, alone: float, predicted: float, dt: float) -> float:
    trim.present = smoothed(trim.present, predicted**2, dt, CALM_S)
    most = OUTWEIGHS * trim.present
    kept = most / trim.power if most < trim.power else 1.0
    trim.heard_s = smoothed(trim.heard_s, AUTHORITY_S, dt, AUTHORITY_S)
    trim.agreement = smoothed(kept * trim.agreement, predicted * alone, dt, AUTHORITY_S)
    trim.power = smoothed(kept * trim.power, predicted**2, dt, AUTHORITY_S)
    trim.alone = smoothed(kept * trim.alone, alone**2, dt, AUTHORITY_S)
    spread = max(trim.alone * trim.power - trim.agreement**2, 0.0)
    sure = trim.agreement - math.sqrt(spread * CORRELATED_S / trim.heard_s)
    return MARGIN * min(sure / trim.power, 1.0) if sure > 0 else 0.0


@inlined
def feel(stages: Vector, value: float, lag_s: float, dt: float) -> None:
    """Pass a tick's value through G. One tick of the lag has passed by the time that it is read."""
    for k in range(STAGES):
        value = stages[k] = smoothed(stages[k], value, dt, max(lag_s - dt, 0.0) / STAGES)


@inlined
def integrate(trim: Trim, servo: Servo, error: float, late_s: float, dt: float) -> None:
    """Take in the tracking error. The offset reaches the servo `late_s` seconds after the reading."""
    lag_s = trim.lag_s + late_s
    trim.slow_error = smoothed(trim.slow_error, error, dt, max(lag_s, FASTEST_S))
    trim.slow_power = smoothed(trim.slow_power, trim.slow_error**2, dt, CALM_S)
    trim.error_power = smoothed(trim.error_power, error**2, dt, CALM_S)
    calm = trim.slow_power / trim.error_power if trim.slow_power < trim.error_power else 1.0
    change = GAIN * calm**2 / lag_s * error - LEAK_PER_S * trim.integral
    trim.integral = within(trim.integral + change * dt, REACH * scatter(servo))


@inlined
def drain(trim: Trim, dt: float) -> None:
    """Let the integral go."""
    trim.integral = smoothed(trim.integral, 0.0, dt, FADE_S)


class LagProbe:
    """Reads each servo's lag from the network, one joint at a time.

    With slopes w₁ by the speed and w₂ by the acceleration, it is the larger of w₁ and √(2·w₂). For a delay
    both are the delay. The second holds the gain below a resonance, which velocity feedforward hides from w₁.
    """

    def __init__(self, arm: Arm, network: BaseNetwork) -> None:
        limits = [(joint.velocity, joint.acceleration) for joint in arm.joints]
        self._steps = np.minimum(PROBE * radians(arm)[:, None], limits).tolist()
        self._rows, self._predicted = np.zeros((3, network.row_width)), np.zeros((3, len(arm.joints)))
        self._read, self._joint = network.read, 0

    def update(self, lags_s: Vector, row: Vector, moving: NDArray[np.bool_], dt: float) -> None:
        """Refresh the next joint's lag at a full `row`, if it moves, `dt` seconds after the last call."""
        count = len(lags_s)
        j = self._joint = (self._joint + 1) % count
        if not moving[j]:
            return
        self._rows[:] = row
        for order, step in enumerate(self._steps[j], 1):  # Towards zero, which stays within the ranges.
            self._rows[order, order * count + j] -= math.copysign(step, row[order * count + j])
        self._read(self._rows, self._predicted)
        here, *there = self._predicted[:, j].tolist()
        first, second = (abs(value - here) / step for value, step in zip(there, self._steps[j], strict=True))
        lags_s[j] += (max(first, math.sqrt(2 * second)) - lags_s[j]) * min(count * dt / LAG_MEMORY_S, 1.0)
