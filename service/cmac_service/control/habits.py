"""A loop's records at the start, and the part of them that outlives a caller and a restart."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray

from cmac_client.errors import BadFile
from cmac_service.control import observer, oscillation, sensor_lag, signals
from cmac_service.control.records import ARM, JOINT, Arms, Joints
from cmac_service.kernels.stored import stored_array
from cmac_service.spec import MAX_MAGNITUDE, Spec
from cmac_service.spec.control import ControlSettings

CROSSING_S = 1.0  # Without a range of positions, a joint is taken to cross its own in this time.
# What a loop finds out about its arm, with the lowest and the highest value of each.
_OF_ARM = {
    "lag_s": (sensor_lag.LEAST_S, sensor_lag.MOST_S),
    "lag_evidence": (0.0, np.inf),
    "slowdown": (1.0, oscillation.MOST_SLOWDOWN),
    "settled_s": (0.0, MAX_MAGNITUDE),
}
_OF_JOINTS = {
    "time_s": (observer.SHORTEST_S, MAX_MAGNITUDE**2),
    "damping": (0.0, MAX_MAGNITUDE**2),
    "inertia": (0.0, MAX_MAGNITUDE**4),
    "usual": (0.0, np.inf),
}


def new_records(spec: Spec, control: ControlSettings) -> tuple[Arms, Joints]:
    """The records of a loop that has seen no tick."""
    arm, joints = np.zeros(1, ARM), np.zeros(len(spec.outputs), JOINT)
    arm["dt"], arm["memory_s"], arm["slowdown"] = 1 / control.rate_hz, control.memory_s, 1
    places = {column.name: place for place, column in enumerate(spec.inputs)}
    for field, names in (
        ("position_at", control.positions),
        ("velocity_at", control.velocities),
        ("acceleration_at", control.accelerations),
    ):
        joints[field] = [places[name] for name in names] if names else -1
    joints["limit"] = [output.limit for output in spec.outputs]
    joints["max_step"] = [output.rate_limit for output in spec.outputs]
    joints["max_step"] /= control.rate_hz
    spans = np.array([column.max - column.min for column in spec.inputs])
    joints["top_speed"] = spans[joints["velocity_at"]] / 2
    joints["kp"], joints["kd"], joints["direction"] = control.kp, control.kd, 1
    joints["span"] = spans[joints["position_at"]] if control.positions else joints["top_speed"] * CROSSING_S
    signals.set_scale(joints)
    observer.tune(joints, control.rate_hz)
    return arm, joints


def habits_of(arm: Arms, joints: Joints) -> dict[str, NDArray[Any]]:
    kept = ((arm, _OF_ARM), (joints, _OF_JOINTS))
    return {f"loop.{field}": records[field].copy() for records, fields in kept for field in fields}


def adopt_habits(arm: Arms, joints: Joints, habits: Mapping[str, NDArray[Any]]) -> None:
    for records, fields in ((arm, _OF_ARM), (joints, _OF_JOINTS)):
        for field, (low, high) in fields.items():
            values = stored_array(habits, f"loop.{field}", np.float64, records.shape)
            if not ((low <= values) & (values <= high)).all():
                raise BadFile(f"the stored 'loop.{field}' must lie between {low:g} and {high:g}")
            records[field] = values
