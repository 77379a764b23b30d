"""An arm network's arrays, as a model file holds them.

It also holds the products, lengths and priors of its weights, so a later preset cannot change them.
"""

from collections.abc import Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray

from cmac_client.errors import BadFile
from cmac_service.arm.estimate import TALLY, Estimate
from cmac_service.arm.friction import TURNING_LENGTHS
from cmac_service.arm.plan import Plan, Priors, cut_short
from cmac_service.arm.signals import SIGNALS
from cmac_service.arm.standstill import no_standstill
from cmac_service.kernels.jit import Vector
from cmac_service.kernels.stored import stored_array

_PRIORS = ("noise", "own", "shared", "load")
_EARLIER_LENGTHS = (2e-4, 1e-3, 5e-3)  # rad, where `TURNING_LENGTHS` are today. Format 2 holds none.


def to_arrays(
    plan: Plan, priors: Priors, estimate: Estimate, previous: Vector, standstill: Vector
) -> dict[str, NDArray[Any]]:
    """Copies of all arrays. `previous` is the last full row that friction's memory goes on from, or empty."""
    arrays = _learned(estimate) | {f"priors.{name}": getattr(priors, name) for name in _PRIORS}
    arrays |= {"products": plan.products, "previous": previous, "standstill": standstill}
    if np.isfinite(plan.lengths).all():  # Position commands have other signals there, with no length.
        arrays["lengths"] = plan.lengths
    return {f"arm.{name}": array.copy() for name, array in arrays.items()}


def stored_preset(plan: Plan, priors: Priors, arrays: Mapping[str, NDArray[Any]]) -> tuple[Plan, Priors]:
    """The plan and the priors, with the stored products, lengths and variances."""
    known = plan.products
    plan, priors = cut_short(plan, priors, np.size(arrays.get("arm.products", ())))
    products = _like(arrays, "products", plan.products).copy()
    variances = {name: _like(arrays, f"priors.{name}", getattr(priors, name)).copy() for name in _PRIORS}
    lengths = plan.lengths
    if "arm.lengths" in arrays:
        lengths = _like(arrays, "lengths", lengths).copy()
    elif np.isfinite(lengths).all():
        lengths = lengths * np.resize(np.divide(_EARLIER_LENGTHS, TURNING_LENGTHS), len(lengths))
    kinds = (products[products > 0] - 1) % SIGNALS
    is_motor = products > SIGNALS * len(plan.joints)
    if (
        (products < 0).any()
        or not np.isin(products[is_motor], known).all()
        or not np.isin(kinds, (known[known > 0] - 1) % SIGNALS).all()
        or any((array < 0).any() for array in variances.values())
        or not variances["noise"].all()
        or (lengths <= 0).any()
        or (np.isinf(lengths) != np.isinf(plan.lengths)).any()
    ):
        raise BadFile("the stored products, lengths or priors do not suit this arm")
    return plan._replace(products=products, lengths=lengths), priors._replace(**variances)


def load(plan: Plan, estimate: Estimate, row_width: int, arrays: Mapping[str, NDArray[Any]]) -> Vector:
    """Fill an estimate that no one reads yet, and return the stored `previous`."""
    for name, array in _learned(estimate).items():
        np.copyto(array, _like(arrays, name, array))
    covariance = estimate.covariance
    counts = [estimate.tally[name] for name in TALLY.names or ()]
    if any(
        (a < 0).any() for a in (covariance.own_diagonal, covariance.shared_diagonal, estimate.errors, *counts)
    ):
        raise BadFile("the stored factor is not that of a covariance, or a stored count is negative")
    size = row_width if np.size(arrays.get("arm.previous", ())) else 0
    return _like(arrays, "previous", np.empty(size)).copy()


def stored_standstill(joints: int, arrays: Mapping[str, NDArray[Any]]) -> Vector:
    """The standstill that `update` was in. A file need not hold one."""
    none = no_standstill(joints)
    return _like(arrays, "standstill", none).copy() if "arm.standstill" in arrays else none


def _learned(estimate: Estimate) -> dict[str, NDArray[Any]]:
    weights = estimate.weights
    return {
        "weights.own": weights.own,
        "weights.shared": weights.shared,
        "weights.links": weights.links,
        **{f"covariance.{name}": array for name, array in estimate.covariance._asdict().items()},
        **{f"tally.{name}": estimate.tally[name] for name in TALLY.names or ()},
        "errors": estimate.errors,
    }


def _like(arrays: Mapping[str, NDArray[Any]], name: str, model: NDArray[Any]) -> NDArray[Any]:
    return stored_array(arrays, f"arm.{name}", model.dtype, model.shape)
