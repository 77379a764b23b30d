"""`fit` and `evaluate`, without their command lines."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from cmac_client.errors import BadInput
from cmac_service.kernels.jit import compile_all
from cmac_service.logs.request import Request
from cmac_service.logs.samples import Samples, read_samples
from cmac_service.logs.scoring import (
    Online,
    is_constant,
    learn,
    learn_online,
    linear_prediction,
    predict,
)
from cmac_service.logs.source import Floats, Observer, listing
from cmac_service.logs.tuning import derive_spec
from cmac_service.model import Model
from cmac_service.spec import Spec


@dataclass
class Result:
    model: Model
    samples: Samples
    first: int
    """The first scored row; all after it are scored too."""
    frozen: Floats
    linear: Floats
    online: Online | None = None
    derived_spec: dict[str, Any] | None = None


def fit(request: Request, spec: Spec | None, observer: Observer) -> Result:
    """Learn the first four fifths, score the rest frozen, then learn the rest too while scoring it online."""
    samples = read_samples(request, spec, observer, hold_out=True)
    x, y, split = samples.x, samples.y, samples.split
    _check_constants(samples, split, observer)
    observer.progress("Loading the kernels, which the first run also compiles", 0)
    compile_all()
    derived = None if spec else derive_spec(samples, observer)
    model = Model(spec or derived or {})
    _check_ranges(model.spec, samples, observer)
    learn(model, x[:split], y[:split], observer, "Learning")
    frozen, linear = predict(model, x[split:]), linear_prediction(x[:split], y[:split], x[split:])
    return Result(model, samples, split, frozen, linear, learn_online(model, x, y, split, observer), derived)


def evaluate(request: Request, model: Model, observer: Observer) -> Result:
    """Score every row and learn none. The linear rival is fitted to the very rows that it is scored on."""
    samples = read_samples(request, model.spec, observer, hold_out=False)
    _check_constants(samples, 0, observer)
    _check_ranges(model.spec, samples, observer)
    observer.progress("Predicting", 0)
    return Result(
        model, samples, 0, predict(model, samples.x), linear_prediction(samples.x, samples.y, samples.x)
    )


def _check_constants(samples: Samples, first: int, observer: Observer) -> None:
    def among(names: list[str], chosen: Any) -> str:
        return listing([name for name, constant in zip(names, chosen, strict=True) if constant])

    outputs = is_constant(samples.y)
    if outputs.all():
        raise BadInput(
            f"every output is constant ({listing(samples.outputs)}): there is nothing to learn or score"
        )
    if outputs.any():
        observer.note(
            f"constant outputs have no nMSE and are not in the mean: {among(samples.outputs, outputs)}"
        )
    if (resting := is_constant(samples.y[first:]) & ~outputs).any():
        observer.note(
            f"constant in the scored rows, so scored against the whole log's variance: "
            f"{among(samples.outputs, resting)}"
        )
    if first:
        inputs = is_constant(samples.x[:first])
        if inputs.all():
            raise BadInput(f"every input is constant in the rows to learn ({listing(samples.inputs)})")
        if inputs.any():
            observer.note(f"constant inputs, whose effect cannot be learned: {among(samples.inputs, inputs)}")


def _check_ranges(spec: Spec, samples: Samples, observer: Observer) -> None:
    outside, counts = np.zeros(len(samples.x), dtype=np.bool_), {}
    for name, column, values in zip(samples.inputs, spec.inputs, samples.x.T, strict=True):
        if not column.periodic:
            beyond = (values < column.min) | (values > column.max)
            outside |= beyond
            counts[name, column.min, column.max] = beyond.sum()
    if outside.any():
        name, low, high = max(counts, key=counts.__getitem__)
        observer.note(
            f"{outside.sum()} of {len(outside)} rows leave the model's ranges and are clamped; "
            f"most often {name!r}, whose range is {low:g} to {high:g}"
        )
