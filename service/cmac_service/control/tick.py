"""One tick's arithmetic, in the order that it happens."""

from cmac_client.wire import Flag
from cmac_service.control.guard import NO_FAULT, OSCILLATION, RUNAWAY, is_acquitted, is_suspect, runs_away, sensor_fault
from cmac_service.control.lookahead import AHEAD, BEFORE, DESIRED, EARLIER
from cmac_service.control.observer import SMOOTH_S, correction, follow_slip, hand_over
from cmac_service.control.oscillation import follow_reference, is_ringing, watch_swings
from cmac_service.control.records import Arms, Joints, Record, smoothed, within
from cmac_service.control.sensor_lag import estimate_lag, false_slip
from cmac_service.control.stall import futile, restrain, watch_motion
from cmac_service.control.window import extend, write_lesson
from cmac_service.jit import Matrix, Vector, inlined, inner, kernel
from cmac_service.spec import MAX_MAGNITUDE

FEEDBACK, VELOCITY, APPLIED, USED = range(4)  # Rows of what the caller measured.

# Bits of a request, and then those of a result that lie beyond the reply's flags.
LEARN, SPEAK, HAS_APPLIED, HAS_USED = 1, 2, 4, 8
LESSON, TRIP, ACQUITTAL, REFUSED = 256, 512, 1024, 2048
LIMITED, NOT_LEARNED = int(Flag.LIMITED), int(Flag.NOT_LEARNED)

FADE_S = 0.25  # From the limit to zero.


@kernel
def advance(
    arms: Arms,
    joints: Joints,
    states: Matrix,
    measured: Matrix,
    predicted: Matrix,
    window: Matrix,
    lesson: Vector,
    output: Vector,
    gap: int,
    lead: int,
    request: int,
) -> int:
    """Fill `output`, and perhaps `lesson`. `gap` counts ticks since the last one, and is 0 after a break."""
    arm, result = arms[0], NOT_LEARNED
    for row in range(len(measured)):
        given = (row != APPLIED or request & HAS_APPLIED != 0) and (row != USED or request & HAS_USED != 0)
        for j in range(len(joints)):
            if given and not abs(measured[row, j]) <= MAX_MAGNITUDE:
                return REFUSED
    if gap:
        result = _observe(arm, joints, states, measured, predicted, window, lesson, gap, lead, request)
    else:
        arm.filled = 0
        for j in range(len(joints)):
            _take(arm, joints[j], states[DESIRED], measured[FEEDBACK, j], measured[VELOCITY, j])
    for j in range(len(joints)):
        joint = joints[j]
        if not request & LEARN:
            joint.residual -= within(joint.residual, joint.limit * arm.dt / FADE_S)
        wanted = predicted[AHEAD if len(predicted) > AHEAD else DESIRED, j] + joint.residual
        result |= LIMITED * _move_output(arm, joint, wanted, bool(request & SPEAK) and not result & TRIP)
        output[j] = joint.output
        joint.used = measured[USED, j] if request & HAS_USED else joint.output
        joint.sent = within(measured[FEEDBACK, j] + joint.used, joint.limit)
        joint.predicted = predicted[DESIRED, j]
    for i in range(states.shape[1]):
        states[EARLIER, i], states[BEFORE, i] = states[BEFORE, i], states[DESIRED, i]
    return result


@inlined
def _take(arm: Record, joint: Record, desired: Vector, feedback: float, velocity: float) -> None:
    lagging = false_slip(arm, joint, desired)
    joint.feedback, joint.velocity = feedback - joint.kd * lagging, velocity
    joint.slip = desired[joint.velocity_at] - velocity - lagging


