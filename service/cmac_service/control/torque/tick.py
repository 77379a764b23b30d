"""One tick of the torque law, in the order that it happens."""

import math
from typing import Annotated, NamedTuple, TypeAlias

from cmac_service.control import law
from cmac_service.control.gate import IDLE_S, Gating, in_contact
from cmac_service.control.intake import Places, wrapped
from cmac_service.control.law import BEFORE, DESIRED, Exchange
from cmac_service.control.limiter import approach, fading
from cmac_service.control.records import Table, smoothed, table_of, within
from cmac_service.control.torque import sampler
from cmac_service.control.torque.bias import MISFIT, Fits, estimate_bias, is_negated, note_rates, solve
from cmac_service.control.torque.doubling import likeness, note_change, note_size
from cmac_service.control.torque.evidence import gather, whole_arm
from cmac_service.control.torque.faults import HARMS
from cmac_service.control.torque.observer import Observers, observe
from cmac_service.control.torque.restraint import Restraints, restrain
from cmac_service.control.torque.settings import Joints
from cmac_service.control.torque.signals import WILD, RatesTable, follow
from cmac_service.control.torque.standin import Standins, stand_in
from cmac_service.control.torque.supervisor import Watch, is_proven, note_carried, suspicions
from cmac_service.control.torque.weighing import AT_REST, Scales, write_questions
from cmac_service.control.tracking import note_error
from cmac_service.kernels.jit import Matrix, Vector, inlined, inner, kernel
from cmac_service.kernels.simd import stack_matrix
from cmac_service.network.samples import Sample

SWING_S = 0.085  # The memory of ë²: a period of a stiff loop's swing, or so.
RESTLESS = 0.6  # ë over the desired acceleration, at which the observer keeps a quarter of its clip.
NOISY = 0.15  # In top speeds a second: an ë that may well be the sensor's noise.
HUNTING_S = 2.0  # A joint that has stood for so long is held by its friction.
DEMAND_S = 0.07  # Even a soft feedback takes up a jump of the torque in about this time.
HEADROOM = 1.5  # Over the total's rate that the feedback alone would need.


class Loop:
    tick_s: float
    restless: float  # A setting: how far a swinging loop rests the observer. 0 where the arm resists.
    waited: int  # Ticks since the last sample.
    # Mean squares over all joints, in top speeds a second: of the desired acceleration, and of ë.
    acceleration: float
    swing: float
    calm: float  # From 1 while ë is small beside the desired acceleration, to 0 in a loop that swings.


Loops: TypeAlias = Annotated[Table[Loop], table_of(Loop)]


class Parts(NamedTuple):
    """Each part writes its own state alone."""

    loop: Loops
    joints: Joints
    places: Places
    lengths: Vector  # Of friction's memory.
    rates: RatesTable
    fits: Fits
    standins: Standins
    sampler: sampler.Sampler
    scales: Scales
    gating: Gating
    observers: Observers
    restraints: Restraints
    demands: Vector  # How far the feedback alone would have to move the total in a tick.


@kernel
def advance(
    parts: Parts,
    watch: Watch,
    exchange: Exchange,
    sample: Sample,
    predicted: Matrix,
    gap: int,
    lead: int,
    request: int,
) -> int:
    """`Law.advance`, but a `SAMPLE` is yet to be weighed."""
    loop, result, dt = parts.loop[0], 0, gap * parts.loop[0].tick_s
    for j in range(len(parts.joints)):
        exchange.signals[law.PREDICTED, j] = predicted[1 if request & law.RELEARNED else 0, j]
    relearned = predicted[0] if request & law.RELEARNED else exchange.before[law.PREDICTED]
    if gap:
        _follow(parts, exchange, request, dt)
    _find_errors(parts, exchange, gap, request)
    if gap:
        _observe(parts, exchange, relearned, gap, lead, request)
        window, loop.waited = parts.sampler.window[0], loop.waited + gap
        window.span = min(window.ticks - 2 * window.stride, window.longest)
        if loop.waited >= window.hop and window.span >= window.shortest:
            sampler.write_sample(parts.sampler, parts.places, sample, loop.tick_s)
            write_questions(parts.scales, parts.joints, parts.places, parts.sampler, sample, loop.tick_s)
            result = law.SAMPLE
        if request & (law.OUTPUT_ON | law.HOLD) and _supervise(parts, watch, exchange, request, dt):
            result |= law.TRIP
    return result | _answer(parts, exchange, predicted[-1], gap, request)


@inlined
def _used(signals: Matrix, j: int) -> float:
    """The feedforward that acted on a tick."""
    return float(signals[law.OUTPUT if math.isnan(signals[law.USED, j]) else law.USED, j])


