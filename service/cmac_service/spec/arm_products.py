"""The products of signals that matter most in the dynamics of a serial arm.

    τ = g(q) + Σ M_j(q)·a_j + Σ C_jk(q)·v_j·v_k + friction(v)

Whatever the links' lengths and masses, g, M and C are sums of products of waves: sines and cosines, at most
one of each joint. Seven joints have tens of thousands, so they are ranked by expected size.
"""

import heapq
import math
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from cmac_service.spec.parts import MAX_FACTORS

# The expected size of a weight, as a multiple of `learner.delta`.
PRIORS = {"gravity": 0.9, "inertia": 0.75, "coriolis": 0.9, "viscous": 0.06, "dry": 0.02}
TIP_PRIOR = 0.17  # A factor for the last joint's motion, which moves less mass than the first's,
GRAVITY_WAVE_PRIOR = 0.64  # and one for each wave of gravity: a longer product stems from a lighter link.

# What one more factor does to a product's rank.
_WAVES = {"sin": 0.6, "cos": 0.42}
_DOUBLE_WAVES = {"sin2": 0.24, "cos2": 0.17}
_GAP_RANK = 0.86  # For each joint skipped between two waves: neighbours act together.
_TIP_WAVE_RANK = 0.86  # For a wave of the last joint, against one of the first,
_TIP_RANK = 0.22  # and for the last joint's speed or acceleration.


class Drive(NamedTuple):
    """What waves multiply: nothing for gravity, else speeds or an acceleration."""

    factors: tuple[str, ...]
    rank: float
    prior: float
    most_waves: int
    first_joint: int = 0  # Whose angle matters.
    first_double: float = math.inf  # The first joint of which twice the angle matters.
    wave_prior: float = 1.0


class Product(NamedTuple):
    """A drive times some waves, with the rank by which it is chosen."""

    rank: float
    drive: Drive
    waves: tuple[str, ...] = ()
    last_joint: int = -1  # That of the last wave.

    @property
    def factors(self) -> list[str]:
        """The names of its signals."""
        return [*self.drive.factors, *self.waves]

    @property
    def prior(self) -> float:
        """Its weight's expected size, over δ."""
        return self.drive.prior * self.drive.wave_prior ** len(self.waves)


def ranked_products(names: Sequence[str]) -> Iterator[Product]:
    """Single waves and all products, best first. A wave lowers the rank, so no others need be listed."""
    heap = [(-drive.rank, Product(drive.rank, drive)) for drive in _drives(names)]
    heapq.heapify(heap)
    while heap:
        _, product = heapq.heappop(heap)
        if product.waves or len(product.factors) > 1:
            yield product
        if len(product.waves) < product.drive.most_waves:
            for longer in _with_one_more_wave(product, names):
                heapq.heappush(heap, (-longer.rank, longer))


def _drives(names: Sequence[str]) -> Iterator[Drive]:
    """M and C never depend on the first angle, and on twice an angle only beyond the joint that moves."""

    def motion(kind: str, factors: tuple[str, ...], rank: float, first: int, last: int) -> Drive:
        depth = _depth((first + last) / 2, len(names))
        rank, prior = rank * _TIP_RANK**depth, PRIORS[kind] * TIP_PRIOR**depth
        return Drive(factors, rank, prior, MAX_FACTORS - len(factors), first_joint=1, first_double=first + 1)

    yield Drive((), 1.0, PRIORS["gravity"], MAX_FACTORS, wave_prior=GRAVITY_WAVE_PRIOR)
    for j, name in enumerate(names):
        yield motion("inertia", (f"{name}.push",), 0.6, j, j)
        for k in range(j, len(names)):
            yield motion("coriolis", (f"{name}.speed", f"{names[k]}.speed"), 0.3, j, k)
        # Friction follows the load, and so the pose.
        yield Drive((f"{name}.speed",), 0.1, PRIORS["viscous"], most_waves=1)
        yield Drive((f"{name}.slip1",), 0.06, PRIORS["dry"], most_waves=1)


def _with_one_more_wave(product: Product, names: Sequence[str]) -> Iterator[Product]:
    rank, drive, waves, last_joint = product
    for j in range(max(drive.first_joint, last_joint + 1), len(names)):
        skipped = j - last_joint - 1 if waves else 0
        share = _GAP_RANK**skipped * _TIP_WAVE_RANK ** _depth(j, len(names))
        for wave, size in (_WAVES | _DOUBLE_WAVES if j >= drive.first_double else _WAVES).items():
            yield Product(rank * share * size, drive, (*waves, f"{names[j]}.{wave}"), j)


def _depth(joint: float, count: int) -> float:
    """0 at the base, 1 at the tip."""
    return joint / max(1, count - 1)
