"""What every network provides: the function that a model computes, and the one path by which it changes."""

import copy
import math
import time
from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping
from functools import partial
from itertools import groupby
from typing import Any, NamedTuple, NoReturn, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray

from cmac_client.errors import BadInput, CmacError, WrongShape
from cmac_service.kernels.jit import Matrix, Vector, kernel
from cmac_service.kernels.pool import submit, usable_cores
from cmac_service.kernels.stored import stored_array
from cmac_service.network.checks import are_options, are_within, as_floats, as_rows, check_dt, refuse_values
from cmac_service.network.samples import GAIN_CAP, PROVISIONAL, UNDO, VERDICT, sample_width
from cmac_service.spec import Spec
from cmac_service.spec.arm import FAR_PAST_LIMIT
from cmac_service.terms.recall import REFUSED, are_sane

_SHARED_ENTRIES = 200_000  # Predictions that read more weights, about a millisecond's worth, use the pool.
_WRITE_S = 2e-5  # How long a reader steps aside for a writer that lost its core.
_KEPT = "kept", "marked"
NO_PAYLOAD = np.zeros(1)


class Abandoned(CmacError):
    """An update of a copy was stopped by `abandon`."""


class Confidence(NamedTuple):
    """An entry or a row for each row."""

    variance: Vector  # xᵀPx over the noise's variance.
    familiarity: Vector  # From 0 to 1.
    deviation: Matrix  # The expected error of each output, in its unit.


@kernel
def _are_sound(inputs: Matrix, targets: Matrix, limits: Vector) -> bool:
    return are_sane(inputs, targets) and are_within(targets, limits, FAR_PAST_LIMIT)


