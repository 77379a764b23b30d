"""Noticing that a joint rings, and calming it before the guard has to trip.

The gains say little about a loop's delay and damping, so the observer adapts. Ringing that is slow for the
gains means a joint heavier than they suggest, and M̂ is raised. Fast ringing means delay, and the observer slows.
"""

import math

from cmac_service.control.records import Record, smoothed
from cmac_service.jit import inlined, inner

SWINGS = 5  # In a row, of like length and hardly shrinking. One that grows counts twice.
SMALL, LARGE, VIOLENT = 0.01, 0.05, 0.2  # From peak to peak.
MOST_SLOWDOWN, MOST_HEAVINESS, MOST_DAMPING = 32.0, 16.0, 3.0
FIRST_PATIENCE_S = 60.0  # Of calm, before a slowed observer tries a step faster. It doubles with each try.


@inlined
def follow_reference(arm: Record, speed: float, acceleration: float, elapsed_s: float) -> None:
    arm.speed = smoothed(arm.speed, speed, elapsed_s, 1.0)
    arm.acceleration = smoothed(arm.acceleration, acceleration, elapsed_s, 1.0)
    if arm.slowdown > 1 and arm.now_s - arm.alarm_s > FIRST_PATIENCE_S + arm.patience_s:
        arm.slowdown, arm.alarm_s = arm.slowdown / 2, arm.now_s
        arm.patience_s = 2 * arm.patience_s + FIRST_PATIENCE_S


@inner
def watch_swings(arm: Record, joint: Record, elapsed_s: float) -> bool:
    """Follow the feedback from peak to peak. Return whether it rings beyond cure."""
    joint.wave = smoothed(joint.wave, joint.feedback, elapsed_s, 0.003)
    retreat = joint.direction * (joint.extreme - joint.wave)
    if retreat <= 0:
        joint.extreme, joint.extreme_s = joint.wave, arm.now_s
    noise = joint.kd * joint.noise * math.sqrt(arm.dt / (arm.dt + 0.006))
    if retreat < min(SMALL * joint.limit + 6 * noise, VIOLENT * joint.limit):
        return False
    _turn(arm, joint)
    if joint.swings < SWINGS:
        return False
    joint.swings = 2
    return _calm(arm, joint)


@inlined
def is_ringing(arm: Record, joint: Record) -> bool:
    recent = arm.now_s - joint.turn_s < 2 * joint.swing_s
    return bool(recent and joint.swings > 1 and joint.swing > 2 * LARGE * joint.limit)


@inlined
def _turn(arm: Record, joint: Record) -> None:
    swing, swing_s = abs(joint.extreme - joint.turn), joint.extreme_s - joint.turn_s
    regular = abs(swing_s - joint.swing_s) < 0.25 * swing_s + arm.dt and 0.75 < swing / joint.swing < 3
    # The reference itself makes the feedback swing, at up to about three times its own frequency.
    forced = min(40.0, 2 * math.sqrt(arm.acceleration / (arm.speed + 0.03)))
    if swing_s * max(forced, 3.0) > math.pi:
        joint.swings = 0
    elif regular or min(swing, joint.swing) > VIOLENT * joint.limit:
        joint.swings += 2 if joint.swings > (1 if swing_s < 0.06 else 2) and swing > 1.1 * joint.swing else 1
    else:
        joint.swings = 1
    joint.swing, joint.swing_s, joint.turn, joint.turn_s = swing, swing_s, joint.extreme, joint.extreme_s
    joint.direction, joint.extreme, joint.extreme_s = -joint.direction, joint.wave, arm.now_s


@inlined
def _calm(arm: Record, joint: Record) -> bool:
    """Small ringing may be a gear's ripple, which no caution removes, so it earns only a little."""
    swing = joint.swing / joint.limit
    if _add_damping(arm, joint, math.pi / joint.swing_s):
        return False
    since_s = arm.now_s - arm.alarm_s
    if since_s < 2.5 * joint.swing_s:  # Another joint has just raised this alarm.
        return False
    lasts = since_s < 2 * SWINGS * joint.swing_s and swing > max(VIOLENT, 0.9 * arm.alarm_swing)
    hopeless = arm.slowdown == MOST_SLOWDOWN and lasts
    if swing > LARGE:
        joint.damping /= 2
        arm.slowdown = min(MOST_SLOWDOWN, 4 * arm.slowdown)
    elif arm.slowdown < 4:
        arm.slowdown *= 2
    arm.alarm_s, arm.alarm_swing = arm.now_s, swing
    return bool(hopeless)


@inlined
def _add_damping(arm: Record, joint: Record, frequency: float) -> bool:
    """Cure ringing that the controller's want of phase lead explains. Return False if it has to be delay.

    Feedback and observer together are K + B·s + kp/(τ·s), with K = kp + kd/τ and B = kd + damping.
    A joint that rings at ω under them has an inertia of about K/ω².
    """
    time_s, kp, kd = joint.time_s * arm.slowdown, joint.kp, joint.kd
    stiffness, damping = kp + kd / time_s, joint.damping / arm.slowdown
    lead = ((kd + damping) * frequency - kp / (time_s * frequency)) / stiffness
    if lead > arm.t[10] or (damping >= MOST_DAMPING * kd and time_s * frequency > 2):
        return False
    joint.inertia = min(stiffness / frequency**2, MOST_HEAVINESS * kd**2 / (4 * kp))
    if time_s * frequency < 2 and (joint.swing > LARGE * joint.limit or time_s < 0.04):
        joint.time_s, time_s = arm.t[11] * joint.time_s, arm.t[11] * time_s
    stiffness = kp + kd / time_s
    wanted = math.sqrt(joint.inertia * stiffness) + joint.inertia * kp / (time_s * stiffness) - kd
    joint.damping = arm.slowdown * min(max(wanted, 1.3 * damping), MOST_DAMPING * kd)
    return True
