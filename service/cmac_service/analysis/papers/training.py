"""The papers' CMAC with one input, whose value is its level."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from cmac_service.analysis.interpolation import Floats
from cmac_service.model import Model


def one_input_cmac(layers: int, resolution: int, learner: dict[str, Any]) -> Model:
    """The papers' binary CMAC over one input."""
    return Model(
        {
            "inputs": [{"name": "level", "min": -0.5, "max": resolution - 0.5}],
            "outputs": [{"name": "y"}],
            "terms": [{"inputs": ["level"], "layers": layers, "resolution": resolution}],
            "learner": learner,
        }
    )


def train(model: Model, levels: NDArray[Any], targets: Floats, epochs: int = 1, seed: int = 0) -> Model:
    """Show every point once an epoch, in a fresh random order."""
    order = np.random.default_rng(seed).permuted(np.tile(np.arange(len(levels)), (epochs, 1)), axis=1).ravel()
    model.update(levels[order, None], targets[order, None])
    return model


def response(model: Model, levels: NDArray[Any]) -> Floats:
    """The output at every level."""
    return np.ravel(model.predict(levels[:, None]))
