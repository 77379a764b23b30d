"""A cell table and its learner: the function that a model computes, and the one path by which it changes."""

import math
import time
from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from cmac_client.errors import BadInput, CmacError, WrongShape
from cmac_service.features.allocation import encode_rows
from cmac_service.features.cells import Cells
from cmac_service.features.layout import plan_layout
from cmac_service.features.recall import REFUSED, WRITER_BUSY, are_sane, predict_rows, survey_rows
from cmac_service.features.rows import empty_rows
from cmac_service.kernels.jit import Matrix, Vector
from cmac_service.kernels.pool import submit, usable_cores
from cmac_service.learners.registry import LEARNERS
from cmac_service.network.checks import as_floats, as_rows, refuse_values
from cmac_service.network.interrupts import uninterrupted
from cmac_service.spec import MAX_MAGNITUDE, Spec

_CHUNK_ROWS, _CHUNK_ENTRIES = 1024, 2**18  # Samples are encoded, then learned, at most so many at a time.
_SHORT_BATCH = 128
_PILE = 12  # Lessons.
_SHARED_ENTRIES = 200_000  # Predictions that read more weights, about a millisecond's worth, use the pool.


class Network:
    """One thread may write. Any thread may call `predict`, the checks and `status` meanwhile."""

    def __init__(self, spec: Spec, threads: int | None = None) -> None:
        if threads is not None and threads < 1:
            raise BadInput(f"threads must be at least 1, got {threads}")
        self.spec = spec
        self.threads = threads or usable_cores()
        self._inputs = [column.name for column in spec.inputs]
        self._outputs = [column.name for column in spec.outputs]
        self._layout = plan_layout(spec)
        self._exact = np.array([[1.0, math.inf, 1 / (spec.learner.memory or math.inf)]])
        chunk = min(_CHUNK_ROWS, _CHUNK_ENTRIES // spec.active_weights)
        self._rows = empty_rows(chunk, chunk * spec.active_weights)
        self._shared_rows = _SHARED_ENTRIES // (spec.active_weights + 20)
        self.reset()

    @staticmethod
    def memory_needed(spec: Spec) -> int:
        layout = plan_layout(spec)
        rows = 20 * min(_CHUNK_ENTRIES, _CHUNK_ROWS * spec.active_weights)
        return (
            rows + Cells.memory_needed(spec, layout) + LEARNERS[spec.learner.kind].memory_needed(spec, layout)
        )

    @property
    def samples(self) -> int:
        return int(self.cells.stock.tally["samples"][0])

    def reset(self) -> None:
        cells = Cells(self.spec, self._layout)
        self.cells, self.learner = cells, LEARNERS[self.spec.learner.kind](self.spec, cells, self.threads)
        self._panels = 0

    def check_inputs(self, x: ArrayLike) -> Matrix:
        rows = as_rows(as_floats(x, "x"), "x", self._inputs)
        if not are_sane(rows, rows):
            refuse_values((rows, "x", self._inputs))
        return rows

    def check_samples(self, x: ArrayLike, y: ArrayLike) -> tuple[Matrix, Matrix]:
        inputs, targets = as_floats(x, "x"), as_floats(y, "y")
        if inputs.ndim == 2 and targets.ndim == len(self._outputs) == 1 and len(targets) == len(inputs):
            targets = targets[:, None]
        inputs, targets = as_rows(inputs, "x", self._inputs), as_rows(targets, "y", self._outputs)
        if len(inputs) != len(targets):
            raise WrongShape(f"x has {len(inputs)} rows and y has {len(targets)}")
        if not are_sane(inputs, targets):
            refuse_values((inputs, "x", self._inputs), (targets, "y", self._outputs))
        return inputs, targets

    def predict(self, x: ArrayLike, alone: bool = False) -> tuple[Matrix, int]:
        """The output for one row or many, and how many rows were clamped. `alone` spares the other cores."""
        given = as_floats(x, "x")
        rows = as_rows(given, "x", self._inputs)
        y = np.empty((len(rows), len(self._outputs)))
        is_shared = len(rows) >= self._shared_rows and not alone
        clamped = self._share_predict(rows, y) if is_shared else self._predict_into(rows, y)
        if clamped == REFUSED:
            self.check_inputs(rows)
            raise CmacError(
                "the model's weights are no longer finite; roll it back to a snapshot, or reset it"
            )
        return (y if given.ndim == 2 else y[0]), clamped

    def confidence(self, x: Matrix) -> tuple[Vector, Vector]:
        """For checked rows: xᵀPx, and the familiarity from 0 to 1. For the writer alone."""
        self._keep_up()
        variance, familiarity = np.empty(len(x)), np.empty(len(x))
        for part in self._chunks(len(x)):
            survey_rows(
                self.cells.tiling, self.cells.table, x[part], self._rows, variance[part], familiarity[part]
            )
            variance[part] += self.learner.variance(self._rows, len(x[part]))
        return variance, familiarity

    def update(self, x: ArrayLike, y: ArrayLike) -> int:
        """Learn one row or many, all or none. Return how many were clamped."""
        inputs, targets = self.check_samples(x, y)
        self.learner.is_hurried = True
        clamped = self._learn(inputs, targets, self._exact)
        if len(inputs) > _SHORT_BATCH:  # The running residual would tell of the weights before the batch.
            errors = self.predict(inputs[-_SHORT_BATCH:])[0] - targets[-_SHORT_BATCH:]
            self.cells.stock.tally["squared_residual"] = np.vdot(errors, errors) / errors.size
        return clamped

    def absorb(self, lessons: Matrix) -> None:
        """Learn rows of inputs, outputs, weight, gain cap and decay."""
        first, last = len(self._inputs), len(self._inputs) + len(self._outputs)
        inputs, targets = self.check_samples(lessons[:, :first], lessons[:, first:last])
        manners = np.ascontiguousarray(lessons[:, last:], np.float64)
        if manners.shape[1] != 3 or not (manners >= 0).all() or not (manners[:, ::2] <= MAX_MAGNITUDE).all():
            raise BadInput("a lesson ends with its weight, gain cap and decay, none of them negative")
        # A control loop needs the other cores more than its lessons do, until they pile up.
        self.learner.is_hurried = len(lessons) >= _PILE
        self._learn(inputs, targets, manners)

    def status(self) -> dict[str, Any]:
        cells = self.cells
        counts = cells.counts()
        del counts["room"], counts["panels"]
        counts["residual"] = math.sqrt(counts.pop("squared_residual"))
        used = sum(array.nbytes for array in cells.table) + self.learner.nbytes
        return {**counts, "capacity": cells.layout.capacity, "bytes": used}

    def state(self) -> dict[str, NDArray[Any]]:
        self._keep_up()
        return self.cells.state() | {f"learner.{name}": array for name, array in self.learner.state().items()}

    def load(self, arrays: Mapping[str, NDArray[Any]]) -> None:
        """Take over a `state()`, in a network that is new."""
        self.cells.load(arrays)
        self._panels = self.cells.panels
        self.learner.load({name[8:]: array for name, array in arrays.items() if name.startswith("learner.")})

    def _predict_into(self, x: Matrix, y: Matrix) -> int:
        cells = self.cells
        while (clamped := predict_rows(cells.tiling, cells.table, x, y)) == WRITER_BUSY:
            time.sleep(2e-5)
        return clamped

    def _share_predict(self, x: Matrix, y: Matrix) -> int:
        own, *others = zip(np.array_split(x, self.threads), np.array_split(y, self.threads), strict=True)
        futures = [submit(self._predict_into, *part) for part in others]
        counts = [self._predict_into(*own), *(future.result() for future in futures)]
        return REFUSED if REFUSED in counts else sum(counts)

    def _learn(self, x: Matrix, y: Matrix, manners: Matrix) -> int:
        cells, learner = self.cells, self.learner
        done, clamped, panels, lacking = encode_rows(
            cells.tiling, cells.table, cells.stock, x, y, manners, self._rows
        )
        if done == len(x) and panels == self._panels:  # One call of a kernel, which nothing can interrupt.
            learner.learn(self._rows, y, manners, 0)
            return clamped
        with uninterrupted():
            while True:
                self._keep_up()
                learner.learn(self._rows, y[:done], manners, len(x) - done)
                if done == len(x):
                    learner.finish()
                    return clamped
                x, y, manners = x[done:], y[done:], manners[min(done, len(manners) - 1) :]
                if lacking:
                    self._make_room(lacking)
                done, more, _, lacking = encode_rows(
                    cells.tiling, cells.table, cells.stock, x, y, manners, self._rows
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

    def _chunks(self, rows: int) -> Iterator[slice]:
        size = len(self._rows.starts) - 1
        return (slice(first, first + size) for first in range(0, rows, size))
