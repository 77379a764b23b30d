"""A joint that does not give way. Pushing harder and harder on it would wind the model up.

While a joint stands, the observer may add only so much, which is enough to break most static friction. If
the feedback then still calls for more, the joint is blocked: the push is taken back, and nothing is learned.
"""

from cmac_service.control.records import Record, smoothed, within
from cmac_service.jit import inlined

MOST_STRAIN = 0.1
BLOCKING_EXCESS = 0.08
PAUSE_S = 0.04  # A free joint stands no longer than this as it turns round under a new load.
RECOVERY_S = 0.25  # A freed joint catches up with its reference meanwhile, which teaches nothing true.


@inlined
def watch_motion(joint: Record, elapsed_s: float) -> None:
    """A joint moves if it yields a fair share of what a free joint would to the unexplained torque."""
    joint.travel = smoothed(joint.travel, 0.0, elapsed_s, 2.0) + joint.velocity * elapsed_s
    joint.still_s += elapsed_s
    joint.blocked_s = max(0.0, joint.blocked_s - elapsed_s)
    excess = max(abs(joint.excess), abs(joint.smooth_feedback) * (joint.blocked_s > 0))
    fast = abs(joint.smooth_velocity) > 0.2 * excess / joint.kd + 0.02 * joint.top_speed
    far = abs(joint.travel) > (0.25 * excess + 0.02 * joint.limit) / joint.kp
    if fast or far:
        joint.travel = joint.still_s = joint.strain = 0.0
    elif joint.still_s > PAUSE_S and excess > BLOCKING_EXCESS * joint.limit:
        if joint.blocked_s > 0 or abs(joint.strain) >= 0.99 * MOST_STRAIN * joint.limit:
            joint.blocked_s = RECOVERY_S


@inlined
def restrain(joint: Record, change: float) -> float:
    """The part of a change of the residual that the joint's state allows."""
    if joint.blocked_s > 0:
        change = -within(joint.strain, joint.max_step)
    elif joint.still_s > PAUSE_S:
        change = within(joint.strain + change, max(MOST_STRAIN * joint.limit, abs(joint.strain))) - joint.strain
    joint.strain += change
    return change
