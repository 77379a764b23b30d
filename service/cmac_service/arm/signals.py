"""The signals whose products are a joint's own features, and the form in which a preset lists them."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from cmac_service.kernels.jit import IntMatrix, Vector

FACTORS = 4  # In one product.
ONE = 0  # The place of the constant, which fills up shorter products.

# Each joint has all of these, in SI units.
(
    ANGLE,  # The position, from the middle of its range. Zero for a periodic joint.
    SPEED,
    ACCELERATION,
    DRY_SOFT,  # Smooth signs of the speed.
    DRY_SHARP,
    MEMORY_0,  # The row's three memory columns.
    MEMORY_1,
    MEMORY_2,
    SIN,  # Of ANGLE, and of twice that. A sliding joint's range counts as two radians.
    COS,
    SIN_2,
    COS_2,
    FILE_GRAVITY,  # The torque that the robot's file gives for gravity,
    FILE_MOTION,  # and for all the rest.
    # The gravity torque of the told payload, at twice its link's center of mass. With torque commands, it is
    LOAD,  # the size of that and the file's together: what the joint's gear bears.
) = range(15)
SIGNALS = LOAD + 1


def signal(joint: int, kind: int) -> int:
    """The place of one joint's signal."""
    return 1 + SIGNALS * joint + kind


class JointPreset(NamedTuple):
    """What to expect of one joint's output. Deviations are in Nm or N, or for an offset in rad or m."""

    noise: float  # Of a sample of weight 1.
    products: IntMatrix  # A row of FACTORS signals for each weight,
    priors: Vector  # and the weight's deviation, per unit of the product.
    fine_cells: float  # The deviation of a cell's weight: fine and coarse on the position, and on the speed.
    coarse_cells: float
    speed_cells: float


def listed(entries: Sequence[tuple[Sequence[int], float]]) -> tuple[IntMatrix, Vector]:
    """`products` and `priors` from pairs of a product's signals and its deviation."""
    products = [[*factors, *[ONE] * (FACTORS - len(factors))] for factors, _ in entries]
    return np.array(products, np.int64), np.array([prior for _, prior in entries], float)
