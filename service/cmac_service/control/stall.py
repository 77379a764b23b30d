"""A joint that does not give way. Pushing harder and harder on it would wind the model up.

While a joint stands, the observer may add only so much, which is enough to break most static friction. If
the feedback then still calls for more, the joint is blocked: the push is taken back, and nothing is learned.
"""

import math

from cmac_service.control.observer import SMOOTH_S
from cmac_service.control.records import Record, smoothed, within
from cmac_service.jit import inlined

BRIEF, LASTING = 0.3, 0.1  # The most strain, for `BRIEF_S` and after.
BRIEF_S = 0.25
BLOCKING = 0.08
PAUSE_S = 0.025  # A free joint stands no longer than this as it turns round under a new load.
RECOVERY_S = 0.25  # A freed joint catches up with its reference meanwhile, which teaches nothing true.


@inlined
def watch_motion(joint: Record, speaks: bool, elapsed_s: float) -> None:
    """A joint moves if it yields a fair share of what a free joint would to the unexplained torque."""
    joint.travel = smoothed(joint.travel, 0.0, elapsed_s, 2.0) + joint.velocity * elapsed_s
    joint.still_s += elapsed_s
    joint.blocked_s = max(0.0, joint.blocked_s - elapsed_s)
    excess = max(abs(joint.excess), abs(joint.smooth_feedback) * (speaks or joint.blocked_s > 0))
    noise = 4 * joint.noise * math.sqrt(elapsed_s / (elapsed_s + 2 * SMOOTH_S))
    fast = abs(joint.smooth_velocity) > min(0.2 * excess / joint.kd, 0.1 * joint.top_speed) + noise + 0.002 * joint.top_speed
    far = abs(joint.travel) > min((0.25 * excess + 0.02 * joint.limit) / joint.kp, 0.03 * joint.top_speed)
    if fast or far:
        joint.travel = joint.still_s = joint.strain = 0.0
    joint.strained_s = joint.strained_s + elapsed_s if abs(joint.strain) > 0.99 * LASTING * joint.limit else 0.0
    if joint.still_s > PAUSE_S and excess > BLOCKING * joint.limit:
        pushed = joint.push if abs(joint.push) > abs(joint.strain) else joint.strain
        hard = abs(pushed) > LASTING * joint.limit and abs(pushed) + 2 * excess > 0.55 * joint.limit
        if hard and joint.blocked_s == 0:
            joint.strain = pushed  # An impact is pushed against before the joint is seen to stand.
        if hard or joint.strained_s > BRIEF_S or joint.blocked_s > 0:
            joint.blocked_s = RECOVERY_S


@inlined
def restrain(joint: Record, change: float) -> float:
    """The part of a change of the residual that the joint's state allows."""
    if joint.blocked_s > 0:
        change = -joint.strain
    elif joint.still_s > PAUSE_S:
        allowed = (LASTING if joint.strained_s > BRIEF_S else BRIEF) * joint.limit
        change = within(joint.strain + change, max(allowed, abs(joint.strain) - joint.max_step)) - joint.strain
    joint.strain += change
    return change


@inlined
def futile(joint: Record) -> float:
    """Torque that has long been pushing a standing joint, and so is not what its pose needs."""
    return float(joint.strain + joint.excess) if joint.strained_s > BRIEF_S else 0.0
