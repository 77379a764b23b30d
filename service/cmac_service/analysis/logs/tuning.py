"""Choose a spec by validation inside the learned rows. The held-out rows take no part."""

from collections.abc import Iterator
from dataclasses import replace
from typing import Any

import numpy as np

from cmac_service.analysis.logs.arm_spec import arm_spec
from cmac_service.analysis.logs.general_spec import general_specs
from cmac_service.analysis.logs.samples import Samples
from cmac_service.analysis.logs.scoring import is_constant, mse
from cmac_service.analysis.logs.source import Observer
from cmac_service.model import Model
from cmac_service.spec import parse_spec
from cmac_service.spec.arm import MAX_JOINTS

Json = dict[str, Any]

_ROWS = 6000  # The most that a trial uses, spread evenly over the log.
_DELTAS = (3.0, 50.0)  # For noisy data and for clean data.
_STEP = 4.0  # Between the values of delta that are tried.
_GAIN = 0.92  # A trial must cut the error at least so far to replace a simpler or more usual one.


def derive_spec(samples: Samples, observer: Observer) -> Json:
    """The arm preset or the best of the general candidates, with `learner.delta` suited to the noise."""
    trial = _Trials(samples, observer)
    if 0 < samples.joints <= MAX_JOINTS:
        preset = arm_spec(samples)
        best, delta = preset, parse_spec(preset).learner.delta
        error = trial.error(best, delta)
    else:
        candidates = _candidates(samples)
        best = next(candidates)
        delta, error = _DELTAS[-1], trial.error(best, _DELTAS[-1])
        for candidate in candidates:
            least, suited = min((trial.error(candidate, each), each) for each in _DELTAS)
            if least < _GAIN * error:
                best, delta, error = candidate, suited, least
    return _with_delta(best, trial.search(best, delta, error)[0])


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

    def error(self, spec: Json, delta: float) -> float:
        """The geometric mean of the checks' nMSE."""
        self.observer.progress("Trying specs", self.count)
        self.count += 1
        model, product = Model(_with_delta(spec, delta)), 1.0
        for checked in self.checks:
            model.reset()
            model.update(self.x[~checked], self.y[~checked])
            product *= np.mean(mse(model.predict(self.x[checked]), self.y[checked]) / self.variance)
        return float(np.sqrt(product))

    def search(self, spec: Json, delta: float, error: float) -> tuple[float, float]:
        """Move delta down, or else up, while the error falls."""
        start = delta
        for factor in (1 / _STEP, _STEP):
            while 1e-3 < delta * factor < 2e4 and (other := self.error(spec, delta * factor)) < _GAIN * error:
                delta, error = delta * factor, other
            if delta != start:
                break
        return delta, error