@inlined
def _move_output(arm: Record, joint: Record, wanted: float, speaks: bool) -> bool:
    """Follow `wanted` within the limits, or fade to zero. Return whether a limit was met."""
    if not speaks:
        joint.output -= within(joint.output, joint.max_step if arm.fault == RUNAWAY else min(joint.max_step, joint.limit * arm.dt / FADE_S))
        joint.withheld = 0.0
        return False
    allowed = within(wanted, joint.limit)
    joint.output = min(max(allowed, joint.output - joint.max_step), joint.output + joint.max_step)
    joint.withheld = allowed - joint.output
    return bool(joint.output != wanted)


@inner
def _observe(
    arm: Record,
    joints: Joints,
    states: Matrix,
    measured: Matrix,
    predicted: Matrix,
    window: Matrix,
    lesson: Vector,
    gap: int,
    lead: int,
    request: int,
) -> int:
    """Draw the consequences of what happened between the last tick and this one."""
    elapsed_s, learns, speaks = gap * arm.dt, bool(request & LEARN), bool(request & SPEAK)
    result, doubt, speed, acceleration, teaches = 0, 0.0, 0.0, 0.0, learns
    arm.now_s += elapsed_s
    for j in range(len(joints)):
        joint, desired = joints[j], states[DESIRED, joints[j].velocity_at]
        speed += (desired / joint.top_speed) ** 2
        acceleration += ((desired - states[BEFORE, joint.velocity_at]) / (joint.top_speed * elapsed_s)) ** 2

        commanded = within(joint.feedback + joint.used, joint.limit)
        shortfall = joint.sent - measured[APPLIED, j] if request & HAS_APPLIED and gap == 1 else 0.0
        changed, before, slip = measured[VELOCITY, j] != joint.velocity, joint.smooth_feedback, joint.slip
        _take(arm, joint, states[DESIRED], measured[FEEDBACK, j], measured[VELOCITY, j])
        current = within(joint.feedback + joint.used, joint.limit)
        applied = commanded - shortfall + (current - commanded) * (gap - 1) / (2 * gap)
        slip_change = joint.slip - slip
        window[arm.head, states.shape[1] + j] = applied + joint.inertia * slip_change / elapsed_s - futile(joint)

        joint.smooth_feedback = smoothed(before, joint.feedback, elapsed_s, SMOOTH_S)
        joint.smooth_velocity = smoothed(joint.smooth_velocity, joint.velocity, elapsed_s, SMOOTH_S)
        follow_slip(arm, joint, slip_change, elapsed_s)
        watch_motion(joint, speaks, elapsed_s)
        fault = sensor_fault(joint, changed, elapsed_s)
        if learns:
            hand_over(joint, predicted[BEFORE, j] - joint.predicted)
            change = restrain(joint, correction(arm, joint, current - shortfall - predicted[BEFORE, j], lead, elapsed_s))
            joint.residual += change
            if speaks and watch_swings(arm, joint, elapsed_s):
                fault = OSCILLATION
            if speaks and runs_away(joint, before, change, elapsed_s):
                fault = RUNAWAY
            if speaks and fault != NO_FAULT and not result:
                arm.fault, arm.culprit, arm.fault_s, result = fault, j, 0.0, TRIP
            teaches &= joint.blocked_s == 0 and not 0 < joint.strained_s <= 0.25 and fault == NO_FAULT and not is_suspect(joint) and not is_ringing(arm, joint)
            doubt = max(doubt, abs(joint.excess) / joint.limit, speaks * abs(joint.smooth_feedback) / joint.limit)
        else:
            joint.strain = joint.push = joint.runaway_s = joint.excess = 0.0
    follow_reference(arm, speed, acceleration, elapsed_s)
    if arm.fault != NO_FAULT and not result and is_acquitted(arm, joints[arm.culprit], elapsed_s):
        arm.fault, result = NO_FAULT, ACQUITTAL
    if not teaches:
        arm.filled = 0
        return result | NOT_LEARNED
    if speaks:
        estimate_lag(arm, joints, states[DESIRED], elapsed_s)
    extend(arm, window, states[BEFORE], gap)
    return LESSON if write_lesson(arm, joints, window, lesson, doubt) else 0
