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
from numpy.typing import NDArray

from cmac_service.arm import signals as s
from cmac_service.arm.signals import FACTORS, ONE, SIGNALS, signal
from cmac_service.arm.sizes import Sizes
from cmac_service.kernels.jit import IntMatrix, Ints, Vector

NEIGHBOURS = 8  # A joint's torque is taken to depend on so many joints around it.
# For gravity, inertia and Coriolis torque: how many products are kept for each joint,
KEPT = (110, 80, 50)
# and the deviation of one without waves, as a share of the limit in a brisk motion.
SHARES = 0.2, 0.2, 0.05
# The same for another joint's friction, as a differential passes on.
COUPLED_VISCOUS, COUPLED_DRY = 0.03, 0.01

# What one more wave does to a product's deviation,
WAVE, DOUBLE_WAVE = 0.4, 0.2
GAP = 0.8  # and each joint that is skipped between two waves: neighbours act together.
TIP = 0.8  # A further factor for a wave of the last joint, which moves the least mass.
OTHER_JOINT = 0.5  # For a motion of other joints than the one whose torque it is.
# Waves hardly bend within a narrow range, where hoses and cables still do. So in a range under WIDE radians
# gravity's waves get wider priors, by at most a factor of MOST_STRETCH.
WIDE, MOST_STRETCH = 4.5, 3.0
# Over wide ranges, gravity's torque is that of a chain: a wave of an inner joint makes a product no smaller.
CHAIN = 0.25  # Its RMS, as a share of the limit.
OUTER = 0.35  # For a wave of an outer joint.
# A long arm's first and last joints mostly turn about the line of their load, and its second tilts the rest.
ROLLS = 0.1  # For a product that says otherwise.
_MOST_WAVES = 400  # Products of waves alone that are worth ranking for a motion.
_SINGLE, _DOUBLE = ((s.SIN, WAVE), (s.COS, WAVE)), ((s.SIN_2, DOUBLE_WAVE), (s.COS_2, DOUBLE_WAVE))


class _Waves(NamedTuple):
    signals: IntMatrix  # Padded with ONE.
    sizes: Vector
    counts: Ints
    first: Ints  # The first joint that has a wave.


def wave_products(sizes: Sizes, joint: int, steady: float = 1.0) -> tuple[IntMatrix, Vector]:
    """The products for one joint's torque, and their weights' deviations.

    `steady` is a factor on those for the inertia that no pose changes.
    """
    count = min(NEIGHBOURS, len(sizes.torques))
    start = min(max(0, joint - count // 2), len(sizes.torques) - count)
    near, own = slice(start, start + count), joint - start
    parts = [
        _gravity(sizes.spans[near], own),
        _motion(s.ACCELERATION, 1, own, sizes.torques[near], sizes.accelerations[near]),
        _motion(s.SPEED, 2, own, sizes.torques[near], sizes.speeds[near]),
        *(
            s.listed(
                [([signal(k, s.SPEED)], COUPLED_VISCOUS / speed), ([signal(k, s.DRY_SOFT)], COUPLED_DRY)]
            )
            for k, speed in enumerate(sizes.speeds[near])
            if k != own
        ),
    ]
    products, shares = (np.concatenate(column) for column in zip(*parts, strict=True))
    shares[(products[:, :-1] == ONE).all(axis=1) & (products[:, -1] != ONE)] *= steady
    return products + SIGNALS * start * (products != ONE), sizes.torques[joint] * shares


def _gravity(spans: Vector, own: int) -> tuple[IntMatrix, Vector]:
    waves = _waves(len(spans), _SINGLE, None)
    has = ((waves.signals[:, :, None] - 1) // SIGNALS == np.arange(len(spans))).any(axis=1)
    short, chained = SHARES[0] * waves.sizes, _chained(has, own)
    stretch = np.where(has, np.clip(WIDE / spans, 1, MOST_STRETCH), 1).prod(axis=1)
    # In narrow ranges the short products can stand in for the chain's, which count less and are kept last.
    kept = np.argsort(-np.hypot(short, chained / stretch), kind="stable")[: KEPT[0]]
    return waves.signals[kept], np.hypot(short * stretch, chained / np.sqrt(stretch))[kept]


def _chained(has: NDArray[np.bool_], own: int) -> Vector:
    """The deviations of the products that a chain of links gives. Each has a wave of the joint itself."""
    count = has.shape[1]
    factors, share = np.where(np.arange(count) > own, OUTER, 1.0), CHAIN
    shoulder = np.ones(len(has))
    if count > 3:
        factors[[0, -1]] *= ROLLS
        share *= ROLLS if own in (0, count - 1) else 1
        shoulder[~has[:, 1]] = ROLLS
    sizes = has[:, own] * np.where(has, factors, 1).prod(axis=1) * shoulder
    return np.asarray(share * sizes / np.sqrt(np.sum(sizes**2 / 2.0 ** has.sum(axis=1))))


def _motion(kind: int, order: int, own: int, torques: Vector, brisk: Vector) -> tuple[IntMatrix, Vector]:
    """Waves times `order` joints' signals of one kind."""
    waves = _waves(len(torques), _SINGLE + _DOUBLE, _MOST_WAVES)
    moving = np.array(list(combinations_with_replacement(range(len(torques)), order)))
    # Joints interact through the links beyond all of them, and through no angle up to the first of them.
    shares = SHARES[order] * np.minimum(torques[moving].min(axis=1) / torques[own], 1)
    shares *= np.where((moving == own).any(axis=1), 1, OTHER_JOINT)
    matters = (waves.first > np.minimum(moving[:, :1], own)) & (waves.counts + order <= FACTORS)
    expected = np.outer(shares, waves.sizes) * matters
    if kind == s.ACCELERATION:
        expected[own, 0] = 0.0  # The rotor's inertia has that weight.
    possible = np.flatnonzero(expected)
    drive, wave = np.divmod(possible[np.argsort(-expected.flat[possible])[: KEPT[order]]], len(waves.sizes))
    products = waves.signals[wave]
    products[:, FACTORS - order :] = signal(0, kind) + SIGNALS * moving[drive]
    return products, expected[drive, wave] / brisk[moving[drive]].prod(axis=1)


@cache
def _waves(count: int, kinds: tuple[tuple[int, float], ...], most: int | None) -> _Waves:
    """The `most` largest products of waves of `count` joints, largest first."""
    found: list[tuple[float, tuple[int, ...], int, int]] = [(1.0, (), count, -1)]
    for joint in range(count):
        tip = TIP ** (joint / max(1, count - 1))
        found += [
            (
                size * share * tip * (GAP ** (joint - last - 1) if factors else 1),
                (*factors, signal(joint, kind)),
                min(first, joint),
                joint,
            )
            for size, factors, first, last in found
            if len(factors) < FACTORS
            for kind, share in kinds
        ]
        found = sorted(found, reverse=True)[:most]
    sizes, factors_of, firsts, _ = zip(*found, strict=True)
    signals = s.listed(list(zip(factors_of, sizes, strict=True)))[0]
    return _Waves(signals, np.array(sizes), (signals != ONE).sum(axis=1), np.array(firsts))
