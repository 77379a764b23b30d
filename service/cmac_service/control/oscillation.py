"""Noticing that a joint rings, and calming it before the guard has to trip.

The gains say little about a loop's delay and damping, but the frequency of ringing does. If the controller
has little phase lead there, the joint is heavier than its gains suggest, and its observer adds damping.
Otherwise the cause is delay, and all the observers slow down.
"""

import math

from cmac_service.control.records import Record, smoothed
from cmac_service.control.signals import smoothed_noise
from cmac_service.control.stall import is_stuck
from cmac_service.kernels.jit import inlined

SWINGS = 5  # In a row, of like length and hardly shrinking. Fewer will do if they grow or are large.
SMALL, LARGE, VIOLENT = 0.01, 0.05, 0.2  # From peak to peak.
QUICK_S = 0.06  # Friction and changes of load make no train of swings as short as this.
START_S = 2.0  # Gains that do not suit the observer show it by then, so less evidence will do.
WAVE_S = 0.003
ENOUGH_LEAD = 0.7  # The tangent of 35°.
MOST_SLOWDOWN = 32.0
MOST_DAMPING = 3.0  # Times kd.
MOST_INERTIA = 4.0  # Times kd² / kp: a damping ratio of a quarter.
PATIENCE_S = 60.0  # Of calm, before slowed observers try a step faster. It doubles with each try.


@inlined
def watch_swings(arm: Record, joint: Record, dt: float) -> bool:
    """Follow the feedback from peak to peak, and answer ringing. Return whether it is beyond cure."""
    if is_stuck(joint):  # Friction makes swings of its own.
        joint.swings = 0
    joint.wave = smoothed(joint.wave, joint.feedback, dt, WAVE_S)
    retreat = joint.direction * (joint.extreme - joint.wave)
    if retreat <= 0:
        joint.extreme, joint.extreme_s = joint.wave, arm.now_s
    noise = 6 * smoothed_noise(joint.feedback_noise, arm.dt, WAVE_S)
    # A loop with long ticks can ring from one to the next, which passes for noise. Its size gives it away.
    most_noise = min(max(LARGE, (WAVE_S / arm.dt) ** 2), 1.0) * joint.scale
    if retreat < SMALL * joint.scale + min(noise, most_noise):
        return False
    _turn(arm, joint)
    if joint.swings < SWINGS:
        return False
    joint.swings = 2
    return not _add_damping(arm, joint, math.pi / max(joint.swing_s, arm.dt)) and _slow_down(arm, joint)


@inlined
def watch_demand(arm: Record, joint: Record, change: float, dt: float) -> None:
    """A motion that asks for more than the rate limit leaves swings in the feedback that are not ringing."""
    joint.demand = smoothed(joint.demand, change * arm.dt / (dt * joint.max_step), dt, 0.05)
    if abs(joint.demand) > 0.7:
        arm.outrun_s = arm.now_s + 0.5


@inlined
def is_ringing(arm: Record, joint: Record) -> bool:
    recent = arm.now_s - joint.turn_s < 2 * joint.swing_s
    return bool(recent and joint.swings > 1 and joint.swing > 2 * LARGE * joint.scale)


@inlined
def regain_speed(arm: Record) -> None:
    if arm.slowdown > 1 and arm.now_s - arm.alarm_s > PATIENCE_S + arm.patience_s:
        arm.slowdown, arm.alarm_s = max(1.0, arm.slowdown / 2), arm.now_s
        arm.patience_s = 2 * arm.patience_s + PATIENCE_S


@inlined
def _turn(arm: Record, joint: Record) -> None:
    swing, swing_s = abs(joint.extreme - joint.turn), joint.extreme_s - joint.turn_s
    joint.swings = _count(arm, joint, swing, swing_s)
    joint.swing, joint.swing_s, joint.turn, joint.turn_s = swing, swing_s, joint.extreme, joint.extreme_s
    joint.direction, joint.extreme, joint.extreme_s = -joint.direction, joint.wave, arm.now_s


