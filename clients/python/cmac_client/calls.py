"""The caller's side of the binary frames: arguments to bytes, and replies to arrays. No I/O."""

from numbers import Real
from typing import NamedTuple

import numpy as np
from numpy import ndarray
from numpy.typing import ArrayLike

from cmac_client import wire
from cmac_client.errors import BadInput, LimitExceeded, Mismatch, TooLarge, WrongShape
from cmac_client.messages import Description
from cmac_client.wire import FLOAT, HEADER, Array


class Prediction(NamedTuple):
    """An output with its confidence: for each row one variance, and one familiarity from 0 to 1."""

    y: Array
    variance: Array | float
    familiarity: Array | float


def numbers(given: ArrayLike, what: str) -> Array:
    """An array of at least one dimension. Text and complex numbers are refused, as they are in-process."""
    try:
        array = np.ascontiguousarray(given)
        if array.dtype.kind in "biuf" or all(isinstance(value, Real) for value in array.flat):
            return array.astype(FLOAT, copy=False)
    except OverflowError:
        raise TooLarge(f"{what} holds a number too large for a float") from None
    except (TypeError, ValueError):
        raise WrongShape(f"{what} must be numbers, in rows of equal length") from None
    raise BadInput(f"{what} must hold numbers, got {given!r:.40}")


def _listed(names: list[str]) -> str:
    return ", ".join(names if len(names) <= 8 else [*names[:6], "…", names[-1]])


def check_model(model: Description, inputs: list[str], outputs: list[str], rate_hz: float | None) -> None:
    """Refuse a model whose columns, their order, or whose rate is not what the caller expects."""
    for kind, actual, expected in ("outputs", model.outputs, outputs), ("inputs", model.inputs, inputs):
        if actual != expected:
            raise Mismatch(f"{model.name!r} has the {kind} {actual}, but the caller expects {expected}")
    if rate_hz != model.rate_hz:
        raise Mismatch(f"{model.name!r} runs at {model.rate_hz} Hz, but the caller at {rate_hz} Hz")


class Calls:
    """Builds the requests for one model. Shapes are checked here, and values by the server."""

    def __init__(self, model: Description):
        self._model = model
        self._inputs = (len(model.inputs),)
        self._outputs = (len(model.outputs),)

    def rows(self, given: ArrayLike, what: str) -> Array:
        """`x` or `y`, as one row or many."""
        names = self._model.inputs if what == "x" else self._model.outputs
        array = numbers(given, what)
        if array.ndim not in (1, 2) or array.shape[-1] != len(names):
            raise self._wrong_shape(what, names, array)
        return array

    def predict(self, number: int, x: Array, confidence: bool) -> bytes:
        return self._batch(wire.PREDICT, wire.CONFIDENCE if confidence else 0, number, x)

    def prediction(self, reply: bytes, x: Array, confidence: bool) -> Array | Prediction:
        values = np.frombuffer(reply, FLOAT, -1, HEADER.size).copy()
        shape = x.shape[:-1] + self._outputs
        if not confidence:
            return values.reshape(shape)
        end = _count(x) * self._outputs[0]
        variance, familiarity = values[end:].reshape((2, *x.shape[:-1]))
        return Prediction(values[:end].reshape(shape), variance, familiarity)

    def update(self, number: int, given_x: ArrayLike, given_y: ArrayLike) -> bytes:
        x, y = self.rows(given_x, "x"), numbers(given_y, "y")
        is_column = x.ndim == 2 and self._outputs == (1,) and y.shape == (len(x),)
        y = self.rows(y[:, None] if is_column else y, "y")
        if _count(x) != _count(y):
            raise WrongShape(f"x and y need the same number of rows; got {_count(x)} and {_count(y)}")
        return self._batch(wire.UPDATE, 0, number, x, y)

    def step(
        self,
        number: int,
        options: int,
        desired: ArrayLike,
        feedback: ArrayLike,
        velocity: ArrayLike,
        applied: ArrayLike | None,
        used: Array | None,
        ahead: ArrayLike | None,
        lead: int,
    ) -> bytes:
        vector, inputs, outputs = self._vector, self._inputs, self._outputs
        body = (
            vector(desired, "desired", inputs)
            + vector(feedback, "feedback", outputs)
            + vector(velocity, "velocity", outputs)
        )
        if applied is not None:
            options |= wire.APPLIED
            body += vector(applied, "applied", outputs)
        if used is not None:
            options |= wire.USED
            body += used.tobytes()
        if ahead is not None:
            options |= wire.AHEAD
            body += vector(ahead, "ahead", inputs)
        if not 0 <= lead <= wire.MAX_LEAD:
            raise BadInput(f"lead is a number of ticks from 0 to {wire.MAX_LEAD}; got {lead}")
        return HEADER.pack(wire.STEP, options, lead, 1, number) + body

    @staticmethod
    def claim(caller: int) -> bytes:
        return HEADER.pack(wire.CLAIM, 0, 0, 0, caller)

    def _vector(self, given: ArrayLike, what: str, shape: tuple[int]) -> bytes:
        array = given if type(given) is ndarray and given.dtype is FLOAT else numbers(given, what)
        if array.shape != shape and np.atleast_2d(array).shape != (1, *shape):
            names = self._model.inputs if shape is self._inputs else self._model.outputs
            raise self._wrong_shape(what, names, array)
        return array.tobytes()

    def _batch(self, kind: int, options: int, number: int, *arrays: Array) -> bytes:
        model, rows = self._model, _count(arrays[0])
        size = HEADER.size + sum(array.nbytes for array in arrays)
        if rows > model.max_rows or size > model.max_frame_bytes:
            raise LimitExceeded(
                f"a batch holds at most {model.max_rows} rows and {model.max_frame_bytes} bytes; "
                f"got {rows} rows in {size} bytes: split it"
            )
        return b"".join([HEADER.pack(kind, options, 0, rows, number), *(array.tobytes() for array in arrays)])

    def _wrong_shape(self, what: str, names: list[str], array: Array) -> WrongShape:
        got = array.size if array.ndim == 1 else f"shape {array.shape}"
        return WrongShape(
            f"{self._model.name!r} takes {len(names)} numbers ({_listed(names)}) as {what}, got {got}"
        )


def _count(rows: Array) -> int:
    return len(rows) if rows.ndim == 2 else 1
