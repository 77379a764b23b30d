"""What the loop's kernels keep between ticks: one record for each joint, and one for the whole arm.

A "joint" is an output of the model. Torques are in the output's unit, and thresholds are shares of its limit.
"""

import math
from typing import Annotated, Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

from cmac_service.jit import array_of, inlined
from cmac_service.spec import Spec
from cmac_service.spec.control import ControlSettings

Record: TypeAlias = Any  # A row of a structured array. Kernels read its fields as attributes.

JOINT = np.dtype(
    [
        # From the spec.
        ("position_at", "i8"),  # Where its desired position is among the inputs, or -1.
        ("velocity_at", "i8"),
        ("acceleration_at", "i8"),
        ("limit", "f8"),
        ("max_step", "f8"),  # The rate limit times a tick.
        ("top_speed", "f8"),
        ("kp", "f8"),
        ("kd", "f8"),
        ("time_s", "f8"),  # The observer's time constant τ, before any slowdown.
        ("inertia", "f8"),  # M̂.
        ("damping", "f8"),  # What the observer adds to kd, before any slowdown.
        # The last tick.
        ("feedback", "f8"),
        ("velocity", "f8"),
        ("slip", "f8"),  # Desired minus measured velocity.
        ("predicted", "f8"),
        ("output", "f8"),
        ("withheld", "f8"),  # What the rate limit kept from the output.
        ("used", "f8"),  # The feedforward that the caller applied.
        ("sent", "f8"),  # That plus the feedback, as far as the joint can give it.
        ("smooth_feedback", "f8"),
        ("smooth_velocity", "f8"),
        # observer.py
        ("residual", "f8"),  # The torque that the model misses.
        ("slip_rate", "f8"),
        ("excess", "f8"),  # The torque that neither explains, smoothed.
        ("slip_change", "f8"),
        ("slip_bend", "f8"),
        ("noise", "f8"),  # The velocity sensor's standard deviation.
        # stall.py
        ("travel", "f8"),
        ("still_s", "f8"),
        ("strain", "f8"),  # What the observer has added since the joint last moved.
        ("strained_s", "f8"),
        ("blocked_s", "f8"),  # Positive while it counts as blocked.
        # oscillation.py
        ("wave", "f8"),
        ("direction", "f8"),
        ("extreme", "f8"),
        ("extreme_s", "f8"),
        ("turn", "f8"),
        ("turn_s", "f8"),
        ("swing", "f8"),
        ("swing_s", "f8"),
        ("swings", "i8"),
        # guard.py
        ("push", "f8"),  # What the observer has added since the feedback left zero,
        ("onset", "f8"),  # and the output at that time.
        ("runaway_s", "f8"),
        ("excused_s", "f8"),
        ("drift", "f8"),
        ("envelope", "f8"),
        ("mismatch_s", "f8"),
        ("constant_s", "f8"),
        # forgetting.py
        ("lasting", "f8"),
        ("usual", "f8"),
        ("level", "f8"),  # The mean square of the prediction.
    ]
)

ARM = np.dtype(
    [
        ("dt", "f8"),
        ("memory_s", "f8"),
        ("stride", "i8"),  # Ticks between lessons.
        ("now_s", "f8"),  # Since the caller began.
        # sensor_lag.py
        ("lag_s", "f8"),
        ("lag_evidence", "f8"),
        # window.py
        ("head", "i8"),
        ("filled", "i8"),
        ("due", "i8"),
        # oscillation.py
        ("speed", "f8"),  # Mean squares of the desired motion, in top speeds.
        ("acceleration", "f8"),
        ("slowdown", "f8"),
        ("alarm_s", "f8"),  # When ringing was last answered,
        ("alarm_swing", "f8"),  # and how large it was.
        ("patience_s", "f8"),
        # guard.py
        ("fault", "i8"),
        ("culprit", "i8"),
        ("fault_s", "f8"),
        # forgetting.py
        ("idle_s", "f8"),
        ("settled_s", "f8"),
        ("surprises", "i8"),
        ("t", "f8", (12,)),
    ]
)

Joints: TypeAlias = Annotated[NDArray[Any], array_of(JOINT)]
Arms: TypeAlias = Annotated[NDArray[Any], array_of(ARM)]  # Of length one.

LESSON_S = 0.005  # Windows overlap so much that a lesson at every tick would teach no more.


def new_records(spec: Spec, control: ControlSettings) -> tuple[Arms, Joints]:
    """The records of a loop that has seen no tick."""
    arm, joints = np.zeros(1, ARM), np.zeros(len(spec.outputs), JOINT)
    arm["dt"], arm["memory_s"] = 1 / control.rate_hz, control.memory_s
    arm["stride"] = math.ceil(LESSON_S * control.rate_hz)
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
    joints["top_speed"] = [(spec.inputs[at].max - spec.inputs[at].min) / 2 for at in joints["velocity_at"]]
    joints["kp"], joints["kd"] = control.kp, control.kd
    ratio = joints["kd"] / joints["kp"]
    joints["time_s"] = np.maximum(np.clip(ratio * TUNE[0], TUNE[0] * 0.09, 0.025), 2 / control.rate_hz)
    joints["inertia"] = joints["kd"] * np.minimum(ratio / 4, TUNE[8] * joints["time_s"])
    joints["damping"] = TUNE[1] * joints["inertia"] / joints["time_s"]
    arm["slowdown"] = joints["direction"] = 1
    arm["t"] = TUNE
    return arm, joints


TUNE = [0.167, 0.5, 0.004, 0.03, 1, 7, 25, 0.04, 1.5, 0.5, 0.7, 1.5]


@inlined
def within(value: float, bound: float) -> float:
    return min(max(value, -bound), bound)


@inlined
def smoothed(mean: float, value: float, elapsed_s: float, time_s: float) -> float:
    """One step of a first-order low-pass, stable however long the step."""
    return mean + (value - mean) * elapsed_s / (time_s + elapsed_s)