@inlined
def _count(arm: Record, joint: Record, swing: float, swing_s: float) -> int:
    """The evidence of ringing after one more swing: about the number of like swings in a row."""
    # The reference itself makes the feedback swing, at up to about twice its own frequency in rad/s.
    forced = min(max(3.0, 2 * math.sqrt(arm.acceleration / (arm.speed + 0.03))), 40.0)
    quick = swing_s < QUICK_S
    if swing_s * forced > math.pi or (
        arm.now_s < arm.outrun_s and not quick and swing < 2 * VIOLENT * joint.scale
    ):
        return 0
    growth = swing / (joint.swing + 1e-300)
    regular = abs(swing_s - joint.swing_s) < 0.25 * swing_s + arm.dt and 0.75 < growth < 3
    violent = min(swing, joint.swing) > VIOLENT * joint.scale and arm.jolted_s == 0
    if not (regular or violent):  # Ringing starts from rest with a swing that is short and low.
        return 2 if 0.5 * swing_s < joint.swing_s < 2 * swing_s and 1 < growth < 4 else 1
    telling = swing > (LARGE if quick or arm.now_s < START_S else VIOLENT) * joint.scale
    if joint.swings > 1 and growth > 0.95 and telling and arm.slowdown < 4:
        return SWINGS
    grows = growth > 1.1 and joint.swings > (1 if quick else 2)
    return int(joint.swings) + (2 if grows else 1)


@inlined
def _add_damping(arm: Record, joint: Record, frequency: float) -> bool:
    """Cure ringing that want of phase lead explains. Return False if it needs another cure.

    Feedback and observer together are K + B·s + kp/(τ·s), with K = kp + kd/τ and B = kd + damping. A joint
    that rings at ω under them has an inertia of about K/ω², and B is chosen for a damping ratio of a half.
    """
    time_s, kp, kd = joint.time_s * arm.slowdown, joint.kp, joint.kd
    stiffness, damping, is_slow = kp + kd / time_s, joint.damping / arm.slowdown, time_s * frequency > 2
    lead = ((kd + damping) * frequency - kp / (time_s * frequency)) / stiffness
    if lead > ENOUGH_LEAD or (is_slow and damping >= MOST_DAMPING * kd):
        return False
    if time_s * frequency > 4:  # So slow an observer is not the cause.
        return bool(joint.swing < 2 * VIOLENT * joint.scale)
    inertia = min(stiffness / frequency**2, MOST_INERTIA * kd**2 / kp)
    joint.inertia = min(
        inertia, 2.5 * joint.inertia
    )  # One alarm may be false, and too much spoils the lessons.
    if not is_slow and (joint.swing > LARGE * joint.scale or time_s < 0.04):
        joint.time_s, time_s = 1.5 * joint.time_s, 1.5 * time_s
    stiffness = kp + kd / time_s
    wanted = math.sqrt(inertia * stiffness) + inertia * kp / (time_s * stiffness) - kd
    joint.damping = arm.slowdown * min(max(wanted, 1.3 * damping), MOST_DAMPING * kd)
    return True


@inlined
def _slow_down(arm: Record, joint: Record) -> bool:
    """Return whether violent ringing has gone on for seconds, with the observers at their slowest."""
    swing, since_s = joint.swing / joint.scale, arm.now_s - arm.alarm_s
    if since_s < 2.5 * joint.swing_s:  # Another joint has just raised this alarm.
        return False
    if arm.slowdown < MOST_SLOWDOWN or swing < VIOLENT or since_s > 2 * SWINGS * joint.swing_s:
        arm.helpless_s = 0.0
    else:
        arm.helpless_s += since_s * (3 if swing > 1 else 1)
    if swing > LARGE:
        arm.slowdown, joint.damping = min(MOST_SLOWDOWN, 4 * arm.slowdown), joint.damping / 2
    elif arm.slowdown < 4:  # Small ringing may be a gear's ripple, which no caution removes.
        arm.slowdown *= 2
    arm.alarm_s = arm.now_s
    return bool(arm.helpless_s > 3.0)
