"""The products of signals that matter most in the dynamics of a serial arm.

    τ = g(q) + Σ M_j(q)·a_j + Σ C_jk(q)·v_j·v_k + friction(v)

Whatever the links' lengths and masses, g, M and C are sums of products of waves: sines and cosines, at most
one of each joint. Seven joints have tens of thousands, so they are ranked by expected size.
"""

import heapq
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from cmac_service.spec.parts import MAX_FACTORS

# The expected size of a weight, as a multiple of `learner.delta`.
PRIORS = {"gravity": 0.32, "inertia": 0.85, "coriolis": 1.0, "viscous": 0.09, "dry": 0.025}
TIP_PRIOR = 0.2  # A factor for the last joint's motion, which moves less mass than the first's.

# What one more factor does to a product's rank.
_WAVES = {"sin": 0.6, "cos": 0.42}
_DOUBLE_WAVES = {"sin2": 0.24, "cos2": 0.17}
_GAP_RANK = 0.86  # For each joint skipped between two waves: neighbours act together.
_TIP_WAVE_RANK = 0.86  # For a wave of the last joint, against one of the first,
_TIP_RANK = 0.22  # and for the last joint's speed or acceleration.


class Product(NamedTuple):
    rank: float
    factors: tuple[str, ...]
    prior: float
    room: int  # How many more waves it may take,
    start: int  # of this joint and later ones,
    doubles_from: int  # and from this joint on also of twice the angle.
    has_wave: bool = False


def ranked_products(names: Sequence[str]) -> Iterator[Product]:
    """Every product of two or more signals, and the single waves, from the most important down."""
    heap = [(-product.rank, product) for product in _drives(names)]
    heapq.heapify(heap)
    while heap:
        _, product = heapq.heappop(heap)
        if product.has_wave or len(product.factors) > 1:
            yield product
        for longer in _with_one_more_wave(product, names):
            heapq.heappush(heap, (-longer.rank, longer))


def _drives(names: Sequence[str]) -> Iterator[Product]:
    """The factors before any wave. M and C never depend on the first joint, and only a joint beyond the one
    that moves enters them with twice its angle."""
    count = len(names)
    yield Product(1.0, (), PRIORS["gravity"], MAX_FACTORS, 0, count)
    for j, name in enumerate(names):
        depth = _depth(j, count)
        prior = PRIORS["inertia"] * TIP_PRIOR**depth
        yield Product(0.6 * _TIP_RANK**depth, (f"{name}.push",), prior, MAX_FACTORS - 1, 1, j + 1)
        yield Product(0.1, (f"{name}.speed",), PRIORS["viscous"], 1, 0, count)
        yield Product(0.06, (f"{name}.slip1",), PRIORS["dry"], 1, 0, count)  # Friction follows the load.
        for k in range(j, count):
            depth = _depth((j + k) / 2, count)
            speeds, prior = (f"{name}.speed", f"{names[k]}.speed"), PRIORS["coriolis"] * TIP_PRIOR**depth
            yield Product(0.3 * _TIP_RANK**depth, speeds, prior, MAX_FACTORS - 2, 1, j + 1)


def _with_one_more_wave(product: Product, names: Sequence[str]) -> Iterator[Product]:
    room = product.room - 1
    for j in range(product.start, len(names)) if room >= 0 else ():
        skipped = j - product.start if product.has_wave else 0
        rank = product.rank * _GAP_RANK**skipped * _TIP_WAVE_RANK ** _depth(j, len(names))
        for wave, size in (_WAVES | _DOUBLE_WAVES if j >= product.doubles_from else _WAVES).items():
            factors = (*product.factors, f"{names[j]}.{wave}")
            yield Product(rank * size, factors, product.prior, room, j + 1, product.doubles_from, True)


def _depth(joint: float, count: int) -> float:
    """0 at the base, 1 at the tip."""
    return joint / max(1, count - 1)
