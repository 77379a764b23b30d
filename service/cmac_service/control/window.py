"""Turning ticks into lessons.

The torque that the desired state needs is the torque that was applied, plus what it would have taken to stop
the velocity error from changing: applied + M̂ · slip′. That does not depend on the model's own output, so late
replies and stale weights do not bias it. A lesson is its weighted mean over a window, at the window's middle.
"""

import numpy as np

from cmac_service.control.forgetting import pace
from cmac_service.control.records import Joints, Record, smoothed, within
from cmac_service.kernels.jit import Matrix, Vector, inlined
from cmac_service.spec import MAX_MAGNITUDE

WINDOW_S = 0.016
LESSON_S = 0.005  # Windows overlap so much that a lesson at every tick would teach no more.
LEARNING_S = 0.02  # The gain cap: however unsure the model, it takes this long to absorb an error.
DOUBT = 0.08  # An unexplained torque at which a lesson counts half: M̂ is too rough to correct for more.
UNREST = 0.02  # One that halves the gain cap: a model that follows an oscillation would amplify it.
LEAST_CALM = 0.12
# Where the observer has to be slow, the feedback stays large until the model has learned.
LEAST_TRUST, LEAST_GAIN = 0.01, 0.04
SEEN, TAPER = -2, -1  # The last columns of a window's row, after the desired state and the targets.


def new_window(inputs: int, outputs: int, rate_hz: float) -> Matrix:
    """A ring of an odd number of ticks. `TAPER` holds Hann weights, by age and not by place in the ring."""
    ticks = 2 * max(1, round(WINDOW_S * rate_hz / 2)) + 1
    window = np.zeros((ticks, inputs + outputs + 2))
    taper = np.hanning(ticks + 2)[1:-1]
    window[:, TAPER] = taper / taper.sum()
    return window


@inlined
def extend(arm: Record, window: Matrix, desired: Vector, ticks: int) -> None:
    """Close the row at the head, whose targets are written, and repeat it for ticks that never came."""
    first = window[arm.head]
    for i in range(len(desired)):
        first[i] = desired[i]
    for tick in range(ticks):
        for i in range(len(desired), len(first) + SEEN):
            window[arm.head, i] = first[i]
        window[arm.head, SEEN] = tick == 0
        arm.head = (arm.head + 1) % len(window)
    arm.filled += ticks
    arm.due += ticks


@inlined
def write_lesson(arm: Record, joints: Joints, window: Matrix, lesson: Vector, doubt: float) -> bool:
    """Fill `lesson` if one is due. `doubt` is the largest unexplained torque, as a share of its scale."""
    ticks, inputs = len(window), len(lesson) - len(joints) - 3
    middle = window[(arm.head + ticks // 2) % ticks]
    if arm.filled < ticks or arm.due * arm.dt < 0.99 * LESSON_S or not middle[SEEN]:
        return False
    for i in range(len(lesson) - 3):
        lesson[i] = middle[i] if i < inputs else 0.0
    row = arm.head
    for age in range(ticks):
        for i in range(inputs, len(lesson) - 3):
            lesson[i] += window[age, TAPER] * window[row, i]
        row = row + 1 if row + 1 < ticks else 0
    for j in range(len(joints)):
        lesson[inputs + j] = within(lesson[inputs + j], min(2 * joints[j].limit, MAX_MAGNITUDE))
    elapsed_s, trust = (
        min(arm.due * arm.dt, 2 * max(LESSON_S, arm.dt)),
        max(LEAST_TRUST, 1 / (1 + (doubt / DOUBT) ** 4)),
    )
    weight, decay = pace(arm, joints, trust > 0.5, elapsed_s)
    lesson[-3] = trust * weight * elapsed_s / LESSON_S
    arm.unrest = max(doubt, smoothed(arm.unrest, 0.0, elapsed_s, 0.15))
    calm = max(LEAST_CALM, 1 / (1 + (arm.unrest / UNREST) ** 2))
    lesson[-2] = max(LEAST_GAIN, calm * trust) * min(0.5, elapsed_s / (LEARNING_S))
    lesson[-1] = decay
    arm.due = 0
    return True
