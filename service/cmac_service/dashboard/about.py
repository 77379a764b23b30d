"""What a page must know of a model before it can show the model's numbers."""

from typing import Any

from cmac_service.hosting.hosted import Hosted
from cmac_service.spec import Spec


def describe(hosted: Hosted) -> dict[str, Any]:
    """The columns with their units, the joints, and where each field lies in the recorder's rows."""
    spec, recorder = hosted.spec, hosted.recorder
    return {
        "name": hosted.name,
        "started": recorder.started,
        **spec.model_dump(include={"inputs", "outputs"}),
        "learner": spec.learner.kind,
        "rate_hz": spec.control.rate_hz if spec.control and recorder.trace else None,
        "command": spec.control and spec.control.command,
        "joints": _joints(spec),
        "trace": _starts(recorder.trace.columns if recorder.trace else {}),
        "trend": _starts(recorder.columns),
    }


def _starts(columns: dict[str, slice]) -> dict[str, int]:
    return {name: field.start for name, field in columns.items()}


def _joints(spec: Spec) -> list[tuple[int, int]]:
    """For each output of an arm, which inputs are its joint's position and velocity."""
    if not (spec.control and spec.control.positions and spec.control.velocities):
        return []
    places = {column.name: place for place, column in enumerate(spec.inputs)}
    pairs = zip(spec.control.positions, spec.control.velocities, strict=True)
    return [(places[position], places[velocity]) for position, velocity in pairs]
