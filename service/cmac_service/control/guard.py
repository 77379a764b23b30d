"""The guard: signs that the feedforward does harm, or that the signals it learns from are false."""

from cmac_service.control.records import Record, smoothed
from cmac_service.kernels.jit import inlined

NO_FAULT, RUNAWAY, OSCILLATION, MISMATCH, DEAD_SENSOR, OPPOSITION = range(6)

REASONS = {
    RUNAWAY: "wrong sign or overload: the feedback of {joint} kept growing while the feedforward pushed the "
    "same way. Check that your controller applies feedback + feedforward, that it has enough damping, "
    "and that nothing is in the way",
    OSCILLATION: "oscillation: {joint} keeps oscillating with learning at its slowest. "
    "Check that your feedback controller is stable alone, and its delay",
    OPPOSITION: "worse than feedback alone: the feedback of {joint} spends more on cancelling the "
    "feedforward than the motion needs. Check the loop's delay, and the feedback's damping",
    MISMATCH: "dead or wrong sensor: the velocity of {joint} does not agree with its feedback. "
    "Check the sensor, its sign and unit, the order of the joints, and kp and kd",
    DEAD_SENSOR: "dead sensor or blocked joint: the velocity of {joint} has stopped changing although the "
    "joint should move. Learning goes on by itself when it changes again",
}

PROOF_S = 0.3  # How long a sensor must be wrong and right again, or a joint pinned.
TELLING = 0.15  # A torque that neither noise nor a fair mismatch of the gains accounts for.
RECENT_S = 0.25
RUNAWAY_PROOF_S = 0.02
BRAKING_S = 0.15  # A joint whose slip will be gone within this time is obeying.
ASTRAY = 0.4  # Feedback that shows a joint to be far off its path.
RUNAWAY_PUSH = 0.3
HELD_S = 1.0
OPPOSED_S = 2.0
EXCUSE_S = 5.0  # After a true overload, saturation proves nothing for so long.


@inlined
def runs_away(joint: Record, dt: float) -> bool:
    """Whether the observer's pushing has used up all torque, and the joint still speeds away or stays away.

    No load that the joint can bear does that.
    """
    sign = 1.0 if joint.smooth_feedback > 0 else -1.0
    saturated = abs(joint.smooth_feedback + joint.used) > joint.scale
    joint.excused_s = max(0.0, joint.excused_s - dt)
    # If the limit was reached first, the motion asks too much.
    if saturated and sign * joint.onset > 0.85 * joint.scale:
        joint.excused_s = EXCUSE_S
    pushing = min(sign * joint.push, sign * (joint.output - joint.onset)) > RUNAWAY_PUSH * joint.scale
    astray = abs(joint.smooth_feedback) > ASTRAY * joint.scale
    in_vain = saturated and pushing and astray and joint.excused_s == 0 and joint.blocked_s == 0
    braking = joint.slip * (joint.slip + BRAKING_S * joint.slip_trend) < 0
    speeding = in_vain and joint.growing and joint.still_s == 0 and not braking
    joint.runaway_s = max(0.0, joint.runaway_s + (dt if speeding else -dt))
    joint.pinned_s = max(0.0, joint.pinned_s + (dt if in_vain else -dt))
    # No excuse holds for ever, unless a trip has shown that the load is beyond the limit.
    held = saturated and astray and sign * joint.output > ASTRAY * joint.scale and joint.still_s < PROOF_S
    joint.held_s = max(0.0, joint.held_s + (dt if held and not joint.overloaded else -dt))
    return bool(joint.runaway_s > RUNAWAY_PROOF_S or joint.pinned_s > PROOF_S or joint.held_s > HELD_S)


@inlined
def is_opposed(joint: Record, dt: float) -> bool:
    """The last resort, whatever the cause: alone, the feedback would be no more than the total torque."""
    if joint.blocked_s == 0:
        joint.feedback_square = smoothed(joint.feedback_square, joint.feedback**2, dt, OPPOSED_S)
        joint.total_square = smoothed(joint.total_square, (joint.feedback + joint.used) ** 2, dt, OPPOSED_S)
    return bool(joint.feedback_square > max(2 * joint.total_square, (0.05 * joint.scale) ** 2))


@inlined
def sensor_fault(joint: Record, dt: float) -> int:
    """Compare the recent feedback with what kp and kd would make of the measured velocity."""
    joint.drift = smoothed(joint.drift, 0.0, dt, RECENT_S) + joint.slip * dt
    joint.envelope = max(abs(joint.smooth_feedback), smoothed(joint.envelope, 0.0, dt, RECENT_S))
    noise = 4 * joint.kd * joint.velocity_noise.deviation
    implied = abs(joint.kp * joint.drift + joint.kd * joint.slip) - noise
    telling = implied > TELLING * joint.scale
    disagrees = telling and implied > 5 * joint.envelope
    joint.mismatch_s = max(0.0, joint.mismatch_s + (dt if disagrees else -dt))
    if telling and joint.constant_s > PROOF_S:
        return DEAD_SENSOR
    return MISMATCH if joint.mismatch_s > PROOF_S + dt else NO_FAULT


@inlined
def is_suspect(joint: Record) -> bool:
    return bool(joint.mismatch_s > 0 or joint.runaway_s > 0)


@inlined
def is_acquitted(arm: Record, joint: Record, dt: float) -> bool:
    """Whether the trip on this joint ends by itself. Only that for a dead sensor or an overload can."""
    if arm.fault == DEAD_SENSOR:
        arm.fault_s = arm.fault_s + dt if joint.constant_s < PROOF_S else 0.0
        return bool(arm.fault_s > PROOF_S)
    if arm.fault != RUNAWAY or joint.output != 0:
        return False
    # If feedback alone, once settled, needs most of the torque too, then the load is real.
    arm.fault_s += dt
    if 0 < arm.fault_s - 3 * joint.kd / joint.kp <= 2 * dt and abs(joint.smooth_feedback) > 0.7 * joint.scale:
        joint.excused_s, joint.overloaded = EXCUSE_S, abs(joint.smooth_feedback) > joint.scale
        return True
    return False
