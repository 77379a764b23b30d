"""The general network: a cell table and its learner."""

import math
from collections.abc import Iterator, Mapping
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray

from cmac_client.errors import BadInput
from cmac_service.kernels.jit import Matrix, Vector
from cmac_service.learners.base import Learner
from cmac_service.learners.inverse_qr.bulk import MOST_SLOTS
from cmac_service.learners.registry import LEARNERS
from cmac_service.network.base import BaseNetwork, Confidence
from cmac_service.network.checks import as_floats, as_rows, check_dt
from cmac_service.network.interrupts import uninterrupted
from cmac_service.network.samples import FORGETTING, GAIN_CAP
from cmac_service.spec import MAX_MAGNITUDE, Spec
from cmac_service.terms.allocation import encode_rows
from cmac_service.terms.cells import Cells
from cmac_service.terms.layout import PANEL, count_weights, plan_layout
from cmac_service.terms.recall import predict_rows, survey_rows
from cmac_service.terms.rows import RECENT_ROWS, empty_rows
from cmac_service.terms.table import add_to_weights

_CHUNK_ROWS, _CHUNK_ENTRIES = 1024, 2**18  # Samples are encoded, then learned, at most so many at a time.
_PILE = 12  # Samples of a control loop, from which they are worth the other cores.
_SECONDS_PER_ENTRY = 1e-9  # Of the factor, for a row: several times what a pass over memory takes.


