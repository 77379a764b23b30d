"""Noticing that a joint rings, and calming it before the guard has to trip.

The gains say little about a loop's delay and damping, so the observer adapts. Ringing that is slow for the
gains means a joint heavier than they suggest, and M̂ is raised. Fast ringing means delay, and the observer slows.
"""

import math

from cmac_service.control.records import Record, smoothed
from cmac_service.jit import inlined, inner

SWINGS = 4  # In a row, of like length and hardly shrinking.
SMALL, LARGE, VIOLENT = 0.01, 0.05, 0.3  # From peak to peak.
MOST_SLOWDOWN, MOST_HEAVINESS = 32.0, 8.0
FIRST_PATIENCE_S = 10.0  # Before a slowed observer tries a step faster. It doubles with each try.


@inlined
def follow_reference(arm: Record, speed: float, acceleration: float, elapsed_s: float) -> None:
    arm.speed = smoothed(arm.speed, speed, elapsed_s, 1.0)
    arm.acceleration = smoothed(arm.acceleration, acceleration, elapsed_s, 1.0)


@inner
def watch_swings(arm: Record, joint: Record, elapsed_s: float) -> bool:
    """Follow the feedback from peak to peak. Return whether it rings beyond cure."""
    if joint.slowdown > 1 and arm.now_s > joint.retry_s:
        joint.slowdown /= 2
        joint.patience_s = 2 * max(joint.patience_s, FIRST_PATIENCE_S)
        joint.retry_s = arm.now_s + FIRST_PATIENCE_S
    joint.wave = smoothed(joint.wave, joint.feedback, elapsed_s, 0.003)
    retreat = joint.direction * (joint.extreme - joint.wave)
    if retreat <= 0:
        joint.extreme, joint.extreme_s = joint.wave, arm.now_s
    noise = joint.kd * joint.noise * math.sqrt(arm.dt / (arm.dt + 0.006))
    if retreat < min(max(SMALL * joint.limit, 6 * noise), VIOLENT * joint.limit):
        return False
    _turn(arm, joint)
    if joint.swings < SWINGS:
        return False
    joint.swings = 0
    return _calm(arm, joint)


@inlined
def _turn(arm: Record, joint: Record) -> None:
    swing, swing_s = abs(joint.extreme - joint.turn), joint.extreme_s - joint.turn_s
    regular = abs(swing_s - joint.swing_s) < 0.35 * swing_s + arm.dt and swing > 0.75 * joint.swing
    # The reference itself makes the feedback swing, at up to about three times its own frequency.
    forced = min(40.0, 3 * math.sqrt(arm.acceleration / (arm.speed + 0.01)))
    if swing_s * max(forced, 3.0) > math.pi:
        joint.swings = 0
    else:
        joint.swings = joint.swings + 1 if regular or swing > VIOLENT * joint.limit else 1
    joint.swing, joint.swing_s, joint.turn, joint.turn_s = swing, swing_s, joint.extreme, joint.extreme_s
    joint.direction, joint.extreme, joint.extreme_s = -joint.direction, joint.wave, arm.now_s


@inlined
def _calm(arm: Record, joint: Record) -> bool:
    """Small ringing may be a gear's ripple, which no caution removes, so it earns only a little."""
    large = joint.swing > LARGE * joint.limit
    # The observer's own mode turns at about √(kd / (M τ)), which tells the inertia M in units of M̂.
    ratio = joint.kp / joint.kd
    heaviness = 4 * ratio * (ratio + max(1 / 0.012 if ratio > 10.4 else 8 * ratio, 0) / joint.slowdown) * (joint.swing_s / math.pi) ** 2
    if heaviness > 2 * joint.heaviness and joint.heaviness < (MOST_HEAVINESS if large else 4):
        joint.heaviness *= 2
        return False
    hopeless = joint.slowdown >= MOST_SLOWDOWN and joint.swing > 2 * LARGE * joint.limit
    if large or joint.slowdown < 4:
        joint.slowdown = min(MOST_SLOWDOWN, joint.slowdown * (4 if joint.swing > VIOLENT * joint.limit else 2))
    joint.retry_s = arm.now_s + max(joint.patience_s, FIRST_PATIENCE_S)
    return bool(hopeless)
