"""Szabó and Horváth, "Improving the generalization capability of the binary CMAC"."""

from collections.abc import Callable
from typing import Any, NamedTuple, TypeAlias

import numpy as np
from numpy.typing import NDArray

from cmac_service.analysis.constant import constant_target
from cmac_service.analysis.generalization import generalization_error
from cmac_service.analysis.interpolation import Floats
from cmac_service.analysis.papers.exhibit import Claim, Curve, Exhibit, Panel
from cmac_service.analysis.papers.training import one_input_cmac, response, train

LEVELS = 256
EPOCHS = 2000
LMS = {"kind": "lms", "rate": 1.0}
AVERAGING = {"kind": "averaging", "averaging": "recursive"}
REGULARIZED = {"kind": "regularized-lms", "rate": 0.2, "regularization": 0.02}
PUBLISHED_NORMS = {22: 0.7099, 10: 1.1876, 16: 3.56e-14, 8: 7.85e-14}  # By spacing.

Target: TypeAlias = Callable[[NDArray[Any]], Floats]


class Trial(NamedTuple):
    """A CMAC trained on evenly spaced points, seen at every level from the first point to the last."""

    title: str
    points: NDArray[Any]
    targets: Floats
    output: Floats

    @property
    def levels(self) -> NDArray[Any]:
        """All levels of the input."""
        return np.arange(len(self.output))

    @property
    def deviation(self) -> Floats:
        """The response minus its reference, at each level."""
        return np.asarray(np.abs(self.output - np.interp(self.levels, self.points, self.targets)))

    def panel(self, label: str = "CMAC", *others: Curve) -> Panel:
        """The trial as one plot."""
        curves = [
            *others,
            Curve(label, self.levels, self.output),
            Curve("linear interpolation", self.points, self.targets, "reference"),
            Curve("training points", self.points, self.targets, "points"),
        ]
        return Panel(self.title, "level", "output", curves)


def _trial(layers: int, spacing: int, target: Target, learner: dict[str, Any], levels: int = LEVELS) -> Trial:
    points = np.arange(0, levels, spacing)
    model = train(one_input_cmac(layers, levels, learner), points, target(points), EPOCHS)
    output = response(model, np.arange(points[-1] + 1))
    return Trial(f"C = {layers}, d = {spacing}", points, target(points), output)


def _half_sine(levels: NDArray[Any]) -> Floats:
    return np.asarray(np.sin(np.pi * levels / LEVELS))


def _constant(levels: NDArray[Any]) -> Floats:
    return np.ones(len(levels))


def _step(levels: NDArray[Any]) -> Floats:
    return np.where(levels < 64, 0.25, 1.0)


def figure_1() -> Exhibit:
    """The paper's Figure 1."""
    apart, between, constant, even = trials = [
        _trial(64, 80, _half_sine, LMS),
        _trial(64, 44, _half_sine, LMS),
        _trial(32, 22, _constant, LMS),
        _trial(64, 64, _half_sine, LMS),
    ]
    verdicts = [
        (apart, "sine", "cannot interpolate well", apart.deviation.max() > 0.1),
        (between, "sine", "generalizes badly", between.deviation.max() > 0.1),
        (constant, "constant", "large error", constant.deviation.max() > 0.1),
        (even, "sine", "interpolates linearly", even.deviation.max() < 1e-9),
    ]
    claims = [
        Claim(f"{name}, {trial.title}", said, f"deviation {trial.deviation.max():.2g}", bool(holds))
        for trial, name, said, holds in verdicts
    ]
    return Exhibit(
        "Szabó and Horváth, Fig. 1: LMS between training points", claims, [t.panel() for t in trials]
    )


def norms() -> Exhibit:
    """The paper's norms of the error."""
    claims = []
    for spacing, published in PUBLISHED_NORMS.items():
        bound = generalization_error(np.arange(0, LEVELS, spacing), 32).bound
        holds = abs(bound - published) < 5e-5
        claims.append(Claim(f"‖H‖∞, C = 32, d = {spacing}", f"{published:.5g}", f"{bound:.5g}", holds))
    spacings = range(4, 33)
    curves = [
        Curve(label, spacings, [_bound(spacing, strength) for spacing in spacings], "marked")
        for label, strength in (("LMS", 0.0), ("regularized, λ = 0.01", 0.01), ("regularized, λ = 1", 1.0))
    ]
    curves.append(Curve("published", list(PUBLISHED_NORMS), list(PUBLISHED_NORMS.values()), "points"))
    panel = Panel("C = 32", "distance d between training points", "‖H‖∞", curves)
    return Exhibit("Szabó and Horváth, eq. 6: the worst case", claims, [panel])


