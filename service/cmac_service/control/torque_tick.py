"""One tick of the torque law, in the order that it happens."""

import math
from typing import Annotated, NamedTuple, TypeAlias

from cmac_service.control import law
from cmac_service.control.feedback import MISFIT, Fits, estimate_bias, note_rates, solve
from cmac_service.control.intake import Places, wrapped
from cmac_service.control.law import BEFORE, DESIRED, Exchange
from cmac_service.control.limiter import approach, fade
from cmac_service.control.observer import Observers, observe
from cmac_service.control.records import Table, smoothed, table_of, within
from cmac_service.control.samples import (
    MISTIMING_S,
    Residuals,
    Windows,
    extend,
    is_due,
    is_touched,
    judge,
    robust_weight,
    write_sample,
)
from cmac_service.control.settings import Joints
from cmac_service.control.signals import WILD, RatesTable, follow
from cmac_service.control.supervisor import (
    SIGN,
    EvidenceTable,
    LimitsTable,
    gather,
    is_proven,
    suspicions,
    whole_arm,
)
from cmac_service.control.tracking import note_error
from cmac_service.kernels.jit import Matrix, Vector, inlined, kernel

UNEXPLAINED = 1024  # A result's bit: this sample is rejected although the arm moves along its path.
STILL = 0.01  # Of the top speed.
IN_USE = 0.1  # A yielding observer stays within this share of the RMS torque, whatever the limit says.
IN_USE_S = 2.0
HEADROOM = 1.5  # Over the rate that the feedback alone would need.


class Loop:
    tick_s: float
    memory_s: float
    yields: bool
    in_contact: bool
    unexplained_s: float  # Of motion, lately.


class Use:
    torque: float  # Its mean square.
    jitter: float  # The mean size of the feedback's change in a tick.


Loops: TypeAlias = Annotated[Table[Loop], table_of(Loop)]
Uses: TypeAlias = Annotated[Table[Use], table_of(Use)]


class Parts(NamedTuple):
    loop: Loops
    joints: Joints
    places: Places
    rates: RatesTable
    fits: Fits
    residuals: Residuals
    window: Windows
    ring: Matrix
    observers: Observers
    uses: Uses
    limits: LimitsTable
    evidence: EvidenceTable
    proofs: Matrix


@kernel
def advance(
    parts: Parts, exchange: Exchange, variance: Vector, predicted: Matrix, gap: int, lead: int, request: int
) -> int:
    """`Law.advance`. `variance` is the network's at its last sample."""
    result, now = law.NOT_LEARNED, predicted[1 if request & law.RELEARNED else 0]
    for j in range(len(now)):
        exchange.signals[law.PREDICTED, j] = now[j]
    if gap:
        dt = gap * parts.loop[0].tick_s
        relearned = predicted[0] if request & law.RELEARNED else exchange.before[law.PREDICTED]
        result = _estimate(parts, exchange, variance, relearned, gap, lead, request)
        result |= _sample(parts, exchange, gap, request)
        if request & law.OUTPUT_ON and _supervise(parts, exchange, dt):
            result, request = result | law.TRIP, request & ~law.OUTPUT_ON
    return result | _answer(parts, exchange, predicted[-1], gap, request)


@inlined
def _used(signals: Matrix, j: int) -> float:
    return float(signals[law.OUTPUT if math.isnan(signals[law.USED, j]) else law.USED, j])


@inlined
def _estimate(
    parts: Parts, exchange: Exchange, variance: Vector, relearned: Vector, gap: int, lead: int, request: int
) -> int:
    """Work out what the time since the last tick needed, and what of that the model misses."""
    loop, window, now, before = parts.loop[0], parts.window[0], exchange.signals, exchange.before
    dt, misfit, z, is_contact = gap * loop.tick_s, 0.0, 0.0, False
    for j in range(len(parts.joints)):
        follow(parts.rates[j], parts.joints[j], parts.places[j], exchange, j, dt)
        note_rates(parts.fits[j], parts.rates[j], dt)
        misfit = max(misfit, solve(parts.fits[j], parts.joints[j])[2])
    for j in range(len(parts.joints)):
        joint, fit, observer, at = (
            parts.joints[j],
            parts.fits[j],
            parts.observers[j],
            parts.places[j].velocity,
        )
        desired, lagged, biased = exchange.rows[DESIRED, at], fit.lagging, fit.bias
        speeding = desired - exchange.rows[BEFORE, at]
        estimate_bias(fit, joint, misfit, request & law.HAS_POSITION > 0, desired, speeding, dt)
        slipping = speeding - (now[law.VELOCITY, j] - before[law.VELOCITY, j]) - (fit.lagging - lagged)
        applied = within(before[law.FEEDBACK, j] + _used(before, j), joint.limit)
        latest = within(now[law.FEEDBACK, j] - fit.bias + biased + _used(before, j), joint.limit) - applied
        if request & law.HAS_APPLIED and gap == 1:
            applied = within(now[law.APPLIED, j], joint.limit)
        needed = applied + observer.mass * within(slipping, WILD * joint.limit / joint.kd) / dt
        needed += latest * (gap - 1) / (2 * gap)  # The mean over ticks that never came.
        parts.ring[window.head, exchange.rows.shape[1] + j] = needed
        residual, moved = needed - relearned[j], now[law.PREDICTED, j] - relearned[j]
        z = max(z, judge(parts.residuals[j], joint, residual, moved, variance[j], dt))
        is_contact |= is_touched(parts.residuals[j], joint, loop.in_contact)
        now[law.OUTSIDE, j] = -parts.residuals[j].value

        use, clip = parts.uses[j], observer.clip
        use.torque = smoothed(use.torque, applied**2, dt, IN_USE_S)
        use.jitter = smoothed(use.jitter, abs(latest), dt, IN_USE_S)
        if loop.yields:
            clip = window.weight * min(clip, IN_USE * math.sqrt(use.torque))
        if not (request & law.LEARN and request & law.OUTPUT_ON):
            clip = max(0.0, abs(observer.disturbance) - exchange.limiters[j].fade_step)
        learned = relearned[j] - before[law.PREDICTED, j]
        observe(observer, residual + latest / gap, learned, clip, lead * loop.tick_s, dt)
    window.weight, loop.in_contact = robust_weight(z), is_contact
    return (law.CONTACT | law.NOT_LEARNED) * is_contact


