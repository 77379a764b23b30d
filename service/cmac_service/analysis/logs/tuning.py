"""Choose a spec by validation inside the learned rows. The held-out rows take no part."""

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

_ROWS = 12_000  # The most that a trial uses, spread evenly over the log.
_BLOCKS, _CHECKED = 12, (3, 7, 11)  # Whole blocks are checked: in a fast log a row's neighbour gives it away.
_STEP = 4.0  # Between the values of delta that are tried.
_GAIN = 0.97  # A trial must cut the error at least so far to be preferred to a simpler one.


def derive_spec(samples: Samples, observer: Observer) -> Json:
    """The arm preset or the best of the general candidates, with `learner.delta` suited to the noise."""
    trial = _Trials(samples, observer)
    if 0 < samples.joints <= MAX_JOINTS:
        preset = arm_spec(samples)
        best, delta = preset, parse_spec(preset).learner.delta
        error = trial.error(best, delta)
    else:
        candidates = general_specs(samples)
        best = next(candidates)
        delta, error = trial.search(best, 30.0, trial.error(best, 30.0))
        for candidate in candidates:
            if (other := trial.error(candidate, max(delta, 5.0))) < _GAIN * error:
                best, error, delta = candidate, other, max(delta, 5.0)
    return _with_delta(best, trial.search(best, delta, error)[0])


def _with_delta(spec: Json, delta: float) -> Json:
    return spec | {"learner": spec.get("learner", {}) | {"delta": float(f"{delta:.3g}")}}


class _Trials:
    def __init__(self, samples: Samples, observer: Observer) -> None:
        rows = np.linspace(0, samples.split - 1, min(_ROWS, samples.split)).astype(int)
        checked = np.isin(np.arange(1, len(rows) + 1) * _BLOCKS // (len(rows) + 1), _CHECKED)
        x, y = samples.x[rows], samples.y[rows]
        self.learned, self.checked = (x[~checked], y[~checked]), (x[checked], y[checked])
        self.variance = np.where(is_constant(y), np.inf, y.var(axis=0))
        self.observer, self.count = observer, 0

    def error(self, spec: Json, delta: float) -> float:
        self.observer.progress("Trying specs", self.count)
        self.count += 1
        model = Model(_with_delta(spec, delta))
        model.update(*self.learned)
        return float(np.mean(mse(model.predict(self.checked[0]), self.checked[1]) / self.variance))

    def search(self, spec: Json, delta: float, error: float) -> tuple[float, float]:
        """Move delta down, or else up, while the error falls."""
        start = delta
        for factor in (1 / _STEP, _STEP):
            while 1e-3 < delta * factor < 2e4 and (other := self.error(spec, delta * factor)) < _GAIN * error:
                delta, error = delta * factor, other
            if delta != start:
                break
        return delta, error