class Network(BaseNetwork):
    """A sum of terms. Its full rows are its inputs alone, and all outputs share one factor."""

    cells: Cells
    learner: Learner
    _panels: int  # That the learner has been given.

    def __init__(self, spec: Spec, threads: int | None = None) -> None:
        super().__init__(spec, threads)
        self.row_width, self.memory_lengths = len(spec.inputs), np.empty(0)
        self.noise = np.ones(len(spec.outputs))
        self._layout = plan_layout(spec)
        self._exact = np.array([[1.0, math.inf, 1 / (spec.learner.memory or math.inf)]])
        self._start_afresh()

    @staticmethod
    def memory_needed(spec: Spec) -> int:
        layout = plan_layout(spec)
        rows = 20 * min(_CHUNK_ENTRIES, _CHUNK_ROWS * spec.active_weights)
        return (
            rows + Cells.memory_needed(spec, layout) + LEARNERS[spec.learner.kind].memory_needed(spec, layout)
        )

    @property
    def samples(self) -> int:
        return int(self.cells.allocator.tally["samples"][0])

    @property
    def most_row_s(self) -> float:
        spec, layout = self.spec, self._layout
        pulls = sum(term.layers for term in spec.terms if term.inputs and not term.times)
        rows = (
            1
            + pulls * (spec.learner.regularization > 0)
            + (layout.capacity < count_weights(spec)) * spec.active_weights
        )
        matrix = {"iqr-rls": layout.work * PANEL**2, "rls": layout.capacity**2, "qr-rls": layout.capacity**2}
        entries = rows * matrix.get(spec.learner.kind, 0) / 4 + 10 * spec.active_weights * len(spec.outputs)
        return 1e-6 + _SECONDS_PER_ENTRY * entries

    def update_bytes(self, rows: int) -> int:
        if self.spec.learner.kind != "iqr-rls" or rows <= _CHUNK_ROWS // 4:
            return 0
        return 4 * 8 * min(MOST_SLOTS, 2 * PANEL * self._layout.panels) ** 2  # The normal equations.

    def reset(self) -> None:
        self._start_afresh(self.cells.table.version[0] // 2 * 2 + 2)

    def adopt(self, twin: Self) -> None:
        twin.cells.table.version[0] = self.cells.table.version[0] + 2
        self.cells, self.learner, self._panels = twin.cells, twin.learner, twin._panels
        self._edit()

    def predict(
        self, x: ArrayLike, alone: bool = False, *, dt: float | None = None, payload: ArrayLike | None = None
    ) -> tuple[Matrix, int]:
        given = as_floats(x, "x")
        if dt is not None or payload is not None:
            self.full_rows(given, dt, payload)
        if given.shape == self._row_shape:
            y = np.empty(self._target_shape)
            return y, self._read_patiently(given[None], y[None])[0]
        return self._predict(given.ndim, as_rows(given, "x", self._inputs), alone)

    def confidence(
        self, x: ArrayLike, *, dt: float | None = None, payload: ArrayLike | None = None
    ) -> Confidence:
        rows = self.full_rows(x, dt, payload)
        self._keep_up()
        variance, familiarity = np.empty(len(rows)), np.empty(len(rows))
        for part in self._chunks(len(rows)):
            survey_rows(
                self.cells.tiling, self.cells.table, rows[part], self._rows, variance[part], familiarity[part]
            )
            variance[part] += self.learner.variance(self._rows, len(rows[part]))
        noise = self.cells.allocator.squares / self.learner.inflation if self.samples else self.noise
        return Confidence(variance, familiarity, np.outer(np.sqrt(1 + variance), np.sqrt(noise)))

    def update(
        self,
        x: ArrayLike,
        y: ArrayLike,
        *,
        dt: float | None = None,
        payload: ArrayLike | None = None,
        scored: bool = True,
    ) -> int:
        """Without `scored` it learns as format 1 did: in one piece, and whatever the targets' size."""
        inputs, targets = self.check_samples(x, y) if scored else self._as_samples(x, y)
        return self._update(inputs, targets, dt, payload, scored)

    def redo(
        self, x: ArrayLike, y: ArrayLike, *, dt: float | None = None, payload: ArrayLike | None = None
    ) -> int:
        return self._update(*self._as_samples(x, y), dt, payload, scored=True)

    def _update(
        self, inputs: Matrix, targets: Matrix, dt: float | None, payload: ArrayLike | None, scored: bool
    ) -> int:
        if dt is not None or payload is not None:
            check_dt(dt)
            self.check_payload(payload)
        self.learner.may_use_pool = True
        self._edit()
        first = len(inputs) - RECENT_ROWS  # The last rows show the error of a model that knows the others.
        if first < RECENT_ROWS or not scored:
            return self._learn(inputs, targets, self._exact)
        with uninterrupted():
            clamped = self._learn(inputs[:first], targets[:first], self._exact)
            return clamped + self._learn(inputs[first:], targets[first:], self._exact)

    def absorb(self, samples: Matrix) -> None:
        """Learn rows of inputs, outputs, one weight, gain cap and decay, as format 1's journals hold them."""
        first, last = len(self._inputs), len(self._inputs) + len(self._outputs)
        inputs, targets = self._as_samples(samples[:, :first], samples[:, first:last])
        options = np.ascontiguousarray(samples[:, last:], np.float64)
        if options.shape[1] != 3 or not (options >= 0).all() or not (options[:, ::2] <= MAX_MAGNITUDE).all():
            raise BadInput("a sample ends with its weight, gain cap and decay, none of them negative")
        # A control loop needs the other cores more than its samples do, until they pile up.
        self.learner.may_use_pool = len(samples) >= _PILE
        self._learn(inputs, targets, options)

    def status(self) -> dict[str, Any]:
        cells = self.cells
        counts = cells.counts()
        del counts["room"], counts["panels"]
        squares = cells.allocator.squares
        counts |= {"residual": math.sqrt(squares.mean()), "residuals": np.sqrt(squares).tolist()}
        used = sum(array.nbytes for array in cells.table) + self.learner.nbytes
        return {**counts, "capacity": cells.layout.capacity, "bytes": used}

    def state(self) -> dict[str, NDArray[Any]]:
        self._keep_up()
        learned = {f"learner.{name}": array for name, array in self.learner.state().items()}
        return self.cells.state() | learned | self._kept_state()

    def load(self, arrays: Mapping[str, NDArray[Any]]) -> None:
        self.cells.load(arrays)
        self._panels = self.cells.panels
        self.learner.load({name[8:]: array for name, array in arrays.items() if name.startswith("learner.")})
        self._load_kept(arrays, is_whole=False)

    def _learn_samples(self, rows: Matrix, targets: Matrix, options: Matrix, paths: Matrix) -> None:
        """All outputs share one factor, so the largest weight counts, and other outputs' errors shrink."""
        weights, options = np.hsplit(options, [len(self._outputs)])
        weight = weights.max(axis=1, keepdims=True)
        if (weights < weight).any():
            shares = np.divide(weights, weight, out=np.ones_like(weights), where=weight > 0)
            targets = targets - (1 - shares) * (targets - self.predict(rows, alone=True)[0])
        self.absorb(np.hstack([rows, targets, weight, options[:, [GAIN_CAP, FORGETTING]]]))
        self.variance[:] = self.learner.last_variance

    def _copy_weights(self) -> Vector:
        return self.cells.table.weights[: self.cells.slots].flatten()

    def _restore(self, weights: Vector) -> None:
        change = -self._copy_weights()
        change[: len(weights)] += weights
        add_to_weights(self.cells.table, change.reshape(-1, len(self._outputs)))

    def _start_afresh(self, version: int = 0) -> None:
        cells, active = Cells(self.spec, self._layout), self.spec.active_weights
        cells.table.version[0], self._kept = version, ()
        chunk = min(_CHUNK_ROWS, _CHUNK_ENTRIES // active)
        self._rows, self._panels = empty_rows(chunk, chunk * active), 0
        self.cells, self.learner = cells, LEARNERS[self.spec.learner.kind](self.spec, cells, self.threads)

    def _read(self, rows: Matrix, out: Matrix) -> tuple[int, int]:
        cells = self.cells
        return predict_rows(cells.tiling, cells.table, rows, out)

    def _learn(self, x: Matrix, y: Matrix, options: Matrix) -> int:
        cells, learner = self.cells, self.learner
        done, clamped, panels, lacking = encode_rows(
            cells.tiling, cells.table, cells.allocator, x, y, options, self._rows
        )
        if done == len(x) and panels == self._panels:  # One call of a kernel, which nothing can interrupt.
            learner.learn(self._rows, y, options, 0)
            return clamped
        with uninterrupted():
            while True:
                self._stop_if_abandoned()
                self._keep_up()
                learner.learn(self._rows, y[:done], options, len(x) - done)
                if done == len(x):
                    learner.finish()
                    return clamped
                x, y, options = x[done:], y[done:], options[min(done, len(options) - 1) :]
                if lacking:
                    self._make_room(lacking)
                done, more, _, lacking = encode_rows(
                    cells.tiling, cells.table, cells.allocator, x, y, options, self._rows
                )
                clamped += more

    def _keep_up(self) -> None:
        """Give the learner the panels that the table has opened, even in a call that was cut off."""
        if self._panels != self.cells.panels:
            self.learner.grow()
            self._panels = self.cells.panels

    def _make_room(self, lacking: int) -> None:
        if self.cells.excess(lacking):
            self.learner.finish()
        recycled = self.cells.make_room(lacking)
        if len(recycled):
            self.learner.release(recycled)
            self._kept = ()  # Their slots now belong to other cells.

    def _chunks(self, rows: int) -> Iterator[slice]:
        size = len(self._rows.starts) - 1
        return (slice(first, first + size) for first in range(0, rows, size))
