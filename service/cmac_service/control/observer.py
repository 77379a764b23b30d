"""The observer: a fast estimate of the torque that the model misses, added to the output.

    τ · residual′ = applied − predicted − residual + τ · damping · slip′

It covers what is not learned yet. Whatever the weights then take over, it gives up in the same tick. So their
changes neither jolt the output nor add a second integrator to the loop, however late they come.
"""

import math

import numpy as np

from cmac_service.control.records import Joints, Record, milder, smoothed, within
from cmac_service.control.signals import SLIP_RATE_S, SMOOTH_S
from cmac_service.kernels.jit import inlined

SHORTEST_S = 0.015  # Of τ. Less leaves too little phase for the delay of a real drive.
MOST_JITTER = 0.6  # The share of the rate limit that sensor noise may use up.
TELLING_PUSH = 0.15
OVERSHOOT_S = 0.25  # After a push that worked, the guard takes saturation for overshoot so long.
QUIET = 0.03  # Feedback that counts as zero.


def tune(joints: Joints, rate_hz: float) -> None:
    """Set τ, M̂ and the damping from the gains alone."""
    pace_s = joints["kd"] / joints["kp"]  # A position error under PD fades in about this time.
    time_s = np.clip(pace_s / 6, SHORTEST_S, np.maximum(0.025, pace_s / 16))
    joints["time_s"] = np.maximum(time_s, 2 / rate_hz)
    # kd² / 4kp is the inertia that the gains would damp critically. An overdamped joint is far lighter.
    joints["inertia"] = joints["kd"] * np.minimum(pace_s / 4, 1.5 * joints["time_s"])
    joints["damping"] = joints["kd"]


@inlined
def hand_over(arm: Record, joint: Record, learned: float) -> None:
    """Give up what the weights have `learned` here since the last tick. A large rest came from `update`."""
    learned = within(learned, abs(joint.residual) + 0.01 * joint.scale)
    covered = milder(learned, joint.residual)
    # What it had not covered yet it holds back, and lets in at its own pace, unless that is too slow to bear.
    joint.residual -= covered + (learned - covered) / arm.slowdown


@inlined
def correction(arm: Record, joint: Record, missing: float, lead: int, dt: float) -> float:
    """How far the residual should move, when the applied torque exceeds the prediction by `missing`."""
    mass = joint.damping * joint.time_s
    excess = missing - joint.residual + mass * joint.slip_rate
    joint.excess = smoothed(joint.excess, excess, dt, SMOOTH_S)
    jitter = joint.feedback_noise.deviation + joint.velocity_noise.deviation * mass / (SLIP_RATE_S + arm.dt)
    joint.doubt = abs(joint.excess) - 0.7 * jitter * math.sqrt(dt / (dt + 2 * SMOOTH_S))
    quiet_s = arm.dt * jitter / (MOST_JITTER * joint.max_step)
    time_s = max(joint.time_s * arm.slowdown, quiet_s) + 2 * lead * arm.dt  # A lead delays the observer.
    # What the rate limit holds back is already on its way: it must not be asked for again, nor taken back.
    return float(milder(excess, excess + joint.withheld) * min(0.5, dt / time_s))


@inlined
def correct(joint: Record, change: float, jolted: bool) -> None:
    joint.residual += change
    joint.push += change
    size = abs(joint.smooth_feedback)
    quiet = size < QUIET * joint.scale or joint.smooth_feedback * joint.feedback < 0
    if abs(joint.push) > TELLING_PUSH * joint.scale and (quiet or size < joint.first_feedback):
        joint.excused_s = max(joint.excused_s, OVERSHOOT_S)  # The push has worked, so its sign is right.
    if quiet or jolted:
        _end_push(joint)


@inlined
def _end_push(joint: Record) -> None:
    joint.push, joint.onset, joint.first_feedback = 0.0, joint.output, abs(joint.smooth_feedback)


@inlined
def stand_down(joint: Record, step: float) -> None:
    """Without learning, the output returns to the model's prediction alone."""
    joint.residual -= within(joint.residual, step)
    joint.excess = joint.strain = joint.runaway_s = joint.pinned_s = joint.held_s = 0.0
    _end_push(joint)
