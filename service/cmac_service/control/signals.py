"""Taking in what the caller measured: smoothed values, noise, jumps, and the pace of the reference."""

import math

import numpy as np

from cmac_service.control.records import Joints, Record, smoothed, within
from cmac_service.control.sensor_lag import false_slip
from cmac_service.kernels.jit import Vector, inlined

SMOOTH_S = 0.01
SLIP_RATE_S = 0.004
JOLT = 0.5  # Feedback jumps so far in a tick only at an impact, a glitch, or a step of the reference.
# The first tick jumps from zero, and half as much shows a start away from the reference.
JOLT_S = 0.25
HEADROOM = 3.0  # The scale grows to so many times the largest prediction.
BRISK_S = 0.025
WILD = 4.0  # Larger values say no more, and one glitch would linger in every average.


def set_scale(joints: Joints) -> None:
    """A limit may be far above any torque in use, and thresholds taken from it would never be met.

    So the scale is at most twice the feedback of a joint that is far off its path: stopped at top speed, or
    a twentieth of its span away. Soft gains do not make a joint lighter, so its inertia counts too.
    """
    kp, kd = joints["kp"], joints["kd"]
    stopping = np.maximum(kd, kd**2 / (4 * kp) / BRISK_S) * joints["top_speed"]
    joints["scale"] = np.minimum(joints["limit"], 2 * np.maximum(stopping, kp * joints["span"] / 20))


@inlined
def take(arm: Record, joint: Record, desired: Vector, feedback: float, velocity: float) -> None:
    """Keep a tick's measurements, less what the velocity's lag puts into them."""
    old_feedback, old_slip, lagging = joint.feedback, joint.slip, false_slip(arm, joint, desired)
    joint.feedback, joint.velocity = within(feedback - joint.kd * lagging, WILD * joint.limit), velocity
    joint.slip = within(desired[joint.velocity_at] - velocity - lagging, WILD * joint.limit / joint.kd)
    jump = max(abs(joint.feedback - old_feedback), joint.kd * abs(joint.slip - old_slip))
    noise = max(joint.feedback_noise.deviation, joint.kd * joint.velocity_noise.deviation)
    if jump > (JOLT if arm.now_s else JOLT / 2) * joint.scale + 10 * noise:
        arm.jolted_s = JOLT_S
    elif arm.jolted_s and abs(joint.smooth_feedback) > joint.limit:  # The joint is still catching up.
        arm.jolted_s = max(arm.jolted_s, JOLT_S / 2)


@inlined
def follow(arm: Record, joint: Record, desired: Vector, feedback: float, velocity: float, dt: float) -> float:
    """`take` a tick that comes `dt` after the last. Return how fast the slip changed between them."""
    joint.constant_s = joint.constant_s + dt if velocity == joint.velocity else 0.0
    old_feedback, old_slip, old_size = joint.feedback, joint.slip, abs(joint.smooth_feedback)
    take(arm, joint, desired, feedback, velocity)
    _follow_noise(arm, joint.feedback_noise, joint.feedback - old_feedback, dt)
    _follow_noise(arm, joint.velocity_noise, joint.slip - old_slip, dt)
    joint.smooth_feedback = smoothed(joint.smooth_feedback, joint.feedback, dt, SMOOTH_S)
    joint.smooth_velocity = smoothed(
        joint.smooth_velocity, within(velocity, WILD * joint.top_speed), dt, SMOOTH_S
    )
    joint.growing = abs(joint.smooth_feedback) > old_size
    slip_rate = float(joint.slip - old_slip) / dt
    joint.slip_rate = smoothed(joint.slip_rate, slip_rate, dt, SLIP_RATE_S)
    joint.slip_trend = smoothed(joint.slip_trend, joint.slip_rate, dt, SLIP_RATE_S)
    return slip_rate


@inlined
def follow_load(joint: Record) -> None:
    """Let the scale grow with a prediction that works. Under a wrong sign, the feedback is as large."""
    confirmed = abs(joint.predicted) - 2 * abs(joint.smooth_feedback)
    joint.scale = min(joint.limit, max(joint.scale, HEADROOM * confirmed))


@inlined
def follow_reference(arm: Record, joints: Joints, desired: Vector, before: Vector, dt: float) -> None:
    speed = acceleration = 0.0
    for j in range(len(joints)):
        at, top_speed = joints[j].velocity_at, joints[j].top_speed
        speed += (desired[at] / top_speed) ** 2
        acceleration += ((desired[at] - before[at]) / (top_speed * dt)) ** 2
    arm.speed = smoothed(arm.speed, speed, dt, 1.0)
    arm.acceleration = smoothed(arm.acceleration, acceleration, dt, 1.0)
    arm.jolted_s = max(0.0, arm.jolted_s - dt)


@inlined
def smoothed_noise(noise: Record, dt: float, time_s: float) -> float:
    """The standard deviation that white noise keeps after `smoothed`."""
    return float(noise.deviation * math.sqrt(dt / (dt + 2 * time_s)))


@inlined
def _follow_noise(arm: Record, noise: Record, change: float, dt: float) -> None:
    """A third difference is nearly all noise. For white noise its mean size is 3.57 standard deviations."""
    bend = change - noise.change
    noise.deviation = smoothed(noise.deviation, abs(bend - noise.bend) / 3.57, dt, min(arm.now_s, 2.0))
    noise.change, noise.bend = change, bend
