"""Without geometry: the products that are likely to matter most in one joint's torque.

    τ_j = g_j(q) + Σ M_jk(q)·a_k + Σ C_jkl(q)·v_k·v_l

Whatever the links are, g, M and C are sums of products of waves: sines and cosines, at most one of each
joint. There are tens of thousands, so each gets an expected size, and the largest are kept. The size is also
the weight's prior, so where samples say nothing the output falls back on the short products.
"""

from functools import cache
from itertools import combinations_with_replacement
from typing import NamedTuple

import numpy as np

from cmac_service.features.arm import signals as s
from cmac_service.features.arm.signals import FACTORS, ONE, SIGNALS, signal
from cmac_service.features.arm.sizes import Sizes
from cmac_service.kernels.jit import IntMatrix, Ints, Vector

PRODUCTS = 215  # For each joint. With its friction, they fill 14 panels.
NEIGHBOURS = 8  # A joint's torque is taken to depend on so many joints around it.

# Deviations, as shares of the torque limit, in a brisk motion.
GRAVITY, INERTIA, CORIOLIS = 0.2, 0.2, 0.05
# What one more wave does to a product's deviation,
WAVE, DOUBLE_WAVE = 0.4, 0.2
GAP = 0.8  # and each joint that is skipped between two waves: neighbours act together.
TIP = 0.5  # A further factor for a wave of the last joint, which moves the least mass.
OTHER_JOINT = 0.5  # For a motion of other joints than the one whose torque it is.
RANKED_MOTION = 1.0
_MOST_WAVES = 600  # Products of waves alone that are worth ranking.


class _Waves(NamedTuple):
    signals: IntMatrix  # Padded with ONE.
    sizes: Vector
    counts: Ints
    first: Ints  # The first joint that has a wave.
    first_double: Ints


def wave_products(sizes: Sizes, joint: int) -> tuple[IntMatrix, Vector]:
    """The products for one joint's torque, and their weights' deviations."""
    count = min(NEIGHBOURS, len(sizes.torques))
    start = min(max(0, joint - count // 2), len(sizes.torques) - count)
    waves, own = _waves(count), joint - start
    torques = sizes.torques[start : start + count]
    speeds, accelerations = sizes.speeds[start:], sizes.accelerations[start:]
    # Each drive has its factors, their brisk product, its share of the torque, and the joints that move.
    drives = [([], 1.0, GRAVITY, [])]
    drives += [([signal(k, s.ACCELERATION)], accelerations[k], INERTIA, [k]) for k in range(count)]
    drives += [
        ([signal(k, s.SPEED), signal(m, s.SPEED)], speeds[k] * speeds[m], CORIOLIS, [k, m])
        for k, m in combinations_with_replacement(range(count), 2)
    ]
    expected = np.empty((len(drives), len(waves.sizes)))
    for row, (factors, _, share, moving) in zip(expected, drives, strict=True):
        row[:] = share * waves.sizes * (waves.counts + len(factors) <= FACTORS)
        if moving:
            # Two joints interact through the links beyond both, and through no angle up to the first.
            first = min(own, *moving)
            row *= min(torques[[own, *moving]]) / torques[own] * (1 if own in moving else OTHER_JOINT)
            row *= (waves.first > first) & (waves.first_double > first)
        else:
            row *= waves.first_double == count
    expected[1 + own, 0] = 0.0  # The joint's own acceleration is among its friction's products.
    ranks = expected * np.array([RANKED_MOTION ** len(drive[0]) for drive in drives])[:, None]
    best = np.argpartition(-ranks, min(PRODUCTS, ranks.size - 1), axis=None)[:PRODUCTS]
    drive, wave = np.unravel_index(np.sort(best[expected.flat[best] > 0]), expected.shape)
    products = waves.signals[wave]
    for k, (factors, *_) in enumerate(drives):
        products[drive == k, FACTORS - len(factors) :] = factors
    products += SIGNALS * start * (products != ONE)
    return products, torques[own] * expected[drive, wave] / np.array([brisk for _, brisk, *_ in drives])[
        drive
    ]


@cache
def _waves(count: int) -> _Waves:
    """The largest products of waves of `count` joints, beginning with the empty one."""
    found: list[tuple[float, tuple[int, ...], int, int, int]] = [(1.0, (), count, count, -1)]
    for joint in range(count):
        tip = TIP ** (joint / max(1, count - 1))
        found += [
            (
                size * share * tip * (GAP ** (joint - last - 1) if factors else 1),
                (*factors, signal(joint, kind)),
                min(first, joint),
                min(double, joint) if kind >= s.SIN_2 else double,
                joint,
            )
            for size, factors, first, double, last in found
            if len(factors) < FACTORS
            for kind, share in ((s.SIN, WAVE), (s.COS, WAVE), (s.SIN_2, DOUBLE_WAVE), (s.COS_2, DOUBLE_WAVE))
        ]
        found = sorted(found, reverse=True)[:_MOST_WAVES]
    sizes, factors_of, firsts, doubles, _ = zip(*found, strict=True)
    signals = s.listed(list(zip(factors_of, sizes, strict=True)))[0]
    return _Waves(signals, np.array(sizes), (signals != ONE).sum(axis=1), np.array(firsts), np.array(doubles))
