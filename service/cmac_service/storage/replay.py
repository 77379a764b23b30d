"""A call that changes a model, as a journal record and back.

The batches are the writer's own, so the result of a replay is too. Numbers are little-endian float64.

    UPDATE      dt (NaN if none), the number of payload masses, those masses, all of x, all of y
    SAMPLES     the width of a row, then the rows of `Engine.take_samples`
    LOOP        safetensors: the arrays of `Controller.state`
    SAMPLES_V2  such rows that end after the load's variance
    UPDATE_V1   all of x, all of y
    SAMPLES_V1  rows of inputs, outputs, weight, gain cap and decay
    MODE_V1     JSON: [mode, reason]
"""

import math
from typing import Any

import numpy as np
import orjson
from numpy.typing import ArrayLike, NDArray
from safetensors import SafetensorError
from safetensors.numpy import load, save

from cmac_client.errors import BadFile
from cmac_service.model import Model
from cmac_service.network.samples import sample_width
from cmac_service.storage.records import Kind, Record
from cmac_service.terms.network import Network

Floats = NDArray[np.float64]


def update_record(x: Floats, y: Floats, dt: float | None = None, payload: ArrayLike | None = None) -> Record:
    """A call of `BaseNetwork.update`. `dt` is in seconds and `payload` in kg."""
    masses = () if payload is None else np.ravel(payload)
    return _record(Kind.UPDATE, (math.nan if dt is None else dt, len(masses)), masses, x, y)


def samples_record(samples: Floats) -> Record:
    """A call of `BaseNetwork.learn`."""
    return _record(Kind.SAMPLES, samples.shape[1], samples)


def loop_record(model: Model) -> Record:
    """What the loop has adapted beside the weights."""
    return Record.of(Kind.LOOP, save(model.engine.controller.state()))


def apply_record(model: Model, kind: int, content: bytes) -> None:
    """A good checksum does not make a record sensible: one that is not is refused, and does nothing."""
    if kind == Kind.UPDATE:
        options, numbers = _split_options(_numbers(content))
        model.network.redo(*_split_samples(model, numbers), **options)
    elif kind == Kind.SAMPLES:
        width, numbers = np.split(_numbers(content), [1])
        if not (len(width) and 1 <= width[0] <= len(numbers) and width[0].is_integer()):
            raise BadFile("a record of samples is too short for its rows")
        model.network.learn(_rows(numbers, int(width[0])))
    elif kind == Kind.LOOP:
        try:
            model.engine.controller.load(load(content))
        except SafetensorError as error:
            raise BadFile("a record holds no state of a loop") from error
    elif kind == Kind.SAMPLES_V2:
        count = len(model.spec.outputs)  # The verdict and each joint's friction are zero.
        rows = _rows(_numbers(content), sample_width(model.network.row_width, count) - 1 - count)
        model.network.learn(np.pad(rows, ((0, 0), (0, 1 + count))))
    elif kind == Kind.UPDATE_V1:
        _sum_of_terms(model).update(*_split_samples(model, _numbers(content)), scored=False)
    elif kind == Kind.SAMPLES_V1:
        _sum_of_terms(model).absorb(
            _rows(_numbers(content), len(model.spec.inputs) + len(model.spec.outputs) + 3)
        )
    elif kind == Kind.MODE_V1:
        try:
            model.engine.restore_mode(orjson.loads(content))
        except orjson.JSONDecodeError as error:
            raise BadFile("a record holds no mode") from error
    else:
        raise BadFile(f"a record has the unknown kind {kind}")


def _sum_of_terms(model: Model) -> Network:
    if not isinstance(model.network, Network):
        raise BadFile("a journal of format 1 cannot belong to this model")
    return model.network


def _record(kind: Kind, *parts: ArrayLike) -> Record:
    """NumPy makes the copy, since it releases the GIL meanwhile."""
    return Record.of(kind, np.concatenate(parts, axis=None, dtype="<f8").data)


def _numbers(content: bytes) -> Floats:
    if len(content) % 8:
        raise BadFile(f"a record of {len(content)} bytes does not hold whole numbers")
    return np.frombuffer(content, "<f8").astype(np.float64)


def _rows(numbers: Floats, width: int) -> Floats:
    if len(numbers) % width:
        raise BadFile(f"a record of {len(numbers)} numbers does not hold rows of {width}")
    return numbers.reshape(-1, width)


def _split_options(numbers: Floats) -> tuple[dict[str, Any], Floats]:
    if len(numbers) < 2 or not (0 <= numbers[1] <= len(numbers) - 2 and numbers[1].is_integer()):
        raise BadFile("a record of an update is too short for its options")
    dt, count = float(numbers[0]), int(numbers[1])
    masses, rest = np.split(numbers[2:], [count])
    payload = masses if count > 1 else float(masses[0]) if count else None
    return {"dt": None if math.isnan(dt) else dt, "payload": payload}, rest


def _split_samples(model: Model, numbers: Floats) -> tuple[Floats, Floats]:
    inputs, outputs = len(model.spec.inputs), len(model.spec.outputs)
    x, y = np.split(numbers, [len(_rows(numbers, inputs + outputs)) * inputs])
    return x.reshape(-1, inputs), y.reshape(-1, outputs)
