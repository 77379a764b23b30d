"""What to expect of a servo's command minus its position. Each has its own stiffness: none is shared.

    c − q = w₁·v + w₂·a + w₃·jerk + w₄·recent v + (friction and backlash)·direction + torque / stiffness

The first three are the Taylor series of the inverse of the servo's delay, smoothing and dynamics. The fourth
is a low-pass of the speed: a servo's own integral takes back the part of its lag that lasts.
"""

import math
from itertools import combinations, product

import numpy as np

from cmac_service.arm import signals as s
from cmac_service.arm.signals import JointPreset, listed, signal
from cmac_service.arm.sizes import Sizes
from cmac_service.arm.waves import NEIGHBOURS, wave_products

# A joint's memory columns. The first is friction's, so short that it is the last direction of motion.
DIRECTION, JERK, RECENT = s.MEMORY_0, s.MEMORY_1, s.MEMORY_2
MEMORY_LENGTHS = (2e-5, math.inf, math.inf)  # rad or m

# Deviations. An angle's also serves, in metres, for a sliding joint.
NOISE = 0.005  # rad
LAG_S = 0.1  # A slow servo's. Its powers over their factorials are the size of the series' terms.
UNWOUND_S = 0.03  # The part of the lag that a servo's own integral takes back.
MISALIGNMENT = 0.007  # rad, between the command's zero and the reading's.
FRICTION = 0.005  # rad
CURVATURE = 0.01  # rad at a brisk speed: a servo near its limit lags more.
COMPLIANCE = 0.1  # rad at the joint's torque limit.
GEAR = 0.3  # The share of a soft servo's load that its gear's friction takes.
FILE_ERROR = 0.03  # The share of the sag that the file's masses leave unexplained.
SAG = 0.02  # rad, for a product of waves. It shrinks by a factor
WAVE, GAP = 0.7, 0.4  # for each wave, and each joint skipped between two,
OUTER = 0.3  # for each joint by which it begins beyond the second,
UPRIGHT = 0.25  # and if it has a long arm's first joint, whose axis is mostly vertical.
POSITION_CELLS, SPEED_CELLS = 1e-4, 2e-3  # rad
SAG_PRODUCTS, INERTIA_PRODUCTS, LED_PRODUCTS, GEAR_PRODUCTS = 64, 30, 8, 4  # Of waves, for each joint.


def position_preset(sizes: Sizes, softness: float = 1.0) -> list[JointPreset]:
    """Each joint's noise, own weights and cells. `softness` multiplies all that a load causes."""
    return [_joint(sizes, joint, softness) for joint in range(len(sizes.torques))]


def _joint(sizes: Sizes, joint: int, softness: float) -> JointPreset:
    series = enumerate((s.SPEED, s.ACCELERATION, JERK), 1)
    own: dict[tuple[int, ...], float] = {(): MISALIGNMENT, (DIRECTION,): FRICTION, (RECENT,): UNWOUND_S}
    own |= {(kind,): 2 * LAG_S**order / math.factorial(order) for order, kind in series}
    for kind in (DIRECTION, s.ACCELERATION):  # Friction and inertia are loads too.
        own[(kind,)] *= softness
    own[s.SPEED, s.SPEED, DIRECTION] = CURVATURE / sizes.speeds[joint] ** 2
    own[s.SPEED, s.SPEED, s.SPEED] = CURVATURE / sizes.speeds[joint] ** 3
    compliance = softness * COMPLIANCE / sizes.torques[joint]
    extra = 1 - 1 / softness  # The share of the sag that is beyond the usual.
    if sizes.body:
        own |= {(kind,): compliance for kind in (s.FILE_GRAVITY, s.FILE_MOTION, s.LOAD)}
        own[s.FILE_GRAVITY, DIRECTION] = max(FILE_ERROR, GEAR * extra) * compliance
    entries = [([signal(joint, kind) for kind in kinds], prior) for kinds, prior in own.items()]
    share = FILE_ERROR if sizes.body else 1.0
    poses = [(factors, softness * sag) for factors, sag in _sag_products(joint, len(sizes.torques))]
    entries += [(factors, share * sag) for factors, sag in poses]
    if extra > 0:  # A gear's friction grows with the size of its load, which may change its sign mid-range.
        direction, sine = signal(joint, DIRECTION), signal(joint, s.SIN)
        loads = [(factors, GEAR * sag) for factors, sag in poses[:GEAR_PRODUCTS]]
        loads.append(([sine, sine], softness * SAG))
        entries += [([*factors, direction], extra * share * sag) for factors, sag in loads]
    # The command must hold the sag of the pose that the arm is in by the time it acts.
    entries += [
        ([*factors, signal(other, s.SPEED)], LAG_S / 3 * sag)
        for factors, sag in poses[:LED_PRODUCTS]
        for other in range(max(0, joint - 1), min(joint + 2, len(sizes.torques)))
    ]
    products, torques = wave_products(sizes, joint)
    inertial = np.flatnonzero(
        ((products != s.ONE) & ((products - 1) % s.SIGNALS == s.ACCELERATION)).any(axis=1)
    )
    for k in inertial[np.argsort(-torques[inertial], kind="stable")[:INERTIA_PRODUCTS]]:
        entries.append((products[k].tolist(), share * compliance * torques[k]))
    return JointPreset(NOISE, *listed(entries), POSITION_CELLS, POSITION_CELLS, SPEED_CELLS)


def _sag_products(joint: int, count: int) -> list[tuple[list[int], float]]:
    """The likeliest products of sines and cosines in a joint's sag, with their deviations, largest first.

    Gravity's torque is a sum of such products, over runs of joints from the shoulder outwards.
    """
    start = min(max(0, joint - NEIGHBOURS // 2), max(0, count - NEIGHBOURS))
    near, found = range(start, min(start + NEIGHBOURS, count)), []
    for run in (run for length in (1, 2, 3) for run in combinations(near, length)):
        sag = SAG * WAVE ** len(run) * GAP ** (run[-1] - run[0] + 1 - len(run))
        sag *= OUTER ** max(0, run[0] - start - 1) * (UPRIGHT if run[0] == 0 and count > 3 else 1)
        found += [(list(map(signal, run, kinds)), sag) for kinds in product((s.SIN, s.COS), repeat=len(run))]
    return sorted(found, key=lambda entry: -entry[1])[:SAG_PRODUCTS]
