"""The time that a spec's model takes for a sample, measured here and now on random inputs."""

from dataclasses import dataclass
from time import perf_counter

import numpy as np

from cmac_service.model import Model
from cmac_service.spec import Spec

WARM_UP_S, MEASURE_S = 1.0, 0.2
MOST_BYTES = 2**27  # The trial model stops growing past this.
MOST_WORK = 2**30  # Multiply-adds of the very first sample.


@dataclass(frozen=True)
class SampleTime:
    """Microseconds for a sample, now and once the model is full."""

    measured_us: float
    """The median `update` of one row, with the `predict` after it."""
    measured_at_weights: int
    expected_us: float
    """Once the model is full. For least squares it grows at most with the square of the weights."""


def time_per_sample(spec: Spec) -> SampleTime | None:
    """Takes a second or two. None if even one sample would take too long to try."""
    quadratic = spec.learner.is_least_squares and not spec.has_arm_network
    pulls = sum(term.layers for term in spec.terms if term.inputs and not term.times)
    if quadratic and spec.active_weights**2 * (1 + pulls * (spec.learner.regularization > 0)) > MOST_WORK:
        return None
    model, random = Model(spec), np.random.default_rng(0)
    low, high = np.array([(column.min, column.max) for column in spec.inputs]).T
    size = np.array([output.limit or 1.0 for output in spec.outputs])

    def learn(count: int) -> np.ndarray:
        x = random.uniform(low, high, (count, len(low)))
        model.update(x, random.uniform(-size, size, (count, len(size))))
        return x

    model.predict(recent := learn(1))  # Kernels load outside the clock.
    status, count, deadline = model.status(), 1, perf_counter() + WARM_UP_S
    # Empty cells and a fresh covariance cost nothing, so fill the one and couple the other.
    while status["samples"] < 4 * status["capacity"] and status["bytes"] < MOST_BYTES:
        if (start := perf_counter()) > deadline:
            break
        recent, status = learn(count), model.status()
        wanted = 2 * count if perf_counter() - start < WARM_UP_S / 20 else count
        count = max(1, min(wanted, 2 * status["weights"] // spec.active_weights))
    times: list[float] = []
    while len(times) < 3 or (sum(times) < MEASURE_S and len(times) < 500):
        x, y = recent[-1 - len(times) % min(len(recent), 16)], random.uniform(-size, size)
        start = perf_counter()
        model.update(x, y)
        model.predict(x)
        times.append(perf_counter() - start)
    measured = 1e6 * float(np.median(times))
    growth = (status["capacity"] / status["weights"]) ** 2 if quadratic else 1
    return SampleTime(measured, status["weights"], measured * growth)
