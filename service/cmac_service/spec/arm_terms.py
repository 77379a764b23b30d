"""The arm preset: inputs, signals, terms and priors that suit the dynamics of any serial arm.

Terms without inputs hold what rigid bodies and friction predict, and carry over to motions never seen.
Cells hold what they do not, such as cables, stiction and flexible links, near where it was seen.
"""

from collections.abc import Sequence
from itertools import islice
from typing import Any

from cmac_service.spec.arm_products import ranked_products
from cmac_service.spec.arm_units import JointRange, Scales, joint_scales

__all__ = ["JointRange", "arm_terms"]

Entry = dict[str, Any]

DELTA = 10.0
# The expected size of a weight, as a multiple of DELTA.
PRIORS = {
    "constant": 1.3,
    "angle": 0.08,
    "speed": 0.17,
    "push": 1.8,
    "slip0": 0.06,
    "slip1": 0.15,
    "slip2": 0.3,
    "reversal cells": 0.02,
    "pose cells": 0.015,
    "motion cells": 0.03,
}
# Dry friction, soft to sharp, is tanh(this · speed). Stored specs hold these names.
DRY_SLOPES = {"slip0": 10.0, "slip1": 60.0, "slip2": 400.0}
LEAST_PRODUCTS, PRODUCTS_PER_JOINT = 400, 55


def arm_terms(joints: Sequence[JointRange], units: Sequence[float] | None = None) -> dict[str, Any]:
    """Everything of a general spec but `outputs` and `control`.

    `units` holds the radians, or metres, in one unit of each joint. Without it the ranges decide.
    """
    scaled = zip(joints, joint_scales(joints, units), strict=True)
    positions = [_input(f"{j.name}.position", *j.position) | {"periodic": j.periodic} for j in joints]
    velocities = [_input(f"{j.name}.velocity", -j.velocity, j.velocity) for j in joints]
    accelerations = [_input(f"{j.name}.acceleration", -j.acceleration, j.acceleration) for j in joints]
    neighbours = [positions[j : j + 2] for j in range(max(1, len(joints) - 1))]
    terms = [
        {"prior": PRIORS["constant"]},
        _physics(joints),
        *(_cells(pair, 4, 8, "reversal cells") for pair in zip(velocities, accelerations, strict=True)),
        *(_cells(pair, 4, 14, "pose cells") for pair in neighbours),
        _motion_cells(positions + velocities),
    ]
    return {
        "inputs": positions + velocities + accelerations,
        "signals": [signal for joint, scales in scaled for signal in _signals(joint, scales)],
        "terms": terms,
        "learner": {"delta": DELTA, "regularization": 0},
    }


def _input(name: str, low: float, high: float) -> Entry:
    return {"name": name, "min": low, "max": high}


def _signals(joint: JointRange, scales: Scales) -> list[Entry]:
    """Angles count from the middle of the range, where a sine is steep and a cosine flat."""

    def signal(name: str, function: str, of: str, scale: float, origin: float = 0.0) -> Entry:
        summands = {f"{joint.name}.{of}": scale}
        return {
            "name": f"{joint.name}.{name}",
            "function": function,
            "of": summands,
            "offset": -scale * origin,
        }

    middle = sum(joint.position) / 2
    return [
        *([] if joint.periodic else [signal("angle", "linear", "position", scales.angle, middle)]),
        *(signal(wave, wave, "position", scales.angle, middle) for wave in ("sin", "cos")),
        *(signal(f"{wave}2", wave, "position", 2 * scales.angle, middle) for wave in ("sin", "cos")),
        signal("speed", "linear", "velocity", scales.speed),
        *(signal(name, "tanh", "velocity", steep * scales.speed) for name, steep in DRY_SLOPES.items()),
        signal("push", "linear", "acceleration", scales.acceleration),
    ]


def _physics(joints: Sequence[JointRange]) -> Entry:
    """One cell that is always active, with a weight for each single signal and each of the best products."""
    singles = [
        (f"{joint.name}.{kind}", PRIORS[kind])
        for joint in joints
        for kind in ("angle", "speed", "push", *DRY_SLOPES)
        if not (joint.periodic and kind == "angle")
    ]
    count = max(LEAST_PRODUCTS, PRODUCTS_PER_JOINT * len(joints))
    products = list(islice(ranked_products([joint.name for joint in joints]), count))
    return {
        "times": [name for name, _ in singles] + [product.factors for product in products],
        "prior": [prior for _, prior in singles] + [product.prior for product in products],
    }


def _motion_cells(columns: Sequence[Entry]) -> Entry:
    """Cells over all positions and velocities, so wide that each layer splits only about four of them."""
    # With a power of two, odd strides shift every axis differently.
    layers = max(8, 1 << (2 * len(columns) - 1).bit_length())
    return _cells(columns, layers, round(layers * min(2, 4 / len(columns))), "motion cells")


def _cells(columns: Sequence[Entry], layers: int, levels: int, kind: str) -> Entry:
    around = -(-levels // layers) * layers  # Whole cells, to close a circle.
    return {
        "inputs": [column["name"] for column in columns],
        "layers": layers,
        "resolution": [around if column.get("periodic") else levels for column in columns],
        "basis": "tent",
        "offsets": "spread",
        "prior": PRIORS[kind],
    }
