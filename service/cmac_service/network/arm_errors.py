"""How large an arm's errors have been, and how large they are expected to be."""

import numpy as np

from cmac_service.features.arm.plan import Priors
from cmac_service.kernels.jit import Matrix, Vector
from cmac_service.learners.arm import RECENT, USUAL, Estimate


def recent_squares(estimate: Estimate) -> Vector:
    """Each joint's mean squared error on the last second of samples, before they were learned."""
    return estimate.errors[RECENT].copy()


def deviation(priors: Priors, estimate: Estimate, variances: Matrix) -> Matrix:
    """The expected error at rows whose xᵀPx is `variances`, in the outputs' units."""
    return np.sqrt(estimate.errors[USUAL] + variances)
