"""One tick's arithmetic, in the order that it happens."""

from cmac_client.wire import Flag
from cmac_service.control.guard import (
    NO_FAULT,
    OPPOSITION,
    OSCILLATION,
    RUNAWAY,
    is_acquitted,
    is_opposed,
    is_suspect,
    runs_away,
    sensor_fault,
)
from cmac_service.control.lookahead import BEFORE, DESIRED, EARLIER
from cmac_service.control.observer import correct, correction, hand_over, stand_down
from cmac_service.control.oscillation import is_ringing, regain_speed, watch_demand, watch_swings
from cmac_service.control.records import Arms, Joints, Record, within
from cmac_service.control.sensor_lag import estimate_lag
from cmac_service.control.signals import follow, follow_load, follow_reference, take
from cmac_service.control.stall import futile, is_stalled, restrain, watch_motion
from cmac_service.control.window import extend, write_lesson
from cmac_service.kernels.jit import Matrix, Vector, inlined, kernel
from cmac_service.spec import MAX_MAGNITUDE

FEEDBACK, VELOCITY, APPLIED, USED = range(4)  # Rows of what the caller measured.

# Bits of a request. With `RELEARNED`, the predictions begin with one for the last tick's desired state.
LEARN, SPEAK, HAS_APPLIED, HAS_USED, RELEARNED = 1, 2, 4, 8, 16
# Bits of a result: the reply's flags, and above them what the loop has to act on.
LIMITED, NOT_LEARNED = int(Flag.LIMITED), int(Flag.NOT_LEARNED)
LESSON, TRIP, ACQUITTAL, REFUSED = 256, 512, 1024, 2048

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
    if not _is_sane(measured, request):
        return REFUSED
    arm, result, relearned = arms[0], NOT_LEARNED, 1 if request & RELEARNED else 0
    if gap:
        arm.now_s += gap * arm.dt
        follow_reference(arm, joints, states[DESIRED], states[BEFORE], gap * arm.dt)
        targets = window[arm.head, states.shape[1] :]
        result = _observe(arm, joints, states[DESIRED], measured, predicted[0], targets, gap, lead, request)
    if result & NOT_LEARNED:
        arm.filled = 0
    else:
        extend(arm, window, states[BEFORE], gap)
        result |= LESSON * write_lesson(arm, joints, window, lesson, _doubt(joints, request))
    for j in range(len(joints)):
        joint = joints[j]
        if not gap:
            take(arm, joint, states[DESIRED], measured[FEEDBACK, j], measured[VELOCITY, j])
        if not request & LEARN:
            stand_down(joint, joint.limit * arm.dt / FADE_S)
        if request & SPEAK and not result & TRIP:
            result |= LIMITED * _approach(joint, predicted[-1, j] + joint.residual)
        else:
            _fade(arm, joint)
        if gap:
            before = predicted[0, j] if relearned else joint.predicted
            watch_demand(arm, joint, predicted[relearned, j] - before, gap * arm.dt)
        output[j], joint.predicted = joint.output, predicted[relearned, j]
        follow_load(joint)
        joint.used = measured[USED, j] if request & HAS_USED else joint.output
        joint.given = measured[FEEDBACK, j]
        joint.sent = within(joint.given + joint.used, joint.limit)
    for i in range(states.shape[1]):
        states[EARLIER, i], states[BEFORE, i] = states[BEFORE, i], states[DESIRED, i]
    return result


@inlined
def _is_sane(measured: Matrix, request: int) -> bool:
    sane = True
    for j in range(measured.shape[1]):
        sane &= abs(measured[FEEDBACK, j]) <= MAX_MAGNITUDE and abs(measured[VELOCITY, j]) <= MAX_MAGNITUDE
        sane &= abs(measured[APPLIED, j]) <= MAX_MAGNITUDE or not request & HAS_APPLIED
        sane &= abs(measured[USED, j]) <= MAX_MAGNITUDE or not request & HAS_USED
    return sane


@inlined
def _observe(
    arm: Record,
    joints: Joints,
    desired: Vector,
    measured: Matrix,
    relearned: Vector,
    targets: Vector,
    gap: int,
    lead: int,
    request: int,
) -> int:
    """Draw the consequences of what happened since the last tick, and write the torques that it needed."""
    dt, learns, speaks = gap * arm.dt, bool(request & LEARN), bool(request & SPEAK)
    result = 0 if learns else NOT_LEARNED
    for j in range(len(joints)):
        joint = joints[j]
        reported = request & HAS_APPLIED != 0 and gap == 1
        shortfall = joint.sent - within(measured[APPLIED, j], joint.limit) if reported else 0.0
        earlier = within(joint.feedback + joint.used, joint.limit) - shortfall
        slip_rate = follow(arm, joint, desired, measured[FEEDBACK, j], measured[VELOCITY, j], dt)
        latest = within(joint.feedback + joint.used, joint.limit) - shortfall
        watch_motion(joint, speaks, dt)
        fault = sensor_fault(joint, dt)
        if not learns:
            continue
        applied = earlier + (latest - earlier) * (gap - 1) / (2 * gap)  # The mean over ticks that never came.
        targets[j] = applied + joint.inertia * slip_rate - futile(joint)
        predicted = relearned[j] if request & RELEARNED else joint.predicted
        hand_over(arm, joint, predicted - joint.predicted)
        change = correction(arm, joint, latest - predicted, lead, dt)
        jolted = arm.jolted_s > 0
        correct(joint, restrain(joint, change, jolted), jolted)
        if speaks:
            fault = OPPOSITION if is_opposed(joint, dt) else fault
            fault = OSCILLATION if watch_swings(arm, joint, dt) else fault
            fault = RUNAWAY if runs_away(joint, dt) else fault
            if fault != NO_FAULT and not result & TRIP:
                arm.fault, arm.culprit, arm.fault_s = fault, j, 0.0
                result |= TRIP
        if (
            fault != NO_FAULT
            or arm.jolted_s
            or is_stalled(joint)
            or is_suspect(joint)
            or is_ringing(arm, joint)
        ):
            result |= NOT_LEARNED
    if speaks and not result:
        estimate_lag(arm, joints, desired, dt)
        regain_speed(arm)
    if not speaks and is_acquitted(arm, joints[arm.culprit], dt):
        result |= ACQUITTAL
    return result


@inlined
def _doubt(joints: Joints, request: int) -> float:
    """The largest torque that is unexplained, or that the feedback has to add, as a share of its scale.

    Under soft gains a small feedback is a large error, and the torque is that of another pose.
    """
    doubt = 0.0
    for j in range(len(joints)):
        joint = joints[j]
        feedback = abs(joint.smooth_feedback) if request & SPEAK else 0.0
        doubt = max(doubt, joint.doubt / joint.scale, feedback / min(joint.scale, joint.kp * joint.span / 3))
    return doubt


@inlined
def _approach(joint: Record, wanted: float) -> bool:
    """Move the output towards `wanted`. Return whether its limit or its rate limit was in the way."""
    allowed = within(wanted, joint.limit)
    joint.output = min(max(allowed, joint.output - joint.max_step), joint.output + joint.max_step)
    joint.withheld = allowed - joint.output
    return bool(joint.output != wanted)


@inlined
def _fade(arm: Record, joint: Record) -> None:
    """Move the output towards zero: gently, unless it is what throws the arm."""
    step = joint.max_step if arm.fault == RUNAWAY else min(joint.max_step, joint.limit * arm.dt / FADE_S)
    joint.output -= within(joint.output, step)
    joint.withheld = 0.0
