"""Laufer and Coghill, "A Regularized Inverse QR Decomposition Based Recursive Least Squares Algorithm for the
CMAC Neural Network": Fig. 4, and one epoch against many. Fig. 3 is in `race`."""

import numpy as np

from cmac_service.analysis.interpolation import Floats
from cmac_service.analysis.papers.exhibit import Claim, Curve, Exhibit, Panel
from cmac_service.analysis.papers.training import one_input_cmac, response, train
from cmac_service.model import Model

LAYERS, RESOLUTION, DELTA = 10, 100, 100
MAX_EPOCHS, STRIDE = 3000, 10


def _sine_error(model: Model, degrees: Floats) -> tuple[Floats, float]:
    output = response(model, _levels(degrees))
    return output, float(np.sqrt(np.mean((output - np.sin(np.radians(degrees))) ** 2)))


def _levels(degrees: Floats) -> Floats:
    return np.minimum(np.floor(degrees * RESOLUTION / 360), RESOLUTION - 1)


def figure_4() -> Exhibit:
    """Laufer and Coghill's Figure 4."""
    known, everywhere = np.arange(0.0, 361, 30), np.linspace(0, 360, 721)
    targets = np.sin(np.radians(known))
    errors, panels = [], []
    for title, strength in (("without regularization", 0), ("λ = 1/δ", 1 / DELTA)):
        model = one_input_cmac(LAYERS, RESOLUTION, {"delta": DELTA, "regularization": strength})
        output, error = _sine_error(train(model, _levels(known), targets), everywhere)
        curves = [
            Curve("CMAC", everywhere, output),
            Curve("sine", everywhere, np.sin(np.radians(everywhere)), "reference"),
            Curve("training points", known, targets, "points"),
        ]
        errors.append(error)
        panels.append(Panel(f"{title}: RMSE {error:.3f}", "degrees", "output", curves))
    plain, smooth = errors
    claims = [
        Claim("without regularization", "severe error", f"RMSE {plain:.3f}", plain > 0.05),
        Claim(
            "with regularization",
            "almost a perfect sine",
            f"RMSE {smooth:.3f}, {plain / smooth:.1f} times less",
            plain > 3 * smooth,
        ),
    ]
    return Exhibit("Laufer and Coghill, Fig. 4: a sine sampled every 30 degrees", claims, panels)


def epochs() -> Exhibit:
    """A sine sampled once at every level, which a CMAC with one input can learn exactly."""
    degrees = (np.arange(RESOLUTION) + 0.5) * 360 / RESOLUTION
    levels, targets = _levels(degrees), np.sin(np.radians(degrees))
    exact = one_input_cmac(LAYERS, RESOLUTION, {"delta": DELTA, "regularization": 0})
    goal = _sine_error(train(exact, levels, targets), degrees)[1]
    counted = range(STRIDE, MAX_EPOCHS + 1, STRIDE)
    curves = [Curve("iqr-rls after one epoch", [1, MAX_EPOCHS], [goal, goal], "reference")]
    needed: list[int] = []
    for rate in (0.25, 0.5, 1.0, 1.5):
        model = one_input_cmac(LAYERS, RESOLUTION, {"kind": "lms", "rate": rate})
        errors = np.array(
            [_sine_error(train(model, levels, targets, STRIDE, n), degrees)[1] for n in counted]
        )
        curves.append(Curve(f"lms, rate {rate}", counted, errors))
        needed.extend(counted[first] for first in np.flatnonzero(errors <= goal)[:1])
    fewest = f"{min(needed):,}" if needed else f"over {MAX_EPOCHS}"
    claims = [
        Claim("RLS", "converges in one epoch", f"RMSE {goal:.1e}", goal < 1e-4),
        Claim(
            "LMS, best of four rates",
            "many epochs",
            f"{fewest} to match",
            min(needed, default=np.inf) > STRIDE,
        ),
    ]
    panel = Panel("100 samples of a sine, in random order", "epoch", "RMSE", curves, log_y=True)
    return Exhibit("Laufer and Coghill: one epoch of RLS against LMS's many", claims, [panel])
