"""Laufer and Coghill's Fig. 3: time per sample against weights, on the two-input sinc."""

from collections.abc import Sequence
from time import perf_counter
from typing import Any

import numpy as np

from cmac_service.analysis.interpolation import Floats
from cmac_service.analysis.papers.exhibit import Claim, Curve, Exhibit, Panel
from cmac_service.model import Model

LAYERS = 10
RESOLUTIONS = (30, 60, 90, 120, 160)  # From 153 to 2,857 weights.
ROUNDS = 5

# The paper's legend -> the learner, and its threads (None: as many as pay).
ALGORITHMS: dict[str, tuple[dict[str, Any], int | None]] = {
    "QR-RLS": ({"kind": "qr-rls", "regularization": 0}, 1),
    "IQR-RLS regularized": ({"regularization": 0.01}, 1),
    "RLS": ({"kind": "rls", "regularization": 0}, 1),
    "IQR-RLS": ({"regularization": 0}, 1),
    "IQR-RLS parallel": ({"regularization": 0}, None),
}


def sinc(x: Floats) -> Floats:
    """The paper's target function, for each row."""
    return np.sinc(np.hypot(x[:, :1], x[:, 1:]) / 2)


def sinc_spec(resolution: int, learner: dict[str, Any]) -> dict[str, Any]:
    """The paper's CMAC for that function."""
    return {
        "inputs": [{"name": name, "min": -4, "max": 4} for name in "xy"],
        "outputs": [{"name": "z"}],
        "terms": [{"inputs": ["x", "y"], "layers": LAYERS, "resolution": resolution}],
        "learner": learner,
    }


def sinc_model(resolution: int, learner: dict[str, Any], threads: int | None = None) -> Model:
    """A model that has met every cell, and then enough random samples to couple the cells."""
    model = Model(sinc_spec(resolution, learner), threads=threads)
    # Points a cell's width apart, with both ends, fall in every cell of every layer.
    axis = 8 * (np.r_[0:resolution:LAYERS, resolution - 1] + 0.5) / resolution - 4
    grid = np.stack(np.meshgrid(axis, axis), axis=-1).reshape(-1, 2)
    x = np.vstack([grid, np.random.default_rng(0).uniform(-4, 4, (2 * len(grid), 2))])
    model.update(x, sinc(x))
    return model


def microseconds(models: Sequence[Model], calls: int = 40, batch: int = 1) -> Floats:
    """Each model's time for a sample, from its median `update`. The models take turns."""
    x = np.random.default_rng(1).uniform(-4, 4, (ROUNDS, calls, batch, 2))
    times = np.empty((len(models), ROUNDS, calls))
    for turn, batches in enumerate(x):
        samples = [(rows, sinc(rows)) for rows in batches]
        for number, model in enumerate(models):
            for call, sample in enumerate(samples):
                start = perf_counter()
                model.update(*sample)
                times[number, turn, call] = perf_counter() - start
    return np.asarray(np.median(times, axis=(1, 2)) * 1e6 / batch)


def figure_3(resolutions: Sequence[int] = RESOLUTIONS) -> Exhibit:
    """Laufer and Coghill's Figure 3, timed here."""
    weights, table = [], []
    for resolution in resolutions:
        models = [sinc_model(resolution, *entry) for entry in ALGORITHMS.values()]
        weights.append(models[0].status()["weights"])
        table.append(microseconds(models))
    curves = [
        Curve(name, weights, times, "hollow" if "parallel" in name else "marked")
        for name, times in zip(ALGORITHMS, np.transpose(table), strict=True)
    ]
    qr, regularized, rls, inverse, parallel = table[-1].tolist()
    (lms,) = microseconds([sinc_model(resolutions[-1], {"kind": "lms"})], batch=1000).tolist()
    claims = [
        Claim(f"{name}, {weights[-1]:,} weights", said, f"{time:,.0f} µs", holds)
        for name, said, time, holds in (
            ("QR-RLS", "many times slower than RLS", qr, qr > 2 * rls),
            ("RLS", "slower than IQR-RLS", rls, rls > inverse),
            ("IQR-RLS", "the fastest of the three", inverse, inverse < min(qr, rls)),
            ("IQR-RLS regularized", "slower than IQR-RLS", regularized, regularized > inverse),
            ("IQR-RLS parallel", "faster than one thread", parallel, parallel < 0.9 * inverse),
        )
    ]
    claims.append(Claim("LMS, in batches", "under 1 µs", f"{lms:.2f} µs", lms < 1))
    panel = Panel("two-input sinc, 10 layers", "weights", "µs per sample", curves, log_y=True)
    return Exhibit("Laufer and Coghill, Fig. 3: time against weights", claims, [panel])