@inner
def _follow(parts: Parts, exchange: Exchange, request: int, dt: float) -> None:
    """Bring the rates up to date, and how much the loop swings."""
    loop, count, acceleration, swing = parts.loop[0], len(parts.joints), 0.0, 0.0
    for j in range(count):
        rates, joint = parts.rates[j], parts.joints[j]
        follow(rates, joint, parts.places[j], exchange, j, dt)
        note_rates(parts.fits[j], rates, dt)
        acceleration += (rates.desired_velocity / joint.top_speed) ** 2 / count
        swing += (rates.velocity_error / joint.top_speed) ** 2 / count
    loop.swing = smoothed(loop.swing, swing, dt, SWING_S)
    loop.acceleration = smoothed(loop.acceleration, acceleration, dt, 2 * IDLE_S)
    calm = RESTLESS**2 * (loop.acceleration + NOISY**2)
    loop.calm = calm / (calm + loop.swing)


@inner
def _find_errors(parts: Parts, exchange: Exchange, gap: int, request: int) -> None:
    """Without a position, the tracking error is what the feedback shows."""
    now, dt = exchange.signals, max(gap, 1) * parts.loop[0].tick_s
    for j in range(len(parts.joints)):
        joint, place = parts.joints[j], parts.places[j]
        shown, is_on = (now[law.FEEDBACK, j] - parts.fits[j].bias) / joint.kp, request & law.OUTPUT_ON > 0
        if request & law.HAS_POSITION:
            now[law.ERROR, j] = wrapped(place, exchange.rows[DESIRED, place.position] - now[law.POSITION, j])
        else:
            now[law.ERROR, j] = smoothed(
                exchange.before[law.ERROR, j], shown, dt, joint.kd / joint.kp * (gap > 0)
            )
        output, lag_s = _used(exchange.before, j) / joint.kp, joint.kd / joint.kp
        note_error(exchange.meters[j], now[law.ERROR, j], shown, output, lag_s, is_on, dt)


@inner
def _observe(parts: Parts, exchange: Exchange, relearned: Vector, gap: int, lead: int, request: int) -> None:
    """Work out what the time since the last tick needed, for the observer and the sampler."""
    loop, now, before, rows = parts.loop[0], exchange.signals, exchange.before, exchange.rows
    dt, count, misfit = gap * loop.tick_s, len(parts.joints), 0.0
    seen, slopes = stack_matrix(count, sampler.SPEED), stack_matrix(count, sampler.SPEED)
    for j in range(count):
        misfit = max(misfit, solve(parts.fits[j], parts.joints[j])[2])
    share = 1.0 if request & law.LEARN and request & law.OUTPUT_ON else 0.0
    gate = parts.gating.arm[0]
    weight = gate.weight if request & law.LEARN else 0.0
    share *= 0.0 if gate.yields and in_contact(gate) else loop.calm ** (2 * loop.restless)
    for j in range(count):
        joint, place, fit, observer = parts.joints[j], parts.places[j], parts.fits[j], parts.observers[j]
        desired, old_lagging, old_bias = rows[DESIRED, place.velocity], fit.lagging, fit.bias
        speeding, faster = (
            desired - rows[BEFORE, place.velocity],
            now[law.VELOCITY, j] - before[law.VELOCITY, j],
        )
        standin, late_s = parts.standins[j], parts.sampler.window[0].delay_s + (1 + lead) * loop.tick_s
        velocity, error = now[law.VELOCITY, j], now[law.ERROR, j]
        stand_in(standin, joint, parts.rates[j], velocity, error, observer.inertia, late_s, dt)
        estimate_bias(fit, joint, standin, misfit, request & law.HAS_POSITION > 0, desired, speeding, dt)
        behind = within(speeding - faster - (fit.lagging - old_lagging), WILD * joint.limit / joint.kd)
        applied = within(before[law.FEEDBACK, j] + _used(before, j), joint.limit)
        change = within(now[law.FEEDBACK, j] - fit.bias + old_bias + _used(before, j), joint.limit) - applied
        if request & law.HAS_APPLIED and gap == 1:
            applied = within(now[law.APPLIED, j], joint.limit)
        moved, learned = now[law.PREDICTED, j] - relearned[j], relearned[j] - before[law.PREDICTED, j]
        # The newest feedback saves a tick of delay. Against friction that holds a joint, it would only hunt.
        missing, grip = applied + change - relearned[j], parts.scales.grips[j]
        rests = gate.yields and grip.stuck_s > HUNTING_S and 4 * grip.dry > observer.clip
        observe(
            observer,
            joint,
            missing,
            behind / dt,
            learned,
            applied,
            share * (not rests),
            lead * loop.tick_s,
            dt,
        )
        predicted, needed = now[law.PREDICTED, j], applied + observer.inertia * parts.rates[j].velocity_error
        restrain(parts.restraints[j], joint, parts.gating.joints[j], predicted, needed, weight, dt)
        parts.demands[j] = smoothed(parts.demands[j], (abs(moved) + abs(change)) / gap, dt, DEMAND_S)

        travel = wrapped(place, now[law.POSITION, j] - before[law.POSITION, j])
        if math.isnan(now[law.POSITION, j] - before[law.POSITION, j]):  # The lag is made up for.
            travel = dt * (now[law.VELOCITY, j] - faster / 2 + (fit.lagging + old_lagging) / 2)
        travel = within(travel, WILD * joint.top_speed * dt)
        position = rows[DESIRED, place.position] - now[law.ERROR, j]
        # Ticks that never came lie on a parabola of the position, and on a line of the total.
        seen[j, sampler.POSITION], slopes[j, sampler.POSITION] = (
            position - travel * (gap - 1) / gap,
            travel / gap,
        )
        slopes[j, sampler.TRAVEL] = within(faster, joint.top_speed) * loop.tick_s / gap
        seen[j, sampler.TRAVEL] = travel / gap - slopes[j, sampler.TRAVEL] * (gap - 1) / 2
        seen[j, sampler.TOTAL], slopes[j, sampler.TOTAL] = applied, (change + moved) / gap
        seen[j, sampler.MOVED], slopes[j, sampler.MOVED] = moved / gap, 0.0
    for _ in range(min(gap, len(parts.sampler.ring))):
        sampler.add_tick(parts.sampler, parts.places, parts.lengths, rows[DESIRED], seen, loop.tick_s)
        for j in range(count):
            for column in range(sampler.SPEED):
                seen[j, column] += slopes[j, column]


