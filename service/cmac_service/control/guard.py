"""The guard: signs that the feedforward does harm, or that the signals it learns from are false."""

from cmac_service.control.records import Record, smoothed
from cmac_service.jit import inlined

NO_FAULT, RUNAWAY, OSCILLATION, MISMATCH, DEAD_SENSOR = range(5)

REASONS = {
    RUNAWAY: "wrong sign or overload: the feedback of {joint} kept growing while the feedforward pushed the "
    "same way. Check that your controller applies feedback + feedforward, and that nothing is in the way",
    OSCILLATION: "oscillation: {joint} keeps oscillating with learning at its slowest. "
    "Check that your feedback controller is stable alone, and its delay",
    MISMATCH: "dead or wrong sensor: the velocity of {joint} does not agree with its feedback. "
    "Check the sensor, its sign and unit, the order of the joints, and kp and kd",
    DEAD_SENSOR: "dead sensor or blocked joint: the velocity of {joint} has stopped changing although the "
    "joint should move. Learning goes on by itself when it changes again",
}

PROOF_S = 0.3  # How long the sensors must disagree, and how long a trip lasts at least.
RUNAWAY_PROOF_S = 0.015
RUNAWAY_PUSH = 0.3
EXCUSE_S = 5.0  # After an overload, saturation proves nothing for so long.
TELLING = 0.15  # A torque that no healthy mismatch of gains or noise accounts for.


@inlined
def runs_away(joint: Record, before: float, change: float, elapsed_s: float) -> bool:
    """Whether the feedback still grows from `before`, with the observer's pushing having used up all torque.

    No load that the joint can bear does that.
    """
    feedback, sign = joint.smooth_feedback, 1.0 if joint.smooth_feedback > 0 else -1.0
    joint.push += change
    if abs(feedback) < 0.03 * joint.limit or feedback * before <= 0:
        joint.push, joint.onset = 0.0, joint.output
    saturated = abs(feedback + joint.used) > joint.limit
    joint.excused_s = max(0.0, joint.excused_s - elapsed_s * (not saturated))
    if saturated and sign * joint.onset > 0.85 * joint.limit:  # The motion asks too much; catching up will be rough.
        joint.excused_s = EXCUSE_S
    pushing = min(sign * joint.push, sign * (joint.output - joint.onset)) > RUNAWAY_PUSH * joint.limit
    growing = abs(feedback) > abs(before) and joint.still_s == 0
    suspect = saturated and pushing and growing and joint.excused_s == 0
    joint.runaway_s = joint.runaway_s + elapsed_s if suspect else 0.0
    return bool(joint.runaway_s > RUNAWAY_PROOF_S)


@inlined
def sensor_fault(joint: Record, changed: bool, elapsed_s: float) -> int:
    """Compare the feedback with what kp and kd would make of the measured velocity, over the last moments."""
    joint.drift = smoothed(joint.drift, 0.0, elapsed_s, 0.25) + joint.slip * elapsed_s
    joint.envelope = max(abs(joint.smooth_feedback), smoothed(joint.envelope, 0.0, elapsed_s, 0.25))
    implied = abs(joint.kp * joint.drift + joint.kd * joint.slip) - 4 * joint.kd * joint.noise
    telling = implied > TELLING * joint.limit
    disagrees = telling and implied > 5 * joint.envelope
    joint.mismatch_s = max(0.0, joint.mismatch_s + (elapsed_s if disagrees else -elapsed_s))
    joint.constant_s = 0.0 if changed else joint.constant_s + elapsed_s
    if telling and joint.constant_s > PROOF_S:
        return DEAD_SENSOR
    return MISMATCH if joint.mismatch_s > PROOF_S + elapsed_s else NO_FAULT


@inlined
def is_suspect(joint: Record) -> bool:
    return bool(joint.mismatch_s > 0 or joint.runaway_s > 0)


@inlined
def is_acquitted(arm: Record, joint: Record, elapsed_s: float) -> bool:
    """Whether a trip on this joint may end by itself. A wrong sign, an oscillation or a mismatch never does."""
    arm.fault_s += elapsed_s
    if arm.fault == DEAD_SENSOR:
        arm.fault_s *= joint.constant_s < PROOF_S
        joint.mismatch_s = 0.0
        return bool(arm.fault_s > PROOF_S)
    # If feedback alone needs most of the joint's torque too, then the load is real and the help was right.
    if arm.fault == RUNAWAY and joint.output != 0:
        arm.fault_s = 0.0
    overloaded = arm.fault == RUNAWAY and abs(joint.smooth_feedback) > 0.7 * joint.limit
    if overloaded and 0 < arm.fault_s - 3 * joint.kd / joint.kp <= 2 * elapsed_s:
        joint.excused_s = EXCUSE_S
        return True
    return False
