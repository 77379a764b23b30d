"""Whether an arm's gravity is known well enough for friction alone to hold it, all over its ranges.

    κ · variance(q, kg) ≤ friction²     at every joint and pose

Gravity is linear in the payload, so this holds for an interval of payloads. With geometry the variance is
that of a model without cells, which is what the copy holds. Without it the products cannot express every arm,
however sure of them the model is, so its usual error counts too, and friction must hold two deviations.
With geometry one is enough where samples have decided, because their noise is taken to be far above the true
one. What rests on the priors has no such margin, so it is widened.

A cable's pull is no link's weight. The cells learn it where the arm has been, the copy leaves them out, and
it grows towards the ends of the ranges. So friction must also hold a multiple of what the copy leaves out.
"""

import numpy as np

from cmac_client import Dynamics
from cmac_service.arm.deviation import prior_scales
from cmac_service.arm.estimate import USUAL, Estimate, find_variances
from cmac_service.arm.physical import is_physical
from cmac_service.arm.plan import Plan
from cmac_service.arm.posterior import Gaussian, Posterior, without_cells
from cmac_service.arm.recall import predict_rows
from cmac_service.arm.rows import features_at
from cmac_service.kernels.jit import Matrix, Vector

NEVER = 1.0, 0.0  # An empty interval.
_POSES = 256
_GUESSED = 3.0  # The deviations that friction must hold of what no sample has shown.


def resting_states(plan: Plan) -> Matrix:
    """All over the ranges, and most densely near their ends, where a model knows least."""
    joints = plan.joints
    places = np.random.default_rng(0).beta(0.5, 0.5, (_POSES, len(joints)))
    return np.pad(joints["low"] + places * (joints["high"] - joints["low"]), ((0, 0), (0, 2 * len(joints))))


def guided_payloads(
    robot: Dynamics, posterior: Posterior, estimate: Estimate, rows: Matrix, friction: Vector
) -> tuple[float, float]:
    """The least and the most, in kg. `rows` are full rows at rest, and `friction` holds each joint."""
    room, scales = friction**2, prior_scales(posterior.priors, estimate)
    if not is_physical(posterior):
        variances = np.empty((len(rows), len(friction)))
        find_variances(posterior.plan, posterior.priors, estimate, rows, variances)
        return (0.0, 0.0) if (estimate.errors[USUAL] + scales * variances < room / 4).all() else NEVER
    a, b, c = _variance_terms(posterior, rows)
    spare, torques = b * b - c * (a - room / scales), np.empty(a.shape)
    predict_rows(posterior.plan, estimate.weights, rows, torques)
    left_out = np.abs(torques - [robot.gravity(q) for q in rows[:, : len(friction)]])
    if (spare <= 0).any() or (_GUESSED * left_out > friction).any():
        return NEVER
    return float(((-b - spare**0.5) / c).max()), float(((-b + spare**0.5) / c).min())


def _variance_terms(posterior: Posterior, rows: Matrix) -> Matrix:
    """Of gravity's variance a + 2·b·kg + c·kg², for each row and joint."""
    plan, (shared, products) = posterior.plan, without_cells(posterior)
    first, count = int(plan.shape["cells"][0]), products.root.shape[1]
    terms = np.empty((3, len(rows), len(posterior.own)))
    priors = posterior.priors
    guessed = _prior_share(shared, priors.shared) + _prior_share(
        products, priors.own[:, first : first + count]
    )
    widening = np.eye(len(guessed)) + (_GUESSED - 1) * guessed
    shared_root, own_roots = shared.root @ widening, products.root @ widening
    for i, row in enumerate(rows):
        (own, links), (_, laden) = (features_at(plan, priors, np.append(row[:-1], kg)) for kg in (0, 1))
        bare = links @ shared_root + (own[:, None, first : first + count] @ own_roots)[:, 0]
        added = (laden - links) @ shared_root
        terms[:, i] = np.sum([bare * bare, bare * added, added * added], axis=2)
    terms[2] += np.finfo(float).eps  # A payload does not weigh on an upright joint.
    return terms


def _prior_share(weights: Gaussian, priors: Matrix) -> Matrix:
    """The share of the information on e that the priors gave: 1 in a direction that no sample has shown."""
    root = weights.root.reshape(priors.size, -1)
    variances = np.maximum(priors.ravel(), np.sum(root**2, axis=1))  # A load's may have been raised.
    return np.asarray((root.T / np.where(variances > 0, variances, 1)) @ root)
