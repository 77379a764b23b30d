"""How late the measured velocity is, and what that adds to the feedback.

A velocity that is differenced or filtered lags by some λ. Even in perfect tracking the slip then reads λ·a,
and the feedback holds kd·λ·a. A learner that drove that to zero would leave a position error of kd·λ·a / kp.
The true slip is the derivative of something small, so over time it is unrelated to a: λ = Σ slip·a / Σ a².
"""

from cmac_service.control.records import Joints, Record, smoothed
from cmac_service.kernels.jit import Vector, inlined

MEMORY_S = 10.0
# An error that is dying away looks like lag, so the start does not count, and a restless tick counts less.
START_S = 0.6
CALM = 0.01  # The unrest at which it counts half.
LEAST_S, MOST_S = -0.002, 0.02


@inlined
def false_slip(arm: Record, joint: Record, desired: Vector) -> float:
    """The part of the velocity error that is only lag."""
    return float(arm.lag_s * desired[joint.acceleration_at]) if joint.acceleration_at >= 0 else 0.0


@inlined
def estimate_lag(arm: Record, joints: Joints, desired: Vector, elapsed_s: float) -> None:
    """One λ for all joints, each measured in its own top speed."""
    if arm.now_s < START_S:
        return
    product = square = 0.0
    for j in range(len(joints)):
        joint = joints[j]
        acceleration = desired[joint.acceleration_at] / joint.top_speed
        plausible = (
            0.01 + MOST_S / 2 * abs(acceleration)
        ) * joint.top_speed + 5 * joint.velocity_noise.deviation
        if joint.acceleration_at < 0 or abs(joint.slip) > plausible:  # More is the joint catching up.
            return
        product += joint.slip / joint.top_speed * acceleration
        square += acceleration**2
    # `slip` is what the present λ leaves, so this is recursive least squares. At rest it forgets nothing.
    weight, moved_s = 1 / (1 + (arm.unrest / CALM) ** 2), elapsed_s * min(1.0, 100 * square)
    arm.lag_evidence = smoothed(arm.lag_evidence, weight * square, moved_s, MEMORY_S)
    step = weight * product * elapsed_s / (MEMORY_S * (arm.lag_evidence + 0.02 * weight * len(joints)))
    arm.lag_s = min(max(arm.lag_s + step, LEAST_S), MOST_S)
