"""A histogram that is cheap enough to feed on every tick."""

from bisect import bisect_left
from collections.abc import Callable
from itertools import accumulate

BOUNDS_S = (25e-6, 50e-6, 100e-6, 200e-6, 500e-6, 1e-3, 2e-3, 5e-3, 0.02, 0.1, 1.0)


class Latency:
    """The time from a request's arrival in its route to its reply."""

    def __init__(self, listener: Callable[[float], None]) -> None:
        self._listener = listener  # Hears of each time, right after the reply.
        self.counts = [0] * (len(BOUNDS_S) + 1)  # The last is for what is slower than every bound.
        self.total_s = 0.0

    def add(self, seconds: float) -> None:
        """Count one call, whose reply has gone."""
        self.counts[bisect_left(BOUNDS_S, seconds)] += 1
        self.total_s += seconds
        self._listener(seconds)

    def cumulative(self) -> list[tuple[str, float]]:
        """Each bound with the number of requests within it, as Prometheus wants them."""
        return list(zip([*map(str, BOUNDS_S), "+Inf"], accumulate(self.counts), strict=True))
