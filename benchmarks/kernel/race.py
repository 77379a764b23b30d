"""Timing contestants in turn, so that whatever else the machine does hits them alike."""

import time
from itertools import count
from typing import NamedTuple

import numpy as np
from threadpoolctl import ThreadpoolController

from benchmarks.markdown import table

_SPIN_S = 0.2  # BLAS's idle threads keep their cores for less than this.


class Timing(NamedTuple):
    """Microseconds a sample: the median over the rounds, and the quartiles."""

    median: float
    low: float
    high: float

    def __str__(self):
        digits = 2 if self.median < 10 else 1 if self.median < 100 else 0
        return f"{self.median:,.{digits}f} ±{50 * (self.high - self.low) / self.median:.0f}%"


def race(contestants, *, rounds, turn_s=0.04, samples_per_call=None, blas_threads=None):
    """Each contestant is called with 0, 1, 2, … for `turn_s` a round, after one call that is not timed."""
    libraries, numbers = ThreadpoolController(), {name: count() for name in contestants}
    times = {name: [] for name in contestants}
    for _ in range(rounds):
        for name, contestant in contestants.items():
            with libraries.limit(limits=(blas_threads or {}).get(name)):
                if not times[name] or times[name][-1] < 1e6 * turn_s:
                    contestant(next(numbers[name]))  # Brings its state back into the cache.
                calls, start = 0, time.perf_counter()
                while (elapsed := time.perf_counter() - start) < turn_s:
                    contestant(next(numbers[name]))
                    calls += 1
            time.sleep(_SPIN_S * (name in (blas_threads or {})))
            times[name].append(1e6 * elapsed / calls / (samples_per_call or {}).get(name, 1))
    return {name: Timing(*np.percentile(taken, [50, 25, 75])) for name, taken in times.items()}


def print_table(title, header, rows):
    print(f"\n{title}")
    table(header, rows)
