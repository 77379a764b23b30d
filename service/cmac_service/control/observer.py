"""The observer: an estimate d of the torque that the model misses, added to the output.

    T·d′ = r − d,   r = applied + M̂·ë − predicted,   |d| ≤ clip

Whatever the weights take over, d gives up in the same tick, so the two never integrate the same error.
Within its clip it turns PD into PID, with the gains kp + kd/T, kd + M̂/T and kp/T. Its structure is fixed, and
`design` takes T and M̂ from the spec alone.
"""

from typing import Annotated, TypeAlias

import numpy as np

from cmac_service.control.records import Table, new_table, smoothed, table_of, within
from cmac_service.control.settings import Joints
from cmac_service.kernels.jit import Vector, inlined

# For each kind of contact: T over kd/kp, its least value in s, M̂/T over kd, and the clip over the scale.
TUNINGS = {"yield": (1 / 3, 0.025, 0.5, 0.01), "resist": (1 / 8, 0.012, 1.0, 0.4)}
LONGEST_S = 0.05  # Of T for overdamped gains, whose kd/kp says nothing of the loop's speed.
SLOWEST_LOOP = 10.0  # rad/s. With the torque over the acceleration, it bounds the mass that a joint may have.
DAMPING_MARGIN = 1.5  # The heaviest joint could be so many times heavier before the PID swings.


class Observer:
    time_s: float  # T.
    mass: float  # M̂.
    clip: float
    disturbance: float  # d.


Observers: TypeAlias = Annotated[Table[Observer], table_of(Observer)]


def design(joints: Joints, heaviest: Vector, contact: str, tick_s: float) -> Observers:
    """The observers for these gains. `heaviest` bounds each joint's mass, in torque per acceleration."""
    share, least_s, damping, clip = TUNINGS[contact]
    kp, kd, observers = joints["kp"], joints["kd"], new_table(Observer, len(joints))
    # By Routh's criterion, the PID is stable on a mass below (kd + M̂/T)·(T + kd/kp).
    heaviest = np.minimum(heaviest, kp / SLOWEST_LOOP**2)
    stable_s = DAMPING_MARGIN * heaviest / ((1 + damping) * kd) - kd / kp
    observers["time_s"] = np.maximum(
        np.clip(share * kd / kp, least_s, LONGEST_S), np.maximum(stable_s, 3 * tick_s)
    )
    observers["mass"] = damping * kd * observers["time_s"]
    observers["clip"] = clip * joints["scale"]
    return observers


def delay_margins(joints: Joints, observers: Observers, masses: Vector) -> Vector:
    """For each joint as a rigid mass, the delay in s at which PD with the unclipped observer is unstable."""
    margins = []
    for kp, kd, time_s, own, mass in zip(
        joints["kp"], joints["kd"], observers["time_s"], observers["mass"], masses, strict=True
    ):
        d, p, i = kd + own / time_s, kp + kd / time_s, kp / time_s
        # At the crossover, |d·s² + p·s + i| = mass·ω³. That is a cubic in ω².
        speed = np.sqrt(np.roots([mass**2, -(d**2), 2 * d * i - p**2, -(i**2)]).real.max())
        margins.append(np.arctan2(d * speed**2 - i, p * speed) / speed)
    return np.array(margins)


@inlined
def observe(
    observer: Observer, residual: float, learned: float, clip: float, lead_s: float, dt: float
) -> None:
    """Follow `residual`, less what the weights have `learned` here since the last tick.

    A reply that acts `lead_s` later adds that much delay to the loop, and T grows by twice as much.
    """
    estimate = smoothed(observer.disturbance - learned, residual, dt, observer.time_s + 2 * lead_s - dt / 2)
    observer.disturbance = within(estimate, clip)
