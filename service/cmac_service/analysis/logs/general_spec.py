"""Ranges, and candidate terms from simple to rich, for inputs that are not an arm's."""

from collections.abc import Iterator
from itertools import combinations
from math import ceil, floor, log10
from typing import Any

import numpy as np

from cmac_service.analysis.logs.samples import Samples
from cmac_service.analysis.logs.scoring import is_constant
from cmac_service.analysis.logs.source import Floats

Json = dict[str, Any]

MARGIN = 0.15  # Of a range, added at each end: later rows outside it are clamped.
_WEIGHTS = 1200  # About the most in the richest part of a candidate.
_WAVES = 600


def rounded_up(value: float, scale: float) -> float:
    """To three digits of `scale`, so that a written spec is easy to read."""
    digits = 2 - floor(log10(scale))
    return round(ceil(value * 10.0**digits) / 10.0**digits, digits)


def bounds(values: Floats) -> tuple[float, float]:
    low, high = float(values.min()), float(values.max())
    margin = max(1.0, abs(high) / 100) if is_constant(values) else MARGIN * (high - low)
    return -rounded_up(margin - low, margin), rounded_up(high + margin, margin)


def input_ranges(names: list[str], x: Floats) -> list[Json]:
    ranges = zip(names, map(bounds, x.T), strict=True)
    return [{"name": name, "min": low, "max": high} for name, (low, high) in ranges]


def separate_terms(names: list[str], tiles: int, prior: float = 1.0) -> list[Json]:
    """A piecewise linear function of each input alone."""
    return [_tents([name], 2, tiles, prior) for name in names]


def general_specs(samples: Samples) -> Iterator[Json]:
    """Every candidate has a constant, a linear part and a function of each input alone."""
    x = samples.x[: samples.split]
    inputs = input_ranges(samples.inputs, x)
    varying = [column for column, constant in zip(inputs, is_constant(x), strict=True) if not constant]
    names, count = [column["name"] for column in varying], len(varying)
    scaled = [_signal(f"scaled {n}", [column], np.ones(1)) for n, column in enumerate(varying)]
    slopes = [signal["name"] for signal in scaled]
    base = [{"prior": 1e3}, {"times": slopes, "prior": 3.0}]

    def spec(terms: list[Json], waves: list[Json] | None = None) -> Json:
        return {
            "inputs": inputs,
            "outputs": [{"name": name} for name in samples.outputs],
            "signals": scaled + (waves or []),
            "terms": base + terms,
            "learner": {"regularization": 0},
        }

    coarse = separate_terms(names, max(1, min(4, _WEIGHTS // (4 * count))), 0.3)
    yield spec(coarse)
    if count <= 30:
        fine = separate_terms(names, min(100, _WEIGHTS // (4 * count)), 0.1)
        yield spec(coarse + fine)
        coarse += separate_terms(names, 12, 0.1) if count <= 12 else []
    if 2 <= count <= 40:
        products = [[a, b] for n, a in enumerate(slopes) for b in slopes[n:]]
        yield spec([*coarse, {"times": products}])
    if 2 <= count <= 3:
        for tiles in ((3, 10), (4, 16)) if count == 2 else ((2, 5),):
            yield spec([*coarse, _tents(names, 8, tiles[0], 1.0), _tents(names, 8, tiles[1], 0.3)])
    elif 4 <= count <= 10:
        tiles_each = max(1, int((_WEIGHTS / (2 * count * (count - 1))) ** 0.5) - 1)
        yield spec(coarse + [_tents(list(pair), 4, tiles_each, 0.3) for pair in combinations(names, 2)])
    if count <= 64:
        for turns in (1.5, 4.0, 10.0)[: 3 if count <= 6 else 2]:
            waves = _waves(varying, turns / count**0.25)
            times = {"times": [wave["name"] for wave in waves], "prior": 5 / _WAVES**0.5}
            yield spec([*coarse, times], waves)


def _tents(names: list[str], layers: int, tiles: int, prior: float) -> Json:
    tiling = {"layers": layers, "resolution": layers * tiles, "basis": "tent", "offsets": "spread"}
    return {"inputs": names, **tiling, "prior": prior}


def _signal(name: str, columns: list[Json], weights: Floats, function: str = "linear") -> Json:
    """A function of the weighted sum of the inputs, each scaled to run from −1 to 1."""
    low, high = (np.array([column[end] for column in columns]) for end in ("min", "max"))
    slopes = 2 * weights / (high - low)
    of = {column["name"]: float(slope) for column, slope in zip(columns, slopes, strict=True)}
    return {"name": name, "of": of, "offset": float(-slopes @ (low + high) / 2), "function": function}


def _waves(columns: list[Json], frequency: float) -> list[Json]:
    """Random Fourier features: smooth in any number of inputs, where a tiling of them all would be huge."""
    count = min(_WAVES, 60 * len(columns) ** 2) // 2
    directions = np.random.default_rng(0).normal(0, frequency, (count, len(columns)))
    return [_signal(f"{f} {n}", columns, row, f) for n, row in enumerate(directions) for f in ("sin", "cos")]
