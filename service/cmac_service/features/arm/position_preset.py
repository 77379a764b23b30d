"""What to expect of a servo's command minus its position. Each has its own stiffness: none is shared.

    c − q = w₁·v + w₂·a + w₃·jerk + w₄·snap + (friction and backlash)·direction + torque / stiffness

The first four are the Taylor series of the inverse of the servo's delay, smoothing and dynamics.
"""

import math

import numpy as np

from cmac_service.features.arm import signals as s
from cmac_service.features.arm.signals import JointPreset, listed, signal
from cmac_service.features.arm.sizes import Sizes
from cmac_service.features.arm.waves import wave_products
from cmac_service.kernels.jit import IntMatrix, Vector

# A joint's memory columns. The first is friction's, so short that it is the last direction of motion.
DIRECTION, JERK, SNAP = s.MEMORY_0, s.MEMORY_1, s.MEMORY_2
MEMORY_LENGTHS = (2e-5, math.inf, math.inf)  # rad or m

# Deviations. An angle's also serves, in metres, for a sliding joint.
NOISE = 0.005  # rad
LAG_S = 0.1  # A slow servo's. Its powers over their factorials are the size of the series' terms.
MISALIGNMENT = 0.007  # rad, between the command's zero and the reading's.
FRICTION = 0.005  # rad
CURVATURE = 0.003  # rad at a brisk speed: a servo near its limit lags more.
COMPLIANCE = 0.1  # rad at the joint's torque limit.
FILE_ERROR = 0.03  # The share of the sag that the file's masses leave unexplained.
LONG_PRODUCTS = 2.0  # For each wave, against a torque's prior: a soft servo sags most under outer links.
CELLS = 1e-4  # rad
POSE_PRODUCTS, MOTION_PRODUCTS, LED_PRODUCTS = 40, 20, 8  # Of waves, for each joint.


def position_preset(sizes: Sizes) -> list[JointPreset]:
    """Each joint's noise, own weights and cells."""
    return [_joint(sizes, joint) for joint in range(len(sizes.torques))]


def _joint(sizes: Sizes, joint: int) -> JointPreset:
    series = enumerate((s.SPEED, s.ACCELERATION, JERK, SNAP), 1)
    own: dict[tuple[int, ...], float] = {(): MISALIGNMENT, (DIRECTION,): FRICTION}
    own |= {(kind,): 2 * LAG_S**order / math.factorial(order) for order, kind in series}
    own[s.SPEED, s.SPEED, DIRECTION] = CURVATURE / sizes.speeds[joint] ** 2
    own[s.SPEED, s.SPEED, s.SPEED] = CURVATURE / sizes.speeds[joint] ** 3
    compliance = COMPLIANCE / sizes.torques[joint]
    if sizes.body:
        own |= {(kind,): compliance for kind in (s.FILE_GRAVITY, s.FILE_MOTION, s.LOAD)}
        own[s.FILE_GRAVITY, DIRECTION] = FILE_ERROR * compliance  # A gear's friction grows with its load.
    entries = [([signal(joint, kind) for kind in kinds], prior) for kinds, prior in own.items()]
    products, torques = wave_products(sizes, joint)
    is_pose = ~np.isin((products - 1) % s.SIGNALS, (s.SPEED, s.ACCELERATION)).any(axis=1)
    poses = _largest(products[is_pose], torques[is_pose], POSE_PRODUCTS)
    motions = _largest(products[~is_pose], torques[~is_pose], MOTION_PRODUCTS)
    share = compliance * (FILE_ERROR if sizes.body else 1.0)
    entries += [(factors, share * torque) for factors, torque in motions]
    entries += [(factors, share * torque * LONG_PRODUCTS ** len(factors)) for factors, torque in poses]
    # The command must hold the sag of the pose that the arm is in by the time it acts.
    entries += [
        ([*factors, signal(other, s.SPEED)], LAG_S / 2 * compliance * torque)
        for factors, torque in poses[:LED_PRODUCTS]
        for other in range(max(0, joint - 1), min(joint + 2, len(sizes.torques)))
        if 0 < len(factors) < s.FACTORS
    ]
    return JointPreset(NOISE, *listed(entries), CELLS, CELLS, CELLS)


def _largest(products: IntMatrix, priors: Vector, count: int) -> list[tuple[list[int], float]]:
    """Without the constant, and without the padding."""
    ranked = [
        (products[k][products[k] != s.ONE].tolist(), priors[k]) for k in np.argsort(-priors, kind="stable")
    ]
    return [entry for entry in ranked if entry[0]][:count]
