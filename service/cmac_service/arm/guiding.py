"""Whether an arm's gravity is known well enough for friction alone to hold it, all over its ranges.

    κ · variance(q, kg) ≤ friction²     at every joint and pose

Gravity is linear in the payload, so this holds for an interval of payloads. With geometry the variance is
that of a model without cells, which is what the copy holds. Without it the products cannot express every arm,
however sure of them the model is, so its usual error counts too, and friction must hold two deviations.
With geometry one is enough, because cautious priors make it about twice the worst true error.
"""

import numpy as np

from cmac_service.arm.deviation import prior_scales
from cmac_service.arm.estimate import USUAL, Estimate, find_variances
from cmac_service.arm.physical import is_physical
from cmac_service.arm.plan import Plan
from cmac_service.arm.posterior import Posterior, without_cells
from cmac_service.arm.rows import features_at
from cmac_service.kernels.jit import Matrix, Vector

NEVER = 1.0, 0.0  # An empty interval.
_POSES = 256


def resting_states(plan: Plan) -> Matrix:
    """All over the ranges, and most densely near their ends, where a model knows least."""
    joints = plan.joints
    places = np.random.default_rng(0).beta(0.5, 0.5, (_POSES, len(joints)))
    return np.pad(joints["low"] + places * (joints["high"] - joints["low"]), ((0, 0), (0, 2 * len(joints))))


def guided_payloads(
    posterior: Posterior, estimate: Estimate, rows: Matrix, friction: Vector
) -> tuple[float, float]:
    """The least and the most, in kg. `rows` are full rows at rest, and `friction` holds each joint."""
    room, scales = friction**2, prior_scales(posterior.priors, estimate)
    if not is_physical(posterior):
        variances = np.empty((len(rows), len(friction)))
        find_variances(posterior.plan, posterior.priors, estimate, rows, variances)
        return (0.0, 0.0) if (estimate.errors[USUAL] + scales * variances < room / 4).all() else NEVER
    a, b, c = _variance_terms(posterior, rows)
    spare = b * b - c * (a - room / scales)
    if (spare <= 0).any():
        return NEVER
    return float(((-b - spare**0.5) / c).max()), float(((-b + spare**0.5) / c).min())


def _variance_terms(posterior: Posterior, rows: Matrix) -> Matrix:
    """Of gravity's variance a + 2·b·kg + c·kg², for each row and joint."""
    plan, (shared, products) = posterior.plan, without_cells(posterior)
    first, count = int(plan.shape["cells"][0]), products.root.shape[1]
    terms = np.empty((3, len(rows), len(posterior.own)))
    for i, row in enumerate(rows):
        (own, links), (_, laden) = (
            features_at(plan, posterior.priors, np.append(row[:-1], kg)) for kg in (0, 1)
        )
        bare = links @ shared.root + (own[:, None, first : first + count] @ products.root)[:, 0]
        added = (laden - links) @ shared.root
        terms[:, i] = np.sum([bare * bare, bare * added, added * added], axis=2)
    terms[2] += np.finfo(float).eps  # A payload does not weigh on an upright joint.
    return terms
