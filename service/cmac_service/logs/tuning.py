"""Choose a spec by validation inside the learned rows. The held-out rows take no part."""

from collections.abc import Iterator
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from cmac_service.logs.arm_spec import arm_spec
from cmac_service.logs.general_spec import general_specs
from cmac_service.logs.samples import Samples
from cmac_service.logs.scoring import is_constant, mse
from cmac_service.logs.source import Observer
from cmac_service.model import Model
from cmac_service.spec import parse_spec
from cmac_service.spec.arm import MAX_JOINTS

Json = dict[str, Any]

_ROWS = 6000  # The most that a trial uses, spread evenly over the log.
_DELTAS = (3.0, 50.0)  # For noisy data and for clean data.
_POOR = 0.05  # An nMSE past which the arm preset is put beside the general candidates.
_STEP = 4.0  # Between the values of delta that are tried.
_GAIN = 0.92  # A trial must cut the error at least so far to replace a simpler or more usual one.


class _Trial(NamedTuple):
    error: float
    spec: Json
    delta: float


def derive_spec(samples: Samples, observer: Observer) -> Json:
    """The arm preset or the best of the general candidates, with `learner.delta` suited to the noise."""
    trials = _Trials(samples, observer)
    if not 0 < samples.joints <= MAX_JOINTS:
        best = trials.best_of(_candidates(samples))
    else:
        preset = arm_spec(samples)
        best = trials.refine(trials.run(preset, parse_spec(preset).learner.delta))
        if best.error > _POOR and (other := trials.best_of(general_specs(samples))).error < best.error / 2:
            observer.note("general terms made less than half the arm preset's error in trials, and are used")
            best = other
    return _with_delta(best.spec, best.delta)


def _candidates(samples: Samples) -> Iterator[Json]:
    """Rows that are unnamed and out of order may still be an arm's, so the preset gets a trial too."""
    yield from general_specs(samples)
    joints = len(samples.outputs)
    if len(samples.inputs) == 3 * joints and 2 <= joints <= MAX_JOINTS:
        yield arm_spec(replace(samples, joints=joints))


def _with_delta(spec: Json, delta: float) -> Json:
    return spec | {"learner": spec.get("learner", {}) | {"delta": float(f"{delta:.3g}")}}


class _Trials:
    """Two checks: on the last quarter, as new motion, and on three twelfths within, as more of the same.

    Whole spans are checked, since in a fast log a row's neighbours give it away.
    """

    def __init__(self, samples: Samples, observer: Observer) -> None:
        rows = np.linspace(0, samples.split - 1, min(_ROWS, samples.split)).astype(int)
        twelfth = np.arange(len(rows)) * 12 // len(rows)
        self.checks = twelfth >= 9, np.isin(twelfth, (1, 4, 7))
        self.x, self.y = samples.x[rows], samples.y[rows]
        self.variance = np.where(is_constant(self.y), np.inf, self.y.var(axis=0))
        self.observer, self.count = observer, 0

    def run(self, spec: Json, delta: float) -> _Trial:
        """Its error is the geometric mean of the checks' nMSE."""
        self.observer.progress("Trying specs", self.count)
        self.count += 1
        model, product = Model(_with_delta(spec, delta)), 1.0
        for checked in self.checks:
            model.reset()
            model.update(self.x[~checked], self.y[~checked])
            product *= np.mean(mse(model.predict(self.x[checked]), self.y[checked]) / self.variance)
        return _Trial(float(np.sqrt(product)), spec, delta)

    def best_of(self, candidates: Iterator[Json]) -> _Trial:
        best = self.run(next(candidates), _DELTAS[-1])
        for candidate in candidates:
            for delta in _DELTAS:
                other = self.run(candidate, delta)
                if other.error < (1 if best.spec is candidate else _GAIN) * best.error:
                    best = other
        return self.refine(best)

    def refine(self, start: _Trial) -> _Trial:
        """Move delta down, or else up, while the error falls."""
        best = start
        for factor in (1 / _STEP, _STEP):
            while 1e-3 < best.delta * factor < 2e4:
                other = self.run(best.spec, best.delta * factor)
                if other.error >= _GAIN * best.error:
                    break
                best = other
            if best is not start:
                break
        return best
