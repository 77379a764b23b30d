"""Give each rival its best settings, by a search on the very arm and task on which it is then judged."""

import itertools
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import cache, partial
from typing import Any, NamedTuple

import numpy as np

from arm_demo.rivals import (
    Approximator,
    ClassicalCmac,
    ComputedTorque,
    FeedbackOnly,
    Integral,
    LeadWithIntegral,
    Observer,
)
from arm_demo.simulation import Feedforward
from arm_demo.trajectories import CYCLE_S
from arm_demo.trial import Trial

Point = tuple[float, ...]
ModelFactory = Callable[[dict[str, Any]], Approximator]

PD, OBSERVER, LMS = "PD", "observer", "LMS"
EDGY_OBSERVER, EDGY_LMS = "observer, no margin", "LMS, no margin"

INTEGRAL_TIMES = [0.025 * 2**k for k in range(5)]
OBSERVER_TIMES = [0.001 * 2**k for k in range(9)]
OBSERVER_INERTIAS = [0.25, 0.5, 1.0, 2.0]
INTEGRAL_GAINS_PER_S = [0.3, 2.0, 5.0, 12.0, 30.0, 80.0]
LMS_RATES_PER_S = [3.0**k for k in range(7)]  # One tick's rate is this over the ticks a second.


class Tuned(NamedTuple):
    controller: Feedforward
    settings: str


def tuners(new_model: ModelFactory) -> dict[str, Callable[[Trial], Tuned]]:
    """Every rival by name. `new_model` makes a model with `predict` and `update` from a spec."""
    return {
        PD: lambda _: Tuned(FeedbackOnly(), "the gains that all share"),
        "PID": tune_integral,
        OBSERVER: partial(tune_observer, margins=True),
        EDGY_OBSERVER: partial(tune_observer, margins=False),
        LMS: partial(tune_classical_cmac, new_model=new_model, margins=True),
        EDGY_LMS: partial(tune_classical_cmac, new_model=new_model, margins=False),
        "computed torque": tune_computed_torque,
    }


def search(
    cost: Callable[..., float],
    *axes: Sequence[float],
    allowed: Callable[..., bool] = lambda *_: True,
    factors: Sequence[float] = (1.5, 1.2, 1.1),
) -> Point:
    """The cheapest point of a grid, moved by each of `factors` in turn. An allowed point beats any other."""
    cost, allowed = cache(cost), cache(allowed)

    def best_of(points: Sequence[Point]) -> Point:
        ranked = sorted(points, key=lambda point: cost(*point))
        return next((point for point in ranked if allowed(*point)), ranked[0])

    best = best_of(list(itertools.product(*axes)))
    for factor in factors:
        steps = itertools.product((1, factor, 1 / factor), repeat=len(axes))
        best = best_of([tuple(value * by for value, by in zip(best, step, strict=True)) for step in steps])
    return best


def tune_integral(trial: Trial) -> Tuned:
    """The least error over two cycles without the payload and three with it."""
    short, integral = replace(trial, cycles=5, unloaded=2), partial(Integral, trial.robot, trial.conditions)
    (time_s,) = search(lambda time_s: sum(short.errors(integral(time_s))), INTEGRAL_TIMES)
    return Tuned(integral(time_s), f"integral time {1000 * time_s:.3g} ms")


def tune_lead(trial: Trial, skipped: int = 1) -> Tuned:
    """For position commands: the least error after `skipped` cycles.

    Each joint's lead starts from its own lag, fitted to what the servo does alone.
    """
    rate_hz, skipped = trial.conditions.rate_hz, min(skipped, trial.cycles - 1)
    errors = np.vstack([trace.error for trace in trial.traces(FeedbackOnly())])
    speeds = np.hsplit(trial.trajectory(np.arange(len(errors)) * trial.cycles * CYCLE_S / len(errors)), 3)[1]
    lags_s = np.array(
        [np.linalg.lstsq(np.c_[v, np.ones_like(v)], e)[0][0] for v, e in zip(speeds.T, errors.T, strict=True)]
    )

    def cost(ki: float, share: float) -> float:
        mrad = trial.errors(LeadWithIntegral(share * lags_s, ki, rate_hz))[skipped:]
        return float(np.nan_to_num(np.linalg.norm(mrad), nan=np.inf))

    (ki,) = search(lambda ki: cost(ki, 1), INTEGRAL_GAINS_PER_S, factors=(1.5, 1.2))
    (share,) = search(partial(cost, ki), [1.0], factors=(1.04, 1.02, 1.01))
    settings = f"mean lead {1000 * share * lags_s.mean():.3g} ms, integral {ki:.2g} a second"
    return Tuned(LeadWithIntegral(share * lags_s, ki, rate_hz), settings)


def tune_observer(trial: Trial, *, margins: bool) -> Tuned:
    """The least error in the second cycle, by which it has settled."""
    observer = partial(Observer, trial.robot, trial.conditions)
    time_s, inertia = _least_error(
        replace(trial, cycles=2), observer, margins, OBSERVER_TIMES, OBSERVER_INERTIAS
    )
    return Tuned(observer(time_s, inertia), f"low-pass {1000 * time_s:.3g} ms, inertia × {inertia:.2g}")


def tune_computed_torque(trial: Trial) -> Tuned:
    """Masses 20% too light or too heavy, whichever harms less."""
    short = replace(trial, cycles=1, payload_kg=0)
    masses = min(0.8, 1.2, key=lambda masses: short.errors(ComputedTorque(trial.robot, masses)))
    return Tuned(ComputedTorque(trial.robot, masses), f"masses × {masses}")


def tune_classical_cmac(trial: Trial, new_model: ModelFactory, *, margins: bool) -> Tuned:
    """The least error in the third cycle."""
    cmac = partial(classical_cmac, trial, new_model)
    (rate,) = _least_error(replace(trial, cycles=3), cmac, margins, LMS_RATES_PER_S)
    return Tuned(cmac(rate), f"rate {rate:.3g} a second")


def classical_cmac(trial: Trial, new_model: ModelFactory, rate_per_s: float) -> ClassicalCmac:
    """An LMS model on the learner's own terms."""
    rate_hz = trial.conditions.rate_hz
    learner = {"kind": "lms", "rate": min(rate_per_s / rate_hz, 1.9)}
    return ClassicalCmac(trial.robot, new_model({**trial.robot.spec(rate_hz), "learner": learner}))


def _least_error(
    trial: Trial, make: Callable[..., Feedforward], margins: bool, *axes: Sequence[float]
) -> Point:
    """Of the stable settings; with `margins`, of those that are stable in every stress case too.

    Observer and LMS both act as extra loop gain, so their error falls until the loop oscillates.
    Without margins the search ends at that edge, where nobody would run a real arm.
    """
    trial = replace(trial, payload_kg=0)
    checks = [*(reversed(trial.stressed().values()) if margins else []), trial]
    return search(
        lambda *point: trial.errors(make(*point))[-1],
        *axes,
        allowed=lambda *point: all(check.is_stable(make(*point)) for check in checks),
    )
