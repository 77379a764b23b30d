"""The arm preset: inputs, terms and priors that suit the dynamics of any serial arm."""

from collections.abc import Sequence
from typing import Any, NamedTuple


class JointRange(NamedTuple):
    name: str
    position: tuple[float, float]
    velocity: float
    acceleration: float
    periodic: bool = False


def arm_terms(joints: Sequence[JointRange]) -> dict[str, Any]:
    """Everything of a general spec but `outputs` and `control`."""
    positions = [
        {"name": f"{j.name}.position", "min": j.position[0], "max": j.position[1], "periodic": j.periodic}
        for j in joints
    ]
    speeds = [{"name": f"{j.name}.velocity", "min": -j.velocity, "max": j.velocity} for j in joints]
    pushes = [
        {"name": f"{j.name}.acceleration", "min": -j.acceleration, "max": j.acceleration} for j in joints
    ]
    smooth = {"basis": "tent", "offsets": "spread"}
    layers = max(16, 2 * len(joints))
    terms = [
        {},
        {"times": [column["name"] for column in positions + speeds + pushes if not column.get("periodic")]},
        *({"inputs": [column["name"]], "layers": 2, "resolution": 24, **smooth} for column in speeds),
        {
            "inputs": [column["name"] for column in positions],
            "layers": layers,
            "resolution": 2 * layers,
            **smooth,
        },
    ]
    return {"inputs": positions + speeds + pushes, "terms": terms, "learner": {"regularization": 0}}
