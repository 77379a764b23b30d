"""The part of the feedback that is there even when the arm is exactly on its path.

A velocity that lags by λ, or damping μ on the velocity itself, leaves the bias g·kd·λ·a − μ·v in it.
Driving that feedback to zero would leave a position error, so the output cancels the bias. Least squares over
the last second finds g and μ in

    feedback′ = g·(kp·e + kd·ė)′ − μ·a,

and λ from the measured position and velocity. Without a position, a lag shows as μ = g·kp·λ, so a small μ is
taken for a lag, and one near kd for damping. A feedback that the equation does not fit, such as a
Cartesian impedance, is left alone. What a failed sensor does not read takes the place of λ·a.
"""

from typing import Annotated, TypeAlias

from cmac_service.control.records import Table, smoothed, table_of, within
from cmac_service.control.torque.settings import Joint
from cmac_service.control.torque.signals import LONGEST_LAG_S, Rates
from cmac_service.control.torque.standin import Standin
from cmac_service.kernels.jit import inner

FIT_S = 1.0
LEAST_ACCELERATION = 0.01  # In top speeds a second. Less says nothing of λ and μ.
MISFIT = 0.3  # The share of the feedback's mean square at which the equation is not believed at all.


class Fit:
    """Means of products of rates: feedback f, law l, desired velocity a, and the velocity's shortfall s."""

    ff: float
    fl: float
    fa: float
    ll: float
    la: float
    aa: float
    sa: float
    lagging: float  # λ·a: what the measured velocity lacks.
    bias: float


Fits: TypeAlias = Annotated[Table[Fit], table_of(Fit)]


@inner
def note_rates(fit: Fit, rates: Rates, dt: float) -> None:
    """Add `dt` seconds to the means."""
    f, law, a = rates.feedback, rates.law, rates.desired_velocity
    fit.ff, fit.fl = smoothed(fit.ff, f * f, dt, FIT_S), smoothed(fit.fl, f * law, dt, FIT_S)
    fit.fa, fit.ll = smoothed(fit.fa, f * a, dt, FIT_S), smoothed(fit.ll, law * law, dt, FIT_S)
    fit.la, fit.aa = smoothed(fit.la, law * a, dt, FIT_S), smoothed(fit.aa, a * a, dt, FIT_S)
    fit.sa = smoothed(fit.sa, (rates.position - rates.velocity) * a, dt, FIT_S)


@inner
def solve(fit: Fit, joint: Joint) -> tuple[float, float, float]:
    """g, μ, and the share of the feedback that they leave unexplained. Without evidence: 1, 0 and 0."""
    least = (LEAST_ACCELERATION * joint.top_speed) ** 2
    aa, prior = fit.aa + least, least * (LEAST_ACCELERATION * joint.kd) ** 2
    ll, fl, ff = fit.ll - fit.la**2 / aa, fit.fl - fit.fa * fit.la / aa, fit.ff - fit.fa**2 / aa
    gain = (fl + prior) / (ll + prior)
    return gain, (gain * fit.la - fit.fa) / aa, 1 - gain * (fl + prior) / (ff + prior)


@inner
def is_negated(fit: Fit, joint: Joint) -> bool:
    """Whether the equation fits well with a g that is clearly negative."""
    gain, _, misfit = solve(fit, joint)
    return gain < -MISFIT and misfit < MISFIT


@inner
def estimate_bias(
    fit: Fit,
    joint: Joint,
    standin: Standin,
    misfit: float,
    has_position: bool,
    velocity: float,
    change: float,
    dt: float,
) -> None:
    """Set `lagging` and `bias` at a desired `velocity`, which has just changed by `change`.

    `misfit` is that of the worst joint, because a coupled feedback shows in some joints only.
    """
    gain, damping, _ = solve(fit, joint)
    trust = min(max(2 * (1 - misfit / MISFIT), 0.0), 1.0) if gain > 0 else 0.0
    if has_position:
        lag_s = within(fit.sa / (fit.aa + (LEAST_ACCELERATION * joint.top_speed) ** 2), LONGEST_LAG_S)
    else:
        lag_s = damping / (gain * joint.kp) if trust else 0.0
        is_lag = min(max(2 - abs(lag_s) / LONGEST_LAG_S, 0.0), 1.0)
        lag_s *= trust * is_lag
        damping *= (1 - is_lag) * (damping > gain * joint.kd / 2)
    fit.lagging = smoothed(fit.lagging, lag_s * within(change, joint.top_speed) / dt, dt, abs(lag_s))
    lacking = standin.unread if standin.doubt_s else fit.lagging
    fit.bias = joint.biased * trust * within(gain * joint.kd * lacking - damping * velocity, 2 * joint.limit)
