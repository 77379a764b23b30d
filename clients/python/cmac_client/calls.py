"""The caller's side of the binary frames: arguments to bytes, and replies to arrays. No I/O."""

import struct
from numbers import Integral, Real
from typing import Any

import numpy as np
from numpy import ndarray
from numpy.typing import ArrayLike

from cmac_client import wire
from cmac_client.errors import BadInput, LimitExceeded, Mismatch, TooLarge, WrongShape
from cmac_client.messages import Description
from cmac_client.prediction import Prediction
from cmac_client.wire import FLOAT, HEADER, Array

_SCALAR = struct.Struct("<d")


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


def scalar(given: float, what: str) -> float:
    """One number, such as `dt` or `payload`."""
    if type(given) is float:
        return given
    array = numbers(given, what)
    if array.size != 1:
        raise WrongShape(f"{what} is one number, got {array.size}")
    return float(array.item())


def checked_elapsed(elapsed: int) -> int:
    """A whole number of ticks, at least 1."""
    if not (isinstance(elapsed, Integral) and 1 <= elapsed <= wire.MAX_ELAPSED):
        raise BadInput(
            f"elapsed is a whole number of ticks from 1 to {wire.MAX_ELAPSED}; got {elapsed!r:.40}"
        )
    return int(elapsed)


def _listed(names: list[str]) -> str:
    return ", ".join(names if len(names) <= 8 else [*names[:6], "…", names[-1]])


def check_model(model: Description, expected: Description) -> None:
    """Refuse a model whose columns, order, units, command or rate is not what the caller expects."""
    for key in "outputs", "inputs", "command", "units":
        actual, wanted = getattr(model, key), getattr(expected, key)
        if actual != wanted:
            raise Mismatch(f"{model.name!r} has the {key} {actual}, but the caller expects {wanted}")
    if expected.rate_hz != model.rate_hz:
        raise Mismatch(f"{model.name!r} runs at {model.rate_hz} Hz, but the caller at {expected.rate_hz} Hz")


class Calls:
    """Builds the requests for one model. Shapes are checked here, and values by the server."""

    def __init__(self, model: Description):
        self._model = model
        self._inputs = (len(model.inputs),)
        self._outputs = (len(model.outputs),)
        self._is_torque = model.command == "torque"
        self._step_options = wire.NUMBERED | (wire.OUTSIDE if model.outside_torque else 0)

    def rows(self, given: ArrayLike, what: str) -> Array:
        """`x` or `y`, as one row or many."""
        names = self._model.inputs if what == "x" else self._model.outputs
        array = numbers(given, what)
        if array.ndim not in (1, 2) or array.shape[-1] != len(names):
            raise self._wrong_shape(what, names, array)
        return array

    def predict(
        self, number: int, x: Array, confidence: bool, dt: float | None, payload: float | None
    ) -> bytes:
        """The request for rows that `rows` has checked."""
        options = wire.CONFIDENCE | wire.DEVIATION if confidence else 0
        return self._batch(wire.PREDICT, options, number, dt, payload, x)

    def prediction(self, reply: bytes, x: Array, confidence: bool) -> Array | Prediction:
        """The reply to `predict`, in the shape of `x`."""
        values: Array = np.frombuffer(reply, FLOAT, -1, HEADER.size).copy()
        shape = x.shape[:-1] + self._outputs
        if not confidence:
            return values.reshape(shape)
        rows = _count(x)
        y, *confidences = np.split(values, rows * (self._outputs[0] + np.arange(3)))
        return Prediction.of(y.reshape(shape), *confidences)

    def update(
        self, number: int, given_x: ArrayLike, given_y: ArrayLike, dt: float | None, payload: float | None
    ) -> bytes:
        """The request to learn one row or many."""
        x, y = self.rows(given_x, "x"), numbers(given_y, "y")
        is_column = x.ndim == 2 and self._outputs == (1,) and y.shape == (len(x),)
        y = self.rows(y[:, None] if is_column else y, "y")
        if _count(x) != _count(y):
            raise WrongShape(f"x and y need the same number of rows; got {_count(x)} and {_count(y)}")
        return self._batch(wire.UPDATE, 0, number, dt, payload, x, y)

    def step(
        self,
        tick: int,
        desired: ArrayLike,
        feedback: ArrayLike | None,
        velocity: ArrayLike | None,
        position: ArrayLike | None,
        payload: float | None,
        applied: ArrayLike | None,
        learn: bool,
        used: Array | None = None,
        ahead: ArrayLike | None = None,
        lead: int = 0,
    ) -> bytes:
        """The request for one numbered tick."""
        vector, inputs, outputs = self._vector, self._inputs, self._outputs
        options = self._step_options if learn else self._step_options | wire.NO_LEARNING
        body = vector(desired, "desired", inputs).tobytes()
        if self._is_torque:
            if feedback is None or velocity is None:
                raise BadInput(
                    f"{self._model.name!r} takes torque commands, so step needs feedback and velocity"
                )
            body += vector(feedback, "feedback", outputs).tobytes()
            body += vector(velocity, "velocity", outputs).tobytes()
        elif position is None or feedback is not None or velocity is not None:
            raise BadInput(
                f"{self._model.name!r} takes position commands: call step(desired, position=measured)"
            )
        if applied is not None:
            options |= wire.APPLIED
            body += vector(applied, "applied", outputs).tobytes()
        if used is not None:
            options |= wire.USED
            body += used.tobytes()
        if ahead is not None:
            options |= wire.AHEAD
            body += vector(ahead, "ahead", inputs).tobytes()
        if position is not None:
            options |= wire.POSITION
            body += vector(position, "position", outputs).tobytes()
        if payload is not None:
            options |= wire.PAYLOAD
            body += _SCALAR.pack(scalar(payload, "payload"))
        if not ((type(lead) is int or isinstance(lead, Integral)) and 0 <= lead <= wire.MAX_LEAD):
            raise BadInput(f"lead is a whole number of ticks from 0 to {wire.MAX_LEAD}; got {lead}")
        return HEADER.pack(wire.STEP, options, lead, 1, tick) + body

    def base(self, desired: Any, feedback: Any) -> list[float] | None:
        """What the caller adds a step's output to, or None if it has passed nothing of the right shape."""
        try:
            if self._is_torque:
                array = self._vector(feedback, "feedback", self._outputs)
            else:
                array = self._vector(desired, "desired", self._inputs)[: self._outputs[0]]
        except Exception:  # `step` names the fault.
            return None
        values: list[float] = array.tolist()
        return values

    @staticmethod
    def claim(caller: int) -> bytes:
        """The request to be the one stream that steps the model."""
        return HEADER.pack(wire.CLAIM, 0, 0, 0, caller)

    def _vector(self, given: ArrayLike, what: str, shape: tuple[int]) -> Array:
        array = given if type(given) is ndarray and given.dtype is FLOAT else numbers(given, what)
        if array.shape == shape:
            return array
        if np.atleast_2d(array).shape != (1, *shape):
            names = self._model.inputs if shape is self._inputs else self._model.outputs
            raise self._wrong_shape(what, names, array)
        return array.reshape(shape)

    def _batch(
        self, kind: int, options: int, number: int, dt: float | None, payload: float | None, *arrays: Array
    ) -> bytes:
        model, rows = self._model, _count(arrays[0])
        for option, given, what in (wire.DT, dt, "dt"), (wire.PAYLOAD, payload, "payload"):
            if given is not None:
                options |= option
                arrays += (np.array(scalar(given, what), FLOAT),)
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
