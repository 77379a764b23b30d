"""Choose a spec by validation inside the learned rows, on motion that each trial has not seen."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from cmac_service.logs.fitting.arm_form import as_arm, from_log
from cmac_service.logs.fitting.coverage import new_motion
from cmac_service.logs.fitting.general_spec import Json, general_specs
from cmac_service.logs.fitting.scoring import mse
from cmac_service.logs.samples import Samples
from cmac_service.logs.source import Observer
from cmac_service.logs.table import is_constant
from cmac_service.model import Model
from cmac_service.spec.arm import MAX_JOINTS

_ROWS, _ARM_ROWS = 6000, 3000  # The most that a trial uses, spread evenly over the log.
_DELTAS = (3.0, 50.0)  # For noisy data and for clean data.
_POOR = 0.05  # An nMSE past which the arm preset is put beside the general candidates.
_POOR_ARM = 0.02  # The same for the arm form, whose rival has more Coriolis products for fast, clean logs.
# A rival must cut the preset's error so many times, since it has no physical weights. On real arms' logs the
# arm form's rival reaches 1.3, and is then no better on held-out motion.
_DECISIVE = 1.5
_STEP = 4.0  # Between the values of delta that are tried.
_GAIN = 0.92  # A trial must cut the error at least so far to replace a simpler or more usual one.


class _Trial(NamedTuple):
    error: float
    spec: Json


def derive_spec(samples: Samples, learned: int, observer: Observer) -> Json:
    """The arm preset, or the general candidate that does best within the first `learned` rows."""
    if not 0 < samples.joints <= MAX_JOINTS:
        return _Trials(samples, learned, observer, _ROWS).best_of(_candidates(samples, learned)).spec
    preset = from_log(samples)
    if samples.counted is not None:  # A servo is learned tick by tick, and its log already sizes its priors.
        return preset
    trials = _Trials(samples, learned, observer, _ARM_ROWS if "arm" in preset else _ROWS)
    if not trials.is_new:
        return preset
    best = trials.refine(trials.run(preset))
    if "arm" in preset:  # With `learner` beside it, an arm has general terms and can still `step`.
        is_poor, rivals = best.error > _POOR_ARM, iter([preset | {"learner": {"regularization": 0}}])
    else:
        is_poor, rivals = best.error > _POOR, general_specs(samples, learned)
    if is_poor and _DECISIVE * (other := trials.best_of(rivals)).error < best.error:
        observer.note(
            f"general terms left {other.error / best.error:.0%} of the arm preset's error in trials, and are "
            "used. Such a model has no `dynamics`, and no gravity to fall back on; one from --robot has both"
        )
        best = other
    return best.spec


def _candidates(samples: Samples, learned: int) -> Iterator[Json]:
    """Rows that are unnamed and out of order may still be an arm's, so the preset gets a trial too."""
    yield from general_specs(samples, learned)
    joints = len(samples.outputs)
    if len(samples.inputs) == 3 * joints and 2 <= joints <= MAX_JOINTS:
        yield from_log(as_arm(samples))


def _delta(spec: Json) -> float:
    """What scales all of a spec's priors."""
    return float(spec["learner"]["delta"] if "learner" in spec else spec["arm"].get("prior", 1.0))


def _with_delta(spec: Json, delta: float) -> Json:
    part, key = ("learner", "delta") if "learner" in spec else ("arm", "prior")
    return spec | {part: {key: 0} | spec[part] | {key: float(f"{delta:.3g}")}}


class _Trials:
    """Two checks: on the last quarter, and on three twelfths within.

    Whole spans are checked, since in a fast log a row's neighbours give it away.
    """

    def __init__(self, samples: Samples, learned: int, observer: Observer, most: int) -> None:
        rows = np.flatnonzero(samples.moving_rows()[:learned])
        self.step = samples.step and samples.step * max(1.0, len(rows) / most)
        rows = rows[np.linspace(0, len(rows) - 1, min(most, len(rows))).astype(int)]
        twelfth = np.arange(len(rows)) * 12 // len(rows)
        spans = [(rows[~span], rows[span]) for span in (twelfth >= 9, np.isin(twelfth, (1, 4, 7)))]
        novel = [(known, new_motion(samples, checked, known)) for known, checked in spans]
        self.is_new = all(len(checked) for _, checked in novel)
        self.checks, self.x, self.y = novel if self.is_new else spans, samples.x, samples.y
        self.variance = np.where(is_constant(self.y[rows]), np.inf, self.y[rows].var(axis=0))
        self.observer, self.count = observer, 0

    def run(self, spec: Json) -> _Trial:
        """Its error is the geometric mean of the checks' nMSE."""
        self.observer.progress("Trying specs", self.count)
        self.count += 1
        model, product = Model(spec), 1.0
        for known, checked in self.checks:
            model.reset()
            model.update(self.x[known], self.y[known], dt=self.step)
            product *= np.mean(
                mse(model.predict(self.x[checked], dt=self.step), self.y[checked]) / self.variance
            )
        return _Trial(float(np.sqrt(product)), spec)

    def best_of(self, candidates: Iterator[Json]) -> _Trial:
        best = self.run(_with_delta(next(candidates), _DELTAS[-1]))
        for candidate in candidates:
            other = min((self.run(_with_delta(candidate, d)) for d in _DELTAS), key=lambda trial: trial.error)
            best = other if other.error < _GAIN * best.error else best
        return self.refine(best)

    def refine(self, start: _Trial) -> _Trial:
        """Move delta down, or else up, while the error falls."""
        best = start
        for factor in (1 / _STEP, _STEP):
            while 1e-3 < (delta := _delta(best.spec) * factor) < (2e4 if "learner" in best.spec else 300):
                other = self.run(_with_delta(best.spec, delta))
                if other.error >= _GAIN * best.error:
                    break
                best = other
            if best is not start:
                break
        return best
