"""How large an arm's errors are expected to be.

    deviation² = usual / share + κ · xᵀPx

`usual` is the joint's mean squared error on samples before they were learned, and `share` is below 1 at
rest, where a joint holds an unknown part of its friction. κ rescales the priors to the weights that were
found, as in MacKay's evidence approximation, so an arm that compensates gravity gets narrower bands.
"""

import numpy as np

from cmac_service.arm.estimate import USUAL, Estimate, prior_means
from cmac_service.arm.plan import Priors
from cmac_service.kernels.jit import Matrix, Vector, kernel
from cmac_service.learners.inverse_qr.triangle import weigh_evidence


def deviation(priors: Priors, estimate: Estimate, variances: Matrix, shares: Matrix) -> Matrix:
    """The expected error at rows whose xᵀPx is `variances`, in the outputs' units."""
    return np.asarray(np.sqrt(estimate.errors[USUAL] / shares + prior_scales(priors, estimate) * variances))


def prior_scales(priors: Priors, estimate: Estimate) -> Vector:
    """Each joint's κ."""
    scales = np.empty(len(priors.own))
    _find_prior_scales(priors, estimate, estimate.weights.shared - prior_means(priors), scales)
    return scales


@kernel
def _find_prior_scales(priors: Priors, estimate: Estimate, shared: Vector, scales: Vector) -> None:
    covariance = estimate.covariance
    size, determined = weigh_evidence(
        covariance.shared_tiles, covariance.shared_diagonal, priors.shared, shared
    )
    for j in range(len(scales)):
        own = weigh_evidence(
            covariance.own_tiles[j], covariance.own_diagonal[j], priors.own[j], estimate.weights.own[j]
        )
        scales[j] = (1 + size + own[0]) / (1 + determined + own[1])