class BaseNetwork(ABC):
    """One thread may write. Any thread may call `predict`, `read`, the checks and `status` meanwhile.

    A full row is the inputs, then whatever else the output depends on: for an arm, friction's memory and
    the payload. `dt` is the seconds between rows that follow one another, and `payload` is in kg.
    """

    row_width: int
    memory_lengths: Vector  # Of friction's memory, in the unit of each joint's position.
    noise: Vector  # The deviation of a sample of weight 1, in each output's unit.
    max_payload: float | None = None  # The most kilograms that it can be told of, if it takes a payload.

    def __init__(self, spec: Spec, threads: int | None) -> None:
        if threads is not None and threads < 1:
            raise BadInput(f"threads must be at least 1, got {threads}")
        self.spec = spec
        self.threads = threads or usable_cores()
        self._shared_rows = _SHARED_ENTRIES // (spec.active_weights + 20)
        self._inputs = [column.name for column in spec.inputs]
        self._outputs = [column.name for column in spec.outputs]
        self._row_shape, self._target_shape = (len(spec.inputs),), (len(spec.outputs),)
        is_arm = spec.control is not None and spec.control.positions is not None
        self._limits = np.array([(output.limit if is_arm else None) or math.inf for output in spec.outputs])
        self.variance = np.zeros(len(spec.outputs))  # xᵀPx at the last sample of `learn`, before it.
        self._is_abandoned = False
        self._kept: tuple[Vector, ...] = ()  # The weights at the last two marks, the older first.
        self.edits = 0  # How often the weights have been changed from outside a loop.

    @property
    def memory_size(self) -> int:
        """The columns of friction's memory in a full row."""
        return len(self.memory_lengths)

    @property
    def load_kg(self) -> float:
        """The unannounced load, as now estimated."""
        return 0.0

    def check_inputs(self, x: ArrayLike) -> Matrix:
        """`x` as a matrix of sane numbers."""
        rows = as_rows(as_floats(x, "x"), "x", self._inputs)
        if not are_sane(rows, rows):
            refuse_values((rows, "x", self._inputs))
        return rows

    def check_samples(self, x: ArrayLike, y: ArrayLike) -> tuple[Matrix, Matrix]:
        """`x` and `y` as matrices of sane numbers. An arm's targets may not be far past its limits."""
        inputs, targets = as_floats(x, "x"), as_floats(y, "y")
        if inputs.shape == self._row_shape and targets.shape == self._target_shape:
            inputs, targets = inputs[None], targets[None]
            if _are_sound(inputs, targets, self._limits):
                return inputs, targets
        inputs, targets = self._as_samples(inputs, targets)
        if not are_within(targets, self._limits, FAR_PAST_LIMIT):
            row, column = np.argwhere(np.abs(targets) > FAR_PAST_LIMIT * self._limits)[0]
            raise BadInput(
                f"{self._outputs[column]!r} in y, row {row}, is {targets[row, column]:g}, over "
                f"{FAR_PAST_LIMIT:g} times its limit of {self._limits[column]:g}; nothing was learned. "
                "Check the row and its unit, or raise the limit in the spec"
            )
        return inputs, targets

    def check_payload(self, payload: ArrayLike | None, rows: int = 1) -> Vector:
        """The payload in kg as a vector, with one entry or one for each of `rows`."""
        if payload is not None:
            raise BadInput("`payload` needs an arm with geometry; make the spec with `arm_spec`")
        return NO_PAYLOAD

    def full_rows(self, x: ArrayLike, dt: float | None = None, payload: ArrayLike | None = None) -> Matrix:
        """The full rows for inputs `x`."""
        check_dt(dt)
        self.check_payload(payload)
        return self.check_inputs(x)

    def read(self, rows: Matrix, out: Matrix) -> tuple[int, int]:
        """Fill `out` for full rows. Return how many left the ranges, and the version of the weights.

        Up to four rows all come from that version. It differs after every change of the weights.
        """
        self._check_full(rows, out)
        return self._read_patiently(rows, out)

    def reader(self, rows: Matrix, out: Matrix) -> Callable[[], tuple[int, int]]:
        """`read` for buffers that are used again and again, and so are checked only once."""
        self._check_full(rows, out)
        return partial(self._read_patiently, rows, out)

    def learn(self, samples: Matrix) -> None:
        """Learn a `samples.Sample` from each row. The same rows in the same batches give the same weights."""
        parts, first = self._split_samples(samples), 0
        for verdict, run in groupby(parts[2][:, len(self._outputs) + VERDICT].tolist()):
            if verdict == UNDO and self._kept:
                self._restore(self._kept[0])
            if verdict != PROVISIONAL or not self._kept:
                self._kept = () if verdict == UNDO else (*self._kept[-1:], self._copy_weights())
            start, first = first, first + len(list(run))
            self._learn_samples(*(part[start:first] for part in parts))

    def load_regressor(self, rows: Matrix) -> NDArray[np.float64] | None:
        """For each full row and joint, the torque for a unit of each of the payload link's parameters."""
        return None

    def mass_matrix(self, position: ArrayLike) -> Matrix | None:
        """The robot file's mass matrix, in torque for a unit of acceleration. None without its masses."""
        return None

    def identified(self) -> dict[str, Any] | None:
        """An arm's masses, friction and payload, each with its deviation. For the writer alone."""
        return None

    def weigh(self, x: ArrayLike, y: ArrayLike, *, dt: float | None = None) -> dict[str, Any] | None:
        """The payload that best explains what the model misses on these samples. None without geometry."""
        return None

    def update_bytes(self, rows: int) -> int:
        """The most working memory that one `update` of so many rows takes, beside the rows and the model."""
        return 0

    def copy(self) -> Self:
        """An exact, independent copy. For the writer alone."""
        twin = copy.copy(self)
        twin.variance = self.variance.copy()
        twin.reset()
        twin.load(self.state())
        return twin

    def abandon(self) -> None:
        """From any thread: make a running `update` raise `Abandoned`. The network is then of no use."""
        self._is_abandoned = True

    @property
    @abstractmethod
    def samples(self) -> int:
        """How many samples it has learned."""

    @property
    @abstractmethod
    def most_row_s(self) -> float:
        """A pessimistic estimate of the seconds that learning one row takes, once the model is full."""

    @abstractmethod
    def reset(self) -> None:
        """Forget all that was learned."""

    @abstractmethod
    def adopt(self, twin: Self) -> None:
        """Take over all that a `copy` has learned, while other threads go on reading."""

    @abstractmethod
    def predict(
        self, x: ArrayLike, alone: bool = False, *, dt: float | None = None, payload: ArrayLike | None = None
    ) -> tuple[Matrix, int]:
        """The output for one row or many, and how many left the ranges. `alone` spares the other cores."""

    @abstractmethod
    def update(
        self, x: ArrayLike, y: ArrayLike, *, dt: float | None = None, payload: ArrayLike | None = None
    ) -> int:
        """Learn one row or many, all or none. Return how many left the ranges."""

    @abstractmethod
    def redo(
        self, x: ArrayLike, y: ArrayLike, *, dt: float | None = None, payload: ArrayLike | None = None
    ) -> int:
        """An `update` from a journal. It kept to the limits of its day, which may have changed since."""

    @abstractmethod
    def confidence(
        self, x: ArrayLike, *, dt: float | None = None, payload: ArrayLike | None = None
    ) -> Confidence:
        """How well it knows these rows. For the writer alone."""

    @abstractmethod
    def status(self) -> dict[str, Any]:
        """Counts, sizes in bytes, and the RMS error on samples before they were learned."""

    @abstractmethod
    def state(self) -> dict[str, NDArray[Any]]:
        """Copies of all that it needs to go on."""

    @abstractmethod
    def load(self, arrays: Mapping[str, NDArray[Any]]) -> None:
        """Take over a `state()`, in a network that is new."""

    @abstractmethod
    def _learn_samples(self, rows: Matrix, targets: Matrix, options: Matrix, paths: Matrix) -> None:
        """`options` has each sample's weights, options and friction."""

    @abstractmethod
    def _copy_weights(self) -> Vector:
        """For `_restore`."""

    @abstractmethod
    def _restore(self, weights: Vector) -> None:
        """Go back to earlier weights, while other threads go on reading."""

    def _edit(self) -> None:
        """Note such a change, which no undo may take back."""
        self._kept, self.edits = (), self.edits + 1

    def _kept_state(self) -> dict[str, NDArray[Any]]:
        return {name: weights.copy() for name, weights in zip(_KEPT, self._kept, strict=False)}

    def _load_kept(self, arrays: Mapping[str, NDArray[Any]], is_whole: bool) -> None:
        """Unless it `is_whole`, it may lack the weights that have been added since."""
        most = len(self._copy_weights())
        self._kept = tuple(
            stored_array(
                arrays, name, np.float64, (most if is_whole else min(arrays[name].size, most),)
            ).copy()
            for name in _KEPT
            if name in arrays
        )

    def _as_samples(self, x: ArrayLike, y: ArrayLike) -> tuple[Matrix, Matrix]:
        inputs, targets = as_floats(x, "x"), as_floats(y, "y")
        if inputs.ndim == 2 and targets.ndim == len(self._outputs) == 1 and len(targets) == len(inputs):
            targets = targets[:, None]
        inputs, targets = as_rows(inputs, "x", self._inputs), as_rows(targets, "y", self._outputs)
        if len(inputs) != len(targets):
            raise WrongShape(f"x has {len(inputs)} rows and y has {len(targets)}")
        if not are_sane(inputs, targets):
            refuse_values((inputs, "x", self._inputs), (targets, "y", self._outputs))
        return inputs, targets

    def _check_full(self, rows: Matrix, outputs: Matrix) -> None:
        """Kernels trust shapes, so both matrices must be exactly what they take."""
        for matrix, shape in (
            (rows, (len(rows), self.row_width)),
            (outputs, (len(rows), len(self._outputs))),
        ):
            if matrix.shape != shape or matrix.dtype != np.float64 or not matrix.flags.c_contiguous:
                raise WrongShape(f"expected contiguous float64 {shape}, got {matrix.dtype} {matrix.shape}")

    def _split_samples(self, samples: Matrix) -> tuple[Matrix, Matrix, Matrix, Matrix]:
        """The arguments of `_learn_samples`, each checked."""
        first, count = self.row_width, len(self._outputs)
        least = sample_width(first, count)
        if samples.ndim != 2 or samples.shape[1] < least or (samples.shape[1] - least) % (1 + 2 * count):
            raise WrongShape(f"a sample holds {least} numbers and its path, got the shape {samples.shape}")
        rows, targets, options, paths = (
            np.ascontiguousarray(samples[:, start:stop], np.float64)
            for start, stop in ((0, first), (first, first + count), (first + count, least), (least, None))
        )
        if not are_sane(rows, targets):
            refuse_values((rows, "a sample", [str(k) for k in range(first)]), (targets, "y", self._outputs))
        if not (are_options(options, count + GAIN_CAP) and are_sane(paths, targets)):
            raise BadInput("a sample's path must be finite, and its weights and options not negative")
        return rows, targets, options, paths

    def _predict(self, dimensions: int, rows: Matrix, alone: bool) -> tuple[Matrix, int]:
        y = np.empty((len(rows), len(self._outputs)))
        if alone or len(rows) < self._shared_rows:
            clamped = self._read_patiently(rows, y)[0]
        else:
            own, *others = zip(
                np.array_split(rows, self.threads), np.array_split(y, self.threads), strict=True
            )
            if not are_sane(rows, rows):  # Before the split, so that the message counts rows from the first.
                self._refuse_rows(rows)
            futures = [submit(self._read_patiently, *part) for part in others]
            clamped = self._read_patiently(*own)[0] + sum(future.result()[0] for future in futures)
        return (y if dimensions == 2 else y[0]), clamped

    @abstractmethod
    def _read(self, rows: Matrix, out: Matrix) -> tuple[int, int]:
        """One call of the kernel behind `read`."""

    def _read_patiently(self, rows: Matrix, out: Matrix) -> tuple[int, int]:
        while (found := self._read(rows, out))[0] < 0:
            if found[0] == REFUSED:
                self._refuse_rows(rows)
            time.sleep(_WRITE_S)
        return found

    def _refuse_rows(self, rows: Matrix) -> NoReturn:
        if not are_sane(rows, rows):
            names = self._inputs + ["memory or payload"] * (rows.shape[1] - len(self._inputs))
            refuse_values((rows, "x", names))
        raise CmacError("the model's weights are no longer finite; roll it back to a snapshot, or reset it")

    def _stop_if_abandoned(self) -> None:
        if self._is_abandoned:
            raise Abandoned("the update was abandoned")
