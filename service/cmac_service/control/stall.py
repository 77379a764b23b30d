"""A joint that does not give way. Pushing harder and harder on it would wind the model up.

While a joint stands, the observer may add only so much: briefly enough to break static friction, then less.
If the feedback still calls for more, the joint is blocked: the push is taken back, and nothing is learned.
"""

from cmac_service.control.records import Record, milder, smoothed, within
from cmac_service.control.signals import SMOOTH_S, smoothed_noise
from cmac_service.kernels.jit import inlined

BRIEF, LASTING = 0.3, 0.1  # The most strain, for `BRIEF_S` and after.
BRIEF_S = 0.25
BLOCKING = 0.08  # Unexplained torque on a strained joint.
BEYOND_FRICTION = 0.55  # Push plus twice the unexplained torque: with so much, a joint is blocked at once.
PAUSE_S = 0.025  # A free joint stands no longer than this as it turns round under a new load.
RECOVERY_S = 0.25  # A freed joint catches up with its reference meanwhile, which teaches nothing true.


@inlined
def watch_motion(joint: Record, speaks: bool, dt: float) -> None:
    # In shadow mode the feedback carries the whole load, so its size says nothing.
    torque = max(abs(joint.excess), abs(joint.smooth_feedback) * (speaks or joint.blocked_s > 0))
    joint.travel = smoothed(joint.travel, 0.0, dt, 2.0) + joint.velocity * dt
    joint.shove = smoothed(joint.shove, 0.0, dt, 0.1)
    joint.still_s += dt
    joint.blocked_s = max(0.0, joint.blocked_s - dt)
    if _gives_way(joint, torque, dt):
        joint.travel = joint.still_s = joint.strain = 0.0
        joint.first_velocity = joint.velocity
    joint.strained_s = joint.strained_s + dt if abs(joint.strain) > 0.99 * LASTING * joint.scale else 0.0
    if joint.still_s <= PAUSE_S or torque <= BLOCKING * joint.scale:
        return
    # An impact is pushed against before the joint is seen to stand.
    struck = abs(joint.shove) > abs(joint.strain) and 2 * joint.kd * abs(joint.slip) > torque
    pushed = joint.shove if struck else joint.strain
    hard = abs(pushed) > LASTING * joint.scale and abs(pushed) + 2 * torque > BEYOND_FRICTION * joint.scale
    if hard and joint.blocked_s == 0:
        joint.strain = pushed
    overpowered = joint.still_s > BRIEF_S and abs(joint.smooth_feedback) > joint.limit
    if hard or overpowered or joint.strained_s > BRIEF_S or joint.blocked_s > 0:
        joint.blocked_s = RECOVERY_S


@inlined
def _gives_way(joint: Record, torque: float, dt: float) -> bool:
    """Whether it yields a fair share of the speed or the distance that a free joint would to this torque.

    One that is only turning round changes its velocity. After an impact, only the smoothed one still does.
    """
    noise = 4 * smoothed_noise(joint.velocity_noise, dt, SMOOTH_S) + 0.002 * joint.top_speed
    speed = min(0.2 * torque / joint.kd, 0.1 * joint.top_speed)
    gained = milder(joint.velocity - joint.first_velocity, joint.smooth_velocity - joint.first_velocity)
    turning = abs(gained) > speed / 8 + 1.5 * noise
    distance = min((0.25 * torque + 0.02 * joint.scale) / joint.kp, 0.03 * joint.top_speed)
    return bool(turning or abs(joint.smooth_velocity) > speed + noise or abs(joint.travel) > distance)


@inlined
def restrain(joint: Record, change: float, jolted: bool) -> float:
    """The part of a change of the residual that the joint's state allows."""
    blocked = joint.blocked_s > 0
    if blocked or jolted:  # The residual may still shrink, or a false alarm would hold a false torque.
        change = milder(-joint.strain if blocked and joint.strain else change, -joint.residual)
    elif joint.still_s > PAUSE_S:
        allowed = (LASTING if joint.strained_s > BRIEF_S else BRIEF) * joint.scale
        change = (
            within(joint.strain + change, max(allowed, abs(joint.strain) - joint.max_step)) - joint.strain
        )
    joint.strain = 0.0 if blocked else joint.strain + change
    joint.shove += change
    return change


@inlined
def is_stalled(joint: Record) -> bool:
    """Whether it is blocked, or may be about to prove so."""
    return bool(joint.blocked_s > 0 or 0 < joint.strained_s <= BRIEF_S)


@inlined
def is_stuck(joint: Record) -> bool:
    """Whether it stands against a push, if only for static friction."""
    return bool(joint.still_s > PAUSE_S and abs(joint.strain) > 0.03 * joint.scale)


@inlined
def futile(joint: Record) -> float:
    """Torque that has long been pushing a standing joint, and so is not what its pose needs."""
    return float(joint.strain + joint.excess) if joint.strained_s > BRIEF_S else 0.0