@inner
def _supervise(parts: Parts, watch: Watch, exchange: Exchange, request: int, dt: float) -> bool:
    joints, is_tripped, has_position = parts.joints, False, request & law.HAS_POSITION > 0
    for j in range(len(joints)):
        joint, rates, seen, twice = joints[j], parts.rates[j], watch.evidence[j], watch.doublings[j]
        feedback, output = exchange.signals[law.FEEDBACK, j], _used(exchange.before, j)
        # As far as the output cancels the feedback's bias, neither counts.
        bias = min(max(parts.fits[j].bias, min(-output, 0.0)), max(-output, 0.0))
        most = WILD * joint.limit
        feedback, output = within(feedback - bias, most), within(output + bias, most)
        gather(seen, joint, rates, feedback, output, dt)
        note_carried(watch, j, dt)
        gain, _, misfit = solve(parts.fits[j], joint)
        gain = gain if misfit < MISFIT else 1.0  # The stated gains hold, unless others fit well.
        lag = exchange.rows[DESIRED, parts.places[j].velocity] - exchange.signals[law.VELOCITY, j]
        spring = gain * has_position * (joint.kp * exchange.signals[law.ERROR, j] + joint.kd * lag)
        note_size(twice, feedback, output, within(spring, most), dt)
        hidden, travel = rates.feedback - gain * rates.law, 0.0 if has_position else joint.kp * rates.velocity
        note_change(twice, seen, hidden, travel, output, parts.scales.answers[AT_REST, j], dt)
    arm, like = whole_arm(watch.evidence, joints), likeness(watch.doublings, watch.evidence, joints)
    for j in range(len(joints)):
        negated = is_negated(parts.fits[j], joints[j])
        suspected = suspicions(watch, j, joints[j], arm, like, parts.gating, negated)
        is_tripped |= is_proven(watch, j, suspected & (HARMS if request & law.HOLD else ~0), dt)
    return is_tripped


@inner
def _answer(parts: Parts, exchange: Exchange, predicted: Vector, gap: int, request: int) -> int:
    now, before, is_limited = exchange.signals, exchange.before, False
    for j in range(len(parts.joints)):
        joint, limiter = parts.joints[j], exchange.limiters[j]
        # A reply that acts later is fitted to the feedback then, by the caller.
        change = now[law.FEEDBACK, j] - before[law.FEEDBACK, j] if gap and not request & law.HAS_USED else 0.0
        most = joint.largest_step if HEADROOM * parts.demands[j] > joint.usual_step else joint.usual_step
        now[law.DISTURBANCE, j] = parts.observers[j].disturbance
        if request & (law.OUTPUT_ON | law.HOLD):
            cancels = parts.standins[j].doubt_s > 0 or request & law.ADAPT > 0
            correction = now[law.DISTURBANCE, j] - parts.fits[j].bias * cancels
            trusted = predicted[j] * (1 - parts.restraints[j].withheld)
            is_limited |= approach(limiter, trusted + correction, most, change)
        else:
            approach(limiter, fading(limiter, parts.loop[0].tick_s), most, change)
        now[law.OUTPUT, j] = limiter.output
    return law.LIMITED * is_limited
