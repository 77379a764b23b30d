"""Samples, their one robust weight, and contact.

The torque that the desired state needs is y = applied + M̂·ë, with ë the rate of the velocity error. That does
not depend on the model's own output, so late replies and stale weights do not bias it. A sample is its mean over
a short window. With r = y − predicted, a sample counts

    w = 1 / (1 + z²),   z = the largest r² / tolerance² of any joint,
    tolerance² = 3²·(usual r² + the model's variance here) + (what a slight mistiming explains)²

So an error is learned where the model is unsure. Where it is sure, −r is an outside torque.
"""

import math
from typing import Annotated, TypeAlias

import numpy as np

from cmac_service.control.records import Table, smoothed, table_of, within
from cmac_service.control.settings import Joint, Joints
from cmac_service.kernels.jit import Matrix, Vector, inlined
from cmac_service.spec import MAX_MAGNITUDE

WINDOW_S = 0.016
SAMPLE_S = 0.008  # Windows overlap so much that more samples would teach no more.
UNIT_S = 0.01  # What a sample of weight 1 stands for in the network.
LEARNING_S = 0.03  # The gain cap: however unsure the model, it takes this long to absorb an error.
IDLE_S = 0.5  # A pose that is held counts for about so long, however long it is held.
RESIDUAL_S = 0.012  # Smooths r.
MISTIMING_S = 0.02  # A torque may come so much earlier or later than predicted.
USUAL_S = 1.0  # The memory of the usual r².
DEVIATIONS = 3.0
CORRELATION = 2.0  # Errors last for several samples, so their noise counts as so many times the usual r.
# Shares of a joint's scale:
LEAST_USUAL, MOST_USUAL = 0.002, 0.02
CONTACT = 0.05  # Half of the smallest outside torque that must be flagged at once.


class Residual:
    """r and what it is measured against."""

    value: float  # Smoothed.
    usual: float  # Its mean square in samples that count. This is the adapted state.
    jump: float  # The prediction, less its low-pass over `MISTIMING_S`.
    tolerance: float


class Window:
    """The state of the ring of recent ticks."""

    head: int
    filled: int  # Ticks without a break.
    due_s: float  # Since the last sample.
    idle_s: float  # Since the desired state last moved.
    weight: float  # w.


Residuals: TypeAlias = Annotated[Table[Residual], table_of(Residual)]
Windows: TypeAlias = Annotated[Table[Window], table_of(Window)]


def new_ring(width: int, rate_hz: float) -> Matrix:
    """An odd number of ticks: each a full row, the targets, whether it came, and a Hann weight by age."""
    ticks = 2 * max(1, round(WINDOW_S * rate_hz / 2)) + 1
    ring, taper = np.zeros((ticks, width + 2)), np.hanning(ticks + 2)[1:-1]
    ring[:, -1] = taper / taper.sum()
    return ring


@inlined
def robust_weight(z: float) -> float:
    """How much a sample counts whose squared error is `z` times what is tolerated."""
    return 1 / (1 + z * z)


@inlined
def judge(residual: Residual, joint: Joint, value: float, moved: float, variance: float, dt: float) -> float:
    """Take in r, and how far the motion has `moved` the prediction. Return the joint's z."""
    residual.value = smoothed(residual.value, value, dt, RESIDUAL_S)
    residual.jump = smoothed(residual.jump + moved, 0.0, dt, MISTIMING_S)
    usual = max(residual.usual, (LEAST_USUAL * joint.scale) ** 2)
    variance *= 1.0 if joint.noise else usual
    residual.tolerance = math.sqrt(DEVIATIONS**2 * (usual + variance) + residual.jump**2)
    return (residual.value / residual.tolerance) ** 2


@inlined
def is_touched(residual: Residual, joint: Joint, was_touched: bool) -> bool:
    """Whether the joint shows contact. It ends at half of the torque at which it begins."""
    return abs(residual.value) * (1 + was_touched) > max(CONTACT * joint.scale, residual.tolerance)


@inlined
def extend(window: Window, ring: Matrix, row: Vector, ticks: int) -> None:
    """Close the ring's head, whose targets are written, and repeat those for ticks that never came."""
    first = ring[window.head]
    for i in range(len(row)):
        first[i] = row[i]
    for tick in range(ticks):
        for i in range(len(row), len(first) - 2):
            ring[window.head, i] = first[i]
        ring[window.head, -2] = tick == 0
        window.head = (window.head + 1) % len(ring)
    window.filled += ticks


@inlined
def is_due(window: Window, ring: Matrix) -> bool:
    """Whether it is time for a sample, and the window is whole."""
    middle = ring[(window.head + len(ring) // 2) % len(ring)]
    return window.filled >= len(ring) and window.due_s > 0.99 * SAMPLE_S and middle[-2] > 0


@inlined
def write_sample(
    window: Window, ring: Matrix, joints: Joints, residuals: Residuals, memory_s: float, sample: Vector
) -> None:
    """Fill `sample` for the middle of the window."""
    ticks, count, width = len(ring), len(joints), ring.shape[1] - len(joints) - 2
    for i in range(width + count):
        sample[i] = ring[(window.head + ticks // 2) % ticks, i] if i < width else 0.0
    for age in range(ticks):
        row = ring[(window.head + age) % ticks]
        for i in range(width, width + count):
            sample[i] += ring[age, -1] * row[i]
    seconds = min(window.due_s, WINDOW_S * ticks) * window.weight / (1 + window.idle_s / IDLE_S) ** 2
    for j in range(count):
        joint, residual = joints[j], residuals[j]
        sample[width + j] = within(sample[width + j], min(2 * joint.limit, MAX_MAGNITUDE))
        most = (MOST_USUAL * joint.scale) ** 2
        residual.usual = smoothed(residual.usual, min(residual.value**2, most), seconds, USUAL_S)
        noise = CORRELATION**2 * min(max(residual.usual, 1e-6 * most), most)
        sample[width + count + j] = seconds / UNIT_S * (joint.noise**2 / noise if joint.noise else 2.0)
    sample[-3], sample[-2], sample[-1] = min(0.5, seconds / LEARNING_S), seconds / memory_s, 0.0
    window.due_s = 0.0
