"""Errors of a model and of two simple rivals, each on rows that it has not learned."""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import pairwise

import numpy as np
from numpy.typing import NDArray

from cmac_service.logs.source import Floats, Observer
from cmac_service.model import Model

BATCH = 200_000  # Rows learned at once: enough to spread the cost of one factorisation.
ONLINE_ROWS = 5000  # The most rows learned one at a time.
WINDOWS = 4


@dataclass
class Online:
    rows: NDArray[np.intp]
    predicted: Floats
    windows: list[range]


def is_constant(values: Floats) -> NDArray[np.bool_]:
    """For each column, whether it changes by rounding at most."""
    low, high = values.min(axis=0), values.max(axis=0)
    return np.asarray(high - low <= 1e-12 * (1 + abs(high)))


def spread(scored: Floats, whole: Floats) -> Floats:
    """nMSE's divisor: the scored rows' variance, or the whole log's where those are constant, or NaN."""
    variance = np.where(is_constant(scored), [column.var() for column in whole.T], scored.var(axis=0))
    return np.where(is_constant(whole), np.nan, variance)


def mse(predicted: Floats, measured: Floats) -> Floats:
    return np.asarray(np.mean((predicted - measured) ** 2, axis=0))


def batches(start: int, stop: int) -> Iterator[slice]:
    """Of equal size, so that no short one is left at the end."""
    edges = np.linspace(start, stop, -((start - stop) // BATCH) + 1).astype(int).tolist()
    return (slice(*pair) for pair in pairwise(edges))


def learn(model: Model, x: Floats, y: Floats, observer: Observer, stage: str) -> None:
    for rows in batches(0, len(x)):
        observer.progress(stage, rows.start, len(x))
        model.update(x[rows], y[rows])


def predict(model: Model, x: Floats) -> Floats:
    return np.concatenate([model.predict(x[rows]) for rows in batches(0, len(x))])


def linear_prediction(x: Floats, y: Floats, at: Floats) -> Floats:
    """Least squares with an intercept, fitted to `x` and `y`."""
    centre, level = x.mean(axis=0), y.mean(axis=0)
    scale = np.where(is_constant(x), np.inf, np.ptp(x, axis=0))
    gram, moments = np.zeros((x.shape[1], x.shape[1])), np.zeros((x.shape[1], y.shape[1]))
    for rows in batches(0, len(x)):
        scaled = (x[rows] - centre) / scale
        gram += scaled.T @ scaled
        moments += scaled.T @ (y[rows] - level)
    slopes = np.linalg.lstsq(gram, moments, rcond=1e-12)[0] / scale[:, None]
    return np.concatenate([level + (at[rows] - centre) @ slopes for rows in batches(0, len(at))])


def learn_online(model: Model, x: Floats, y: Floats, start: int, observer: Observer) -> Online:
    """Learn the rows from `start` on, predicting each scored row from all rows before it and no other.

    Of a long log only evenly spread windows are scored, and the rows between them are learned in batches.
    """
    parts = WINDOWS if len(x) - start > ONLINE_ROWS else 1
    edges = list(pairwise(np.linspace(start, len(x), parts + 1).astype(int).tolist()))
    windows = [range(first, min(last, first + ONLINE_ROWS // parts)) for first, last in edges]
    predicted = []
    for window, (_, last) in zip(windows, edges, strict=True):
        for row in window:
            if row % 100 == 0:
                observer.progress("Learning online", row - start, len(x) - start)
            predicted.append(model.predict(x[row]))
            model.update(x[row], y[row])
        for rows in batches(window.stop, last):
            model.update(x[rows], y[rows])
    return Online(np.concatenate([np.arange(w.start, w.stop) for w in windows]), np.array(predicted), windows)