def _bound(spacing: int, regularization: float) -> float:
    return generalization_error(np.arange(0, LEVELS, spacing), 32, regularization=regularization).bound


def figure_4() -> Exhibit:
    """The paper's Figure 4."""
    spacings = range(16, 33)
    ratios = [32 / spacing for spacing in spacings]
    formula = np.array([100 * constant_target(32, spacing).error for spacing in spacings])
    # Eq. 9 ignores the edges, whose effect dies away slowly: look at the middle of a long line.
    trials = [_trial(32, spacing, _constant, LMS, levels=2048) for spacing in spacings]
    trained = np.array([100 * trial.deviation[1024 - 32 : 1024 + 32].max() for trial in trials])
    claims = [
        Claim(f"C = 32, d = {spacing}", f"{said:.2f}% (eq. 9)", f"{got:.2f}%", bool(abs(said - got) < 0.05))
        for spacing, said, got in zip(spacings, formula, trained, strict=True)
    ]
    curves = [
        Curve("eq. 9", ratios, formula),
        Curve("trained by LMS", ratios, trained, "points"),
    ]
    panel = Panel("C = 32, constant target", "C / d", "largest error, % of the target", curves)
    return Exhibit("Szabó and Horváth, Fig. 4: error against C / d", claims, [panel])


def figure_5() -> Exhibit:
    """The paper's Figure 5."""
    trial = _trial(16, 11, _half_sine, LMS)
    ratio, panels = _against_eq_9(trial, constant_target(16, 11).error)
    claim = Claim(trial.title, "error follows the function", f"{ratio:.2f} × eq. 9", abs(ratio - 1) < 0.1)
    return Exhibit("Szabó and Horváth, Fig. 5: a smooth function", [claim], panels)


def figure_6() -> Exhibit:
    """The paper's Figure 6."""
    trial = _trial(8, 3, _step, LMS, levels=128)
    ratio, panels = _against_eq_9(trial, constant_target(8, 3).error)
    claim = Claim(trial.title, "eq. 9 is too optimistic", f"{ratio:.2f} × eq. 9", ratio > 1.1)
    return Exhibit("Szabó and Horváth, Fig. 6: a sudden change", [claim], panels)


def _against_eq_9(trial: Trial, relative_error: float) -> tuple[float, list[Panel]]:
    """The largest deviation in the middle half, clear of the edges, over eq. 9's; and the picture."""
    estimate = relative_error * np.abs(trial.targets)
    curves = [
        Curve("CMAC", trial.levels, trial.deviation),
        Curve("eq. 9 × target", trial.points, estimate, "reference"),
    ]
    quarter = len(trial.output) // 4
    ratio = float(trial.deviation[quarter:-quarter].max() / estimate.max())
    return ratio, [trial.panel(), Panel(trial.title, "level", "deviation from linear interpolation", curves)]


def figure_7() -> Exhibit:
    """The paper's Figure 7."""
    claims, panels = [], []
    for name, layers, spacing, target, levels in (
        ("constant", 32, 22, _constant, LEVELS),
        ("step", 8, 3, _step, 128),
    ):
        plain = _trial(layers, spacing, target, LMS, levels)
        for rule, learner in (("eq. 10", AVERAGING), ("eq. 11", REGULARIZED)):
            trial = _trial(layers, spacing, target, learner, levels)
            about = f"{name}, {trial.title}, {rule}"
            if target is _step and learner is AVERAGING:
                missed = float(trial.deviation[trial.points].max())
                claims.append(
                    Claim(about, "smooths sudden changes", f"misses a point by {missed:.2g}", missed > 0.01)
                )
            else:
                before, after = (float(np.sqrt(np.mean(t.deviation**2))) for t in (plain, trial))
                claims.append(
                    Claim(about, "less error than LMS", f"RMS {after:.2g}; LMS {before:.2g}", after < before)
                )
            panels.append(
                trial.panel(f"{learner['kind']} ({rule})", Curve("lms", plain.levels, plain.output))
            )
    return Exhibit("Szabó and Horváth, Fig. 7: the modified learning rules", claims, panels)
