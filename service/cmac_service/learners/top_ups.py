"""The floor under forgetting: how often a least-squares learner gives a weight back its prior."""

import math

from cmac_service.kernels.jit import inlined

MOST_DECAY = math.log(100)  # No prior decays further before it is topped up, so P stays below 100 priors.


@inlined
def top_ups_due(weights: float, decay: float) -> float:
    """Enough, for one sample's decay, to reach every weight before its prior has faded.

    Slow forgetting lets a prior fade to 1/e. Fast forgetting lets it fade further, to stay at two a sample.
    """
    faded = weights * decay
    return faded / min(max(faded / 2, 1.0), MOST_DECAY)
