"""Repeat a journal record's call on a model. The batches are the writer's own, so the result is too."""

import numpy as np
import orjson
from numpy.typing import NDArray

from cmac_client.errors import BadFile
from cmac_service.model import Model
from cmac_service.storage.records import Kind


def apply_record(model: Model, kind: int, payload: bytes) -> None:
    """A good checksum does not make a record sensible: one that is not raises `BadInput` and does nothing."""
    inputs, outputs = len(model.spec.inputs), len(model.spec.outputs)
    if kind == Kind.UPDATE:
        numbers = _rows(payload, inputs + outputs)
        x, y = np.split(numbers.ravel(), [len(numbers) * inputs])
        model.learn_rows(x.reshape(-1, inputs), y.reshape(-1, outputs))
    elif kind == Kind.LESSONS:
        model.learn(_rows(payload, model.sample_width))
    elif kind == Kind.MODE:
        _set_mode(model, payload)
    else:
        raise BadFile(f"a record has the unknown kind {kind}")


def _rows(payload: bytes, width: int) -> NDArray[np.float64]:
    if len(payload) % (8 * width):
        raise BadFile(f"a record of {len(payload)} bytes does not hold rows of {width} numbers")
    return np.frombuffer(payload, "<f8").reshape(-1, width).astype(np.float64)


def _set_mode(model: Model, payload: bytes) -> None:
    try:
        state = orjson.loads(payload)
    except (ValueError, TypeError) as error:
        raise BadFile("a record holds no mode") from error
    model.restore_mode(state)
