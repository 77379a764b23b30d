"""The observer: a fast estimate of the torque that the model misses, added to the output.

    τ · residual′ = applied − predicted − residual + ½ M̂ · slip′

It covers what is not learned yet. Whatever the weights then take over it gives up in the same tick, so their
changes neither jolt the output nor add a second integrator to the loop, however late they come.
"""

from cmac_service.control.records import Record, smoothed, within
from cmac_service.jit import inlined

SHORTEST_S = 0.012  # Of τ. Less leaves too little phase for the delay of a real drive.
SMOOTH_S = 0.01
MOST_JITTER = 0.3  # The share of the rate limit that sensor noise may use up.


@inlined
def follow_slip(arm: Record, joint: Record, change: float, elapsed_s: float) -> None:
    """Take in the change of the velocity error. Its third difference is nearly all sensor noise."""
    joint.slip_rate = smoothed(joint.slip_rate, change / elapsed_s, elapsed_s, arm.t[2])
    bend = change - joint.slip_change
    joint.noise = smoothed(joint.noise, 0.28 * abs(bend - joint.slip_bend), elapsed_s, min(arm.now_s, 2.0))
    joint.slip_change, joint.slip_bend = change, bend


@inlined
def hand_over(joint: Record, learned: float) -> None:
    """Give up what the weights have `learned` here since the last tick. A larger change came from `update`."""
    joint.residual -= within(learned, abs(joint.residual) + 0.01 * joint.limit)


@inlined
def correction(arm: Record, joint: Record, missing: float, lead: int, elapsed_s: float) -> float:
    """How far the residual should move, when the applied torque exceeds the prediction by `missing`."""
    mass = joint.damping * joint.time_s
    excess = missing - joint.residual + mass * joint.slip_rate
    joint.excess = smoothed(joint.excess, excess, elapsed_s, SMOOTH_S)
    # What the rate limit holds back is already on its way: it must not be asked for again, nor taken back.
    beyond = excess + joint.withheld
    excess = min(max(0.0, min(excess, beyond)), max(excess, beyond))
    jitter = joint.noise * (joint.kd + mass / (arm.t[2] + arm.dt))
    quiet_s = arm.dt * jitter / (MOST_JITTER * joint.max_step)
    time_s = max(joint.time_s * arm.slowdown, quiet_s) + 2 * lead * arm.dt
    return float(excess * min(0.5, elapsed_s / time_s))
