"""What the loop's kernels keep between ticks: one record for each joint, and one for the whole arm.

A joint is an output of the model, and a torque is in that output's unit. Throughout this package, a threshold
on torque is a share of the joint's `scale`, and `slip` is the desired velocity minus the measured one.
"""

from typing import Annotated, Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

from cmac_service.kernels.jit import array_of, inlined

Record: TypeAlias = Any  # A row of a structured array. Kernels use its fields as attributes.

_NOISE = np.dtype([("change", "f8"), ("bend", "f8"), ("deviation", "f8")])

JOINT = np.dtype(
    [
        # From the spec.
        ("position_at", "i8"),  # Where its desired position is among the inputs, or -1.
        ("velocity_at", "i8"),
        ("acceleration_at", "i8"),
        ("limit", "f8"),
        ("max_step", "f8"),  # The rate limit times a tick.
        ("top_speed", "f8"),
        ("span", "f8"),  # Of its positions.
        ("kp", "f8"),
        ("kd", "f8"),
        # signals.py
        ("scale", "f8"),  # The limit, or less if that is far above the torques in use.
        ("feedback", "f8"),
        ("velocity", "f8"),
        ("slip", "f8"),
        ("slip_rate", "f8"),
        ("slip_trend", "f8"),  # Its rate again, smoothed more.
        ("smooth_feedback", "f8"),
        ("smooth_velocity", "f8"),
        ("growing", "?"),  # Whether the feedback moves away from zero.
        ("constant_s", "f8"),  # Since the measured velocity last changed.
        ("feedback_noise", _NOISE),
        ("velocity_noise", _NOISE),
        # tick.py
        ("given", "f8"),  # The feedback as the caller gave it.
        ("predicted", "f8"),
        ("output", "f8"),
        ("withheld", "f8"),  # What the rate limit kept from the output.
        ("used", "f8"),  # The feedforward that the caller applied.
        ("sent", "f8"),  # That plus the caller's feedback, as far as the joint can give it.
        # observer.py
        ("time_s", "f8"),  # τ, before the arm's slowdown.
        ("damping", "f8"),  # What the observer adds to kd, before the arm's slowdown.
        ("inertia", "f8"),  # M̂.
        ("residual", "f8"),  # The torque that the model misses.
        ("excess", "f8"),  # The torque that the residual misses too, smoothed.
        ("doubt", "f8"),  # Its size, less what noise explains.
        ("push", "f8"),  # What it has added since the feedback left zero,
        ("onset", "f8"),  # and the output and the feedback's size at that time.
        ("first_feedback", "f8"),
        # stall.py
        ("travel", "f8"),
        ("still_s", "f8"),
        ("first_velocity", "f8"),  # When that time began.
        ("strain", "f8"),  # What the observer has added since the joint last moved.
        ("strained_s", "f8"),
        ("shove", "f8"),  # What the observer has added lately.
        ("blocked_s", "f8"),  # How much longer it counts as blocked.
        # oscillation.py
        ("wave", "f8"),  # The feedback, slightly smoothed.
        ("direction", "f8"),
        ("extreme", "f8"),  # The furthest that it has got in this direction, and when.
        ("extreme_s", "f8"),
        ("turn", "f8"),  # The extreme before.
        ("turn_s", "f8"),
        ("swing", "f8"),  # The height and the length of the last whole swing.
        ("swing_s", "f8"),
        ("swings", "i8"),
        ("demand", "f8"),  # How fast the motion changes the prediction, as a share of the rate limit.
        # guard.py
        ("runaway_s", "f8"),
        ("pinned_s", "f8"),
        ("held_s", "f8"),
        ("overloaded", "?"),
        ("excused_s", "f8"),
        ("drift", "f8"),  # The position error that the slip has built up lately.
        ("envelope", "f8"),  # The largest feedback lately.
        ("mismatch_s", "f8"),
        ("feedback_square", "f8"),  # Means over the last seconds.
        ("total_square", "f8"),
        # forgetting.py, in shares of the limit.
        ("lasting", "f8"),  # The residual, smoothed,
        ("usual", "f8"),  # its mean square,
        ("level", "f8"),  # and that of the prediction.
    ],
    align=True,
)

ARM = np.dtype(
    [
        ("dt", "f8"),
        ("memory_s", "f8"),
        ("now_s", "f8"),  # Since the caller began.
        # signals.py
        ("speed", "f8"),  # Mean squares of the desired motion, in top speeds.
        ("acceleration", "f8"),
        ("jolted_s", "f8"),  # How much longer a jump of the feedback is taken to last.
        # sensor_lag.py
        ("lag_s", "f8"),
        ("lag_evidence", "f8"),
        # window.py, in ticks.
        ("head", "i8"),
        ("filled", "i8"),
        ("due", "i8"),
        ("unrest", "f8"),  # The largest doubt lately.
        # oscillation.py
        ("slowdown", "f8"),
        ("alarm_s", "f8"),  # When ringing was last answered by a slowdown.
        ("helpless_s", "f8"),
        ("outrun_s", "f8"),  # Until when the feedback is taken to make up for the rate limit.
        ("patience_s", "f8"),
        # guard.py
        ("fault", "i8"),
        ("culprit", "i8"),
        ("fault_s", "f8"),
        # forgetting.py
        ("idle_s", "f8"),
        ("settled_s", "f8"),
        ("load_changes", "i8"),
    ]
)

Joints: TypeAlias = Annotated[NDArray[Any], array_of(JOINT)]
Arms: TypeAlias = Annotated[NDArray[Any], array_of(ARM)]  # Of length one.


@inlined
def within(value: float, bound: float) -> float:
    return min(max(value, -bound), bound)


@inlined
def milder(one: float, other: float) -> float:
    """The one nearer to zero, or zero if their signs differ."""
    return min(max(0.0, min(one, other)), max(one, other))


@inlined
def smoothed(mean: float, value: float, elapsed_s: float, time_s: float) -> float:
    """One step of a first-order low-pass, stable however long the step."""
    step = (value - mean) * elapsed_s / (time_s + elapsed_s)
    return mean + step if abs(mean + step) > 1e-100 else 0.0  # Denormal numbers are slow.
