"""The limits that a real-time client keeps: the model's own, which its caller may tighten."""

from collections.abc import Sequence
from math import inf
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from cmac_client.calls import numbers
from cmac_client.errors import BadInput
from cmac_client.messages import Description

DEFAULT_RATE_LIMIT = 1000.0  # Per second, for an output whose spec gives none,
FULL_SCALE_S = 0.1  # and no faster than its whole limit in this time.


class Limits(NamedTuple):
    """One entry for each output, in its unit. Rates are per second, and infinity is no limit."""

    limit: Sequence[float]
    rate_limit: Sequence[float]
    total_rate_limit: Sequence[float]  # Of feedback plus feedforward,
    usual_total_rate: Sequence[float]  # and what that keeps to unless the replies move faster.
    position_range: Sequence[Sequence[float]] = ()  # Of desired position plus offset, for position commands.


def limits_of(
    model: Description,
    limit: ArrayLike | None,
    rate_limit: ArrayLike | None,
    total_rate_limit: ArrayLike | None,
) -> Limits:
    """Each of the caller's limits is None, one number, or one for each output."""
    limits = _tightest(model.limit, limit, "limit")
    rates = [
        min(DEFAULT_RATE_LIMIT, most / FULL_SCALE_S) if rate is None else rate
        for rate, most in zip(model.rate_limit, limits, strict=True)
    ]
    totals = _tightest(model.total_rate_limit or [None] * len(limits), total_rate_limit, "total_rate_limit")
    return Limits(
        limits,
        _tightest(rates, rate_limit, "rate_limit"),
        totals,
        _tightest(model.usual_total_rate or totals, totals, "total_rate_limit"),
        [bounds or (-inf, inf) for bounds in model.position_range or ()],
    )


def _tightest(own: Sequence[float | None], given: ArrayLike | None, what: str) -> list[float]:
    array, count = numbers(inf if given is None else given, what), len(own)
    if array.shape not in ((1,), (count,)) or not (array > 0).all():
        raise BadInput(f"{what} is one positive number, or {count}; got {given!r:.80}")
    return [float(value) for value in np.minimum([inf if limit is None else limit for limit in own], array)]
