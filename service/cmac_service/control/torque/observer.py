"""The observer: an estimate d of the torque that the model misses, added to the output.

    T·d′ = r − d,   r = applied + M̂·ë − predicted,   |d| ≤ clip

Whatever the weights take over, d gives up in the same tick, so the two never integrate the same error.
Within its clip it turns PD into PID, with the gains kp + kd/T, kd + M̂/T and kp/T. By Routh's criterion that
is stable on a mass below (kd + M̂/T)·(T + kd/kp), so T follows the joint's inertia, as filed or learned.
"""

import math
from typing import Annotated, NamedTuple, TypeAlias

import numpy as np

from cmac_service.control.records import Table, new_table, smoothed, table_of, within
from cmac_service.control.torque.settings import Joint, Joints
from cmac_service.control.torque.signals import RATES_S
from cmac_service.kernels.jit import inlined, inner


class Tuning(NamedTuple):
    speed: float  # kd/kp over T.
    shortest_s: float  # Of T. Less leaves too little phase for the delay of a real drive.
    damping: float  # M̂/T over kd.
    roll_off_s: float  # Smooths ë, so that the observer adds little gain at a flexible joint's resonance.
    clip: float  # Over the joint's scale,
    clip_in_use: float  # and over its RMS torque lately, since a limit may be loose.


TUNINGS = {
    "yield": Tuning(5, 0.02, 0.5, 0.05, 0.01, 0.3),
    "resist": Tuning(8, 0.012, 1.0, 0.01, 0.4, math.inf),
}
LONGEST_S = 0.05  # Of T for overdamped gains, whose kd/kp says nothing of the loop's speed.
MASS_MARGIN = 2.0  # Coupled joints swing with more inertia than any of them has alone.
IN_USE_S = 4.0


class Observer:
    quickest_s: float  # A setting, as are the next four: T on a light joint.
    damping: float
    roll_off_s: float
    clip: float
    clip_in_use: float
    inertia: float
    torque: float  # The mean square of the applied torque, which rises fast and falls slowly.
    acceleration: float  # ë, smoothed.
    missing: float  # r without M̂·ë, smoothed as the rates are.
    disturbance: float  # d.


Observers: TypeAlias = Annotated[Table[Observer], table_of(Observer)]


def design(joints: Joints, contact: str, tick_s: float) -> Observers:
    """The observers for these gains."""
    tuning, observers = TUNINGS[contact], new_table(Observer, len(joints))
    wanted_s = np.clip(joints["kd"] / joints["kp"] / tuning.speed, tuning.shortest_s, LONGEST_S)
    observers["quickest_s"], observers["clip"] = (
        np.maximum(wanted_s, 3 * tick_s),
        tuning.clip * joints["scale"],
    )
    for name in ("damping", "roll_off_s", "clip_in_use"):
        observers[name] = getattr(tuning, name)
    observers["inertia"] = joints["inertia"]
    return observers


@inlined
def time_of(observer: Observer, joint: Joint) -> float:
    """T."""
    stable_s = MASS_MARGIN * observer.inertia / ((1 + observer.damping) * joint.kd) - joint.kd / joint.kp
    return max(observer.quickest_s, stable_s)


@inner
def observe(
    observer: Observer,
    joint: Joint,
    missing: float,
    acceleration: float,
    learned: float,
    applied: float,
    share: float,
    lead_s: float,
    dt: float,
) -> None:
    """Follow the `missing` torque and ë, less what the weights have just `learned` here.

    It may use `share` of its clip, and returns gently to zero if that is 0.
    A reply that acts `lead_s` later adds that much delay to the loop, and T grows by twice as much.
    """
    time_s = time_of(observer, joint)
    observer.torque = smoothed(
        observer.torque, applied**2, dt, IN_USE_S / (4 if applied**2 > observer.torque else 1)
    )
    observer.acceleration = smoothed(observer.acceleration, acceleration, dt, observer.roll_off_s)
    observer.missing = smoothed(observer.missing, missing, dt, RATES_S)
    residual = missing + observer.damping * joint.kd * time_s * observer.acceleration
    estimate = observer.disturbance - learned if share else observer.disturbance
    estimate = smoothed(estimate, residual if share else 0.0, dt, max(time_s + 2 * lead_s - dt / 2, 0.0))
    in_use = observer.clip_in_use * math.sqrt(observer.torque) if observer.torque else 0.0
    observer.disturbance = within(estimate, min(observer.clip, in_use) * (share or 1.0))
