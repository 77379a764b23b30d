"""A model's recent past, kept small and at all times, so that a dashboard opened after a fault shows it."""

import math
import time
from typing import Any, get_args

import numpy as np
from numpy.typing import DTypeLike, NDArray

from cmac_client.wire import Array
from cmac_service.hosting.backlog import Backlog
from cmac_service.model import Mode
from cmac_service.storage.store import Store

TRACE_S, TRACE_ROWS = 0.02, 1500  # Of the loop's own time.
TREND_S, TREND_ROWS = 0.25, 1200  # By the clock.
MOST_BYTES = 2**20  # Of a table, so a model with very many outputs gets a shorter trace.

MODES: tuple[Mode, ...] = get_args(Mode)
VERBS = ("step", "update", "predict")
TREND_COLUMNS = [
    *("time", "mode", "residual", "feedback", "lag", "weights"),
    *(f"{verb}_{figure}_s" for verb in VERBS for figure in ("median", "slowest")),
]


class Ring:
    """The last rows of a table that only grows."""

    def __init__(self, rows: int, columns: int, dtype: DTypeLike) -> None:
        self.count = 0
        self._rows = np.empty((min(rows, MOST_BYTES // (columns * np.dtype(dtype).itemsize)), columns), dtype)

    def add(self, row: Array | list[float]) -> None:
        self._rows[self.count % len(self._rows)] = row
        self.count += 1

    def between(self, first: int, end: int) -> NDArray[Any]:
        """Those of the rows `first` to `end - 1` that are still here."""
        return self._rows.take(np.arange(max(first, self.count - len(self._rows)), end), 0, mode="wrap")


class Recorder:
    """Belongs to the event loop, which tells it of each call that it has answered.

    A row of `trace` covers `stride` ticks: the mode, the last desired state, then the lowest and then the
    highest of each output's feedforward, feedback and residual. Unless somebody watches, only the last tick
    of a row is looked at. A row of `trend` covers the calls of a quarter of a second: see `TREND_COLUMNS`.
    """

    def __init__(self, store: Store, backlog: Backlog, rate_hz: float) -> None:
        spec = store.model.spec
        self.watched = False
        self.stride = max(1, round(TRACE_S * rate_hz))
        self.trace = Ring(TRACE_ROWS, 1 + len(spec.inputs) + 6 * len(spec.outputs), "<f4")
        self.trend = Ring(TREND_ROWS, len(TREND_COLUMNS), "<f8")
        self._store, self._backlog = store, backlog
        self._inputs, self._outputs = len(spec.inputs), len(spec.outputs)
        self._epoch = time.time() - time.monotonic()
        self._ticks = self._lag = 0
        self._looked_at: list[Array] = []
        self._samples = store.model.samples
        self._begin_trend_row()

    def note(self, verb: str, seconds: float) -> None:
        self._seconds[verb].append(seconds)
        if verb == "step":
            self._ticks += 1
            ends_row = not self._ticks % self.stride
            if self.watched or ends_row:
                self._looked_at.append(np.concatenate(self._store.model.recent()))
                self._lag = max(self._lag, self._backlog.lag)
            if ends_row:
                self._add_trace_row()
        self.catch_up()

    def now(self) -> float:
        """Seconds since 1970, by a clock that is never set, so that rows stay in order."""
        return self._epoch + time.monotonic()

    def catch_up(self) -> None:
        """End the trend's row if it is due. A time without calls leaves no row."""
        if time.monotonic() >= self._due and any(self._seconds.values()):
            self._add_trend_row()
            self._begin_trend_row()

    def _add_trace_row(self) -> None:
        ticks, self._looked_at = np.array(self._looked_at), []
        desired, torques = ticks[-1, : self._inputs], ticks[:, self._inputs :]
        mode = MODES.index(self._store.model.mode)
        self.trace.add(np.concatenate([[mode], desired, torques.min(0), torques.max(0)]))
        feedback = torques[-1, self._outputs : 2 * self._outputs]
        self._feedback_squares.append(float(feedback @ feedback) / self._outputs)

    def _begin_trend_row(self) -> None:
        self._due = time.monotonic() + TREND_S
        self._seconds: dict[str, list[float]] = {verb: [] for verb in VERBS}
        self._feedback_squares: list[float] = []
        self._lag = 0

    def _add_trend_row(self) -> None:
        """What was not measured in this time is NaN."""
        model, squares = self._store.model, self._feedback_squares
        status = model.status()
        has_learned, self._samples = status["samples"] > self._samples, status["samples"]
        row = [
            self.now(),
            MODES.index(model.mode),
            status["residual"] if has_learned else math.nan,
            math.sqrt(sum(squares) / len(squares)) if squares else math.nan,
            self._lag if squares else math.nan,
            status["weights"],
        ]
        for seconds in map(sorted, self._seconds.values()):
            row += [seconds[len(seconds) // 2], seconds[-1]] if seconds else [math.nan, math.nan]
        self.trend.add(row)
