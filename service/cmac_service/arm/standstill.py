"""How much the rows of a standstill count in `update`.

An arm that stands holds one unknown part of its friction for the whole time, and its measured speeds and
accelerations are noise. So a standstill is worth a few seconds of rows, however long it lasts:

    share = min(1, FULL / elapsed)²        which sums to 2·FULL

Otherwise a pause of minutes outweighs all motion, and the errors seem as small as the sensor's noise.
"""

from typing import Annotated, Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

from cmac_service.arm.history import MOST_WEIGHT, ROW_S
from cmac_service.arm.plan import JOINT
from cmac_service.kernels.jit import Matrix, Vector, array_of, inlined, kernel

Joints: TypeAlias = Annotated[NDArray[Any], array_of(JOINT)]

FULL_S = 0.5  # For so long a standstill counts in full: friction settles meanwhile.
# A joint stands while it stays within so many rad or m, a few steps of a coarse encoder,
_NEAR = 0.005
_NEAR_SHARE = 0.01  # and within this share of its range.


def no_standstill(joints: int) -> Vector:
    """The state of `discount_standstill`: where the standstill began, its payload in kg, and its seconds."""
    return np.zeros(joints + 2)


@kernel
def discount_standstill(joints: Joints, rows: Matrix, dt: float, state: Vector, weights: Matrix) -> None:
    """Scale each joint's weight at full rows that are `dt` seconds apart, or zero if that is unknown."""
    count = len(joints)
    for i in range(len(rows)):
        row = rows[i]
        if not _stands(joints, row, state):
            for j in range(count):
                state[j] = row[j]
            state[count], state[count + 1] = row[len(row) - 1], 0.0
        elapsed = max(state[count + 1], FULL_S)
        state[count + 1] += min(dt, MOST_WEIGHT * ROW_S) if dt else ROW_S
        for j in range(count):
            weights[i, j] *= (FULL_S / elapsed) ** 2


@inlined
def _stands(joints: Joints, row: Vector, state: Vector) -> bool:
    count = len(joints)
    stands = bool(row[len(row) - 1] == state[count])
    for j in range(count):
        joint = joints[j]
        span, moved = joint["high"] - joint["low"], abs(row[j] - state[j])
        if joint["periodic"]:
            moved = min(moved, abs(moved - span))
        stands &= moved <= min(_NEAR / joint["scale"], _NEAR_SHARE * span)
        stands &= abs(row[count + j]) * joint["scale"] <= joint["creep"]
    return stands
