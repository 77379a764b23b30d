"""The arm preset, with its ranges taken from a log."""

from typing import Any

import numpy as np

from cmac_service.logs.general_spec import bounds, input_ranges, rounded_up, separate_terms
from cmac_service.logs.roles import role_of
from cmac_service.logs.samples import Samples
from cmac_service.logs.source import Floats
from cmac_service.spec.arm_terms import JointRange, arm_terms

# The preset's physical terms hold well past the logged motion, where a tight range would clamp them.
_POSITION_MARGIN = 0.35  # Of the logged span, at each end.
_PEAK_MARGIN = 1.6  # Times the largest logged speed, acceleration or torque.


def arm_spec(samples: Samples) -> dict[str, Any]:
    """The short form where it can say everything, since the user then need only add gains to it."""
    count, x, y = samples.joints, samples.x[: samples.split], samples.y[: samples.split]
    joints = [
        JointRange(
            name, bounds(x[:, n], _POSITION_MARGIN), _peak(x[:, count + n]), _peak(x[:, 2 * count + n])
        )
        for n, name in enumerate(_joint_names(samples.inputs[:count]))
    ]
    if len(samples.inputs) == 3 * count and len(samples.outputs) == count:
        listed = [
            {
                "name": joint.name,
                "position": list(joint.position),
                "velocity": joint.velocity,
                "acceleration": joint.acceleration,
                "torque": _peak(torque),
            }
            for joint, torque in zip(joints, y.T, strict=True)
        ]
        return {"arm": {"joints": listed}}
    general = arm_terms(joints)
    others = samples.inputs[3 * count :]
    general["inputs"] += input_ranges(others, x[:, 3 * count :])
    general["terms"] += separate_terms(others, tiles=2)
    return general | {"outputs": [{"name": name} for name in samples.outputs]}


def _joint_names(positions: list[str]) -> list[str]:
    keys = [role_of(name)[1].replace(" ", "_") for name in positions]
    if len(set(keys)) < len(keys) or any(role_of(name)[0] is None for name in positions):
        keys = [str(number) for number in range(len(keys))]
    return [key if key[:1].isalpha() else f"joint{key}" for key in keys]


def _peak(values: Floats) -> float:
    peak = float(np.abs(values).max())
    return rounded_up(_PEAK_MARGIN * peak, peak) if peak > 1e-9 else 1.0