@inlined
def _sample(parts: Parts, exchange: Exchange, gap: int, request: int) -> int:
    loop, window, dt = parts.loop[0], parts.window[0], gap * parts.loop[0].tick_s
    if not request & law.LEARN:
        window.filled, window.due_s = 0, 0.0
        return law.NOT_LEARNED
    speed = behind = 0.0
    for j in range(len(parts.joints)):
        speed += (parts.rates[j].path / parts.joints[j].top_speed) ** 2
        behind += ((parts.rates[j].path - parts.rates[j].velocity) / parts.joints[j].top_speed) ** 2
    window.idle_s = 0.0 if speed > STILL**2 else window.idle_s + dt
    window.due_s += dt
    is_unexplained = False
    if speed > STILL**2:
        is_unexplained = window.weight < 0.5 and behind < speed / 4
        if is_unexplained or window.weight >= 0.5:
            loop.unexplained_s = max(0.0, loop.unexplained_s + (dt if is_unexplained else -2 * dt))
    extend(window, parts.ring, exchange.rows[BEFORE], gap)
    if not is_due(window, parts.ring):
        return 0
    write_sample(window, parts.ring, parts.joints, parts.residuals, loop.memory_s, exchange.sample)
    return law.SAMPLE | UNEXPLAINED * (is_unexplained or (not loop.yields and window.weight < 0.5))


@inlined
def _supervise(parts: Parts, exchange: Exchange, dt: float) -> bool:
    joints, limits, is_tripped = parts.joints, parts.limits[0], False
    for j in range(len(joints)):
        feedback, bias = exchange.signals[law.FEEDBACK, j], parts.fits[j].bias
        gather(
            parts.evidence[j],
            joints[j],
            parts.rates[j],
            feedback - bias,
            _used(exchange.before, j) + bias,
            dt,
        )
    alone, shown = whole_arm(parts.evidence, joints)
    for j in range(len(joints)):
        gain, _, misfit = solve(parts.fits[j], joints[j])
        suspected = suspicions(parts.evidence, joints, limits, j, alone, shown)
        suspected |= (gain < -0.3 and misfit < MISFIT) << SIGN
        is_tripped |= is_proven(parts.proofs, limits, j, suspected, dt)
    return is_tripped


@inlined
def _answer(parts: Parts, exchange: Exchange, predicted: Vector, gap: int, request: int) -> int:
    now, before, tick_s, is_limited = exchange.signals, exchange.before, parts.loop[0].tick_s, False
    for j in range(len(parts.joints)):
        joint, place, limiter = parts.joints[j], parts.places[j], exchange.limiters[j]
        # A caller that reports what it used gets this reply later, and fits it to its own feedback then.
        change = now[law.FEEDBACK, j] - before[law.FEEDBACK, j] if gap and not request & law.HAS_USED else 0.0
        alone = abs(parts.residuals[j].jump) * tick_s / MISTIMING_S / 2 + parts.uses[j].jitter
        total_step = min(max(joint.usual_step, HEADROOM * alone), joint.largest_step)
        now[law.DISTURBANCE, j] = parts.observers[j].disturbance
        if request & law.OUTPUT_ON:
            bias = parts.fits[j].bias if request & (law.ADAPT | law.HAS_POSITION) else 0.0
            is_limited |= approach(limiter, predicted[j] + now[law.DISTURBANCE, j] - bias, total_step, change)
        else:
            fade(limiter, total_step, change)
        now[law.OUTPUT, j] = limiter.output
        dt = max(gap, 1) * tick_s
        if request & law.HAS_POSITION:
            now[law.ERROR, j] = wrapped(place, exchange.rows[DESIRED, place.position] - now[law.POSITION, j])
        else:
            shown = (now[law.FEEDBACK, j] - parts.fits[j].bias) / joint.kp
            now[law.ERROR, j] = smoothed(before[law.ERROR, j], shown, dt, joint.kd / joint.kp)
        note_error(
            exchange.meters[j], now[law.ERROR, j], limiter.output != 0 or request & law.OUTPUT_ON > 0, dt
        )
    return law.LIMITED * is_limited
