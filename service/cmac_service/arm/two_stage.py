"""Exact recursive least squares over weights that joints share (s) and weights of each joint's own (j).

Given the shared weights, the joints' own are independent, so the covariance is held in two stages:

    θ_s ~ N(w_s, P_s)        θ_j | θ_s ~ N(w_j + G_j (θ_s − w_s), P_j)

A row (x_j, x_s) with noise r is one inverse-QR step on P_j with that noise, and one on P_s with the row
x̃ = x_s + G_jᵀ x_j and the noise r + x_jᵀ P_j x_j. With k_j the first step's gain, G_j becomes G_j − k_j x̃ᵀ.
No joint's row touches another joint's factor, so the cost is that of the blocks and not of the whole.
"""

import math
from typing import NamedTuple

import numpy as np

from cmac_service.arm.plan import Priors
from cmac_service.kernels.jit import Ints, Matrix, Vector, inlined, inner, kernel
from cmac_service.kernels.simd import add_product, at, load8, load16, stack_floats, stack_ints, store, zeros16
from cmac_service.learners.inverse_qr.factor import STRIP, TILE, aligned_zeros
from cmac_service.learners.inverse_qr.projection import add_strip, end_strip, start_strip
from cmac_service.learners.inverse_qr.triangle import (
    absorb_row,
    add_variance,
    count_entries,
    dot,
    list_panels,
    project,
    set_diagonal,
)
from cmac_service.terms.layout import PANEL


class Covariance(NamedTuple):
    """Each factor is the tiles of its L, and its D."""

    own_tiles: Matrix  # A row for each joint.
    own_diagonal: Matrix
    shared_tiles: Vector
    shared_diagonal: Vector
    coupling: Vector  # Each Gᵀ: for each panel of own weights, a tile for each of the joint's shared panels.
    drifted: Vector  # The total drift when each weight last got its part: own ones, then shared ones.


class Sample(NamedTuple):
    """One sample's features, with a row for each joint, and what learning makes of them."""

    own: Matrix
    shared: Matrix
    reduced: Matrix  # x̃
    own_steps: Matrix  # k_j, and at last the change of w_j.
    shared_step: Vector  # The change of w_s.
    backwards: Ints  # Whether the last joint came first.


def prior_covariance(priors: Priors) -> Covariance:
    """The covariance before any sample."""
    (count, own), shared = priors.own.shape, len(priors.shared)
    covariance = Covariance(
        aligned_zeros(count * count_entries(own)).reshape(count, -1),
        np.zeros((count, own)),
        aligned_zeros(count_entries(shared)),
        np.zeros(shared),
        aligned_zeros(PANEL * own * len(priors.panels)),
        np.zeros(own + shared),
    )
    fill_prior(priors, covariance)
    return covariance


def count_covariance(priors: Priors) -> int:
    """The numbers in all tiles of the covariance."""
    count, own = priors.own.shape
    return int(
        count * count_entries(own) + count_entries(len(priors.shared)) + PANEL * own * len(priors.panels)
    )


def empty_sample(priors: Priors) -> Sample:
    """Room for one sample."""
    (count, own), shared = priors.own.shape, len(priors.shared)
    own_rows, shared_rows = (
        aligned_zeros(2 * count * size).reshape(2, count, size) for size in (own, shared)
    )
    return Sample(
        own_rows[0], shared_rows[0], shared_rows[1], own_rows[1], np.zeros(shared), np.zeros(1, np.int64)
    )


@inlined
def _coupling_tiles(priors: Priors, j: int, q: int) -> int:
    """Where the tiles under a joint's own panel `q` begin."""
    first, last = priors.starts[j], priors.starts[j + 1]
    return int(TILE * (first * (priors.own.shape[1] // PANEL) + q * (last - first)))


@inner
def _reduce(priors: Priors, coupling: Vector, sample: Sample, j: int) -> None:
    """Leave a joint's x̃ in the sample."""
    lanes, x, first = stack_floats(8 * STRIP), sample.own[j], priors.starts[j]
    used = stack_ints(len(x) // PANEL + 1)
    count = list_panels(x, used) if len(coupling) else 0
    for row in range(0, PANEL * (priors.starts[j + 1] - first), STRIP):
        start_strip(lanes)
        for k in range(count):
            strip = _coupling_tiles(priors, j, at(used, k)) + PANEL * row
            add_strip(lanes, coupling, strip, x, PANEL * at(used, k))
        place = j * sample.shared.shape[1] + PANEL * at(priors.panels, first + row // PANEL) + row % PANEL
        store(sample.reduced, place, add_product(load8(sample.shared, place), 1.0, end_strip(lanes)))


@inner
def project_row(
    priors: Priors, covariance: Covariance, sample: Sample, j: int, own: Vector, shared: Vector
) -> tuple[float, float]:
    """Leave x̃ in the sample and both stages' projections. Return the two parts of xᵀPx."""
    _reduce(priors, covariance.coupling, sample, j)
    return (
        project(covariance.own_tiles[j], covariance.own_diagonal[j], sample.own[j], own),
        project(covariance.shared_tiles, covariance.shared_diagonal, sample.reduced[j], shared),
    )


@inner
def absorb_sample(
    priors: Priors,
    covariance: Covariance,
    sample: Sample,
    errors: Vector,
    weights: Vector,
    gain_cap: float,
    variances: Vector,
) -> None:
    """Update the covariance with each joint's row, and leave the change of all weights in the sample.

    A row's noise is the joint's over its weight, and at least xᵀPx / `gain_cap`. `variances` gets each xᵀPx.
    """
    size, step, is_capped = len(sample.shared_step), sample.shared_step, gain_cap < math.inf
    own, shared, gain = stack_floats(sample.own.shape[1]), stack_floats(size), stack_floats(size)
    for first in range(0, size, PANEL):
        store(step, first, zeros16())
    # Joints that share nothing may come in any order, so start with the factor that is still in the cache.
    sample.backwards[0] = not size and not sample.backwards[0]
    for n in range(len(errors)):
        j = len(errors) - 1 - n if sample.backwards[0] else n
        if weights[j] > 0:
            noise = priors.noise[j] / weights[j]
            if is_capped:
                own_part, shared_part = project_row(priors, covariance, sample, j, own, shared)
                noise = max(noise, (own_part + shared_part) / gain_cap)
            else:
                _reduce(priors, covariance.coupling, sample, j)
                own, shared = sample.own[j], sample.reduced[j]
            noise = min(noise, 1e300)
            tiles, diagonal = covariance.own_tiles[j], covariance.own_diagonal[j]
            variances[j] = absorb_row(tiles, diagonal, own, is_capped, noise, sample.own_steps[j])
            tiles, diagonal = covariance.shared_tiles, covariance.shared_diagonal
            variances[j] += absorb_row(tiles, diagonal, shared, is_capped, noise + variances[j], gain)
            left = errors[j] - dot(sample.reduced[j], step)
            for first in range(0, size, PANEL):
                store(step, first, add_product(load16(step, first), left, load16(gain, first)))
        else:
            for first in range(0, len(own), PANEL):
                store(sample.own_steps[j], first, zeros16())
    for j in range(len(errors) - 1, -1, -1):
        _follow_shared(priors, covariance.coupling, sample, j, errors[j])


@inner
def _follow_shared(priors: Priors, coupling: Vector, sample: Sample, j: int, error: float) -> None:
    """In one pass, G becomes G − k x̃ᵀ, and the own weights' change is k·error + G·Δw_s.

    Shared weights that no sample has touched, such as a payload's that was never told, are passed over.
    """
    steps, first, count = sample.own_steps[j], priors.starts[j], 0
    size = PANEL * (priors.starts[j + 1] - first)
    places, reduced, moved = stack_ints(size), stack_floats(size), stack_floats(size)
    for k in range(size):
        column = PANEL * priors.panels[first + k // PANEL] + k % PANEL
        places[count], reduced[count], moved[count] = (
            PANEL * k,
            sample.reduced[j, column],
            sample.shared_step[column],
        )
        count += reduced[count] != 0 or moved[count] != 0
    for q in range(len(steps) // PANEL):
        gain, tiles = add_product(zeros16(), -1.0, load16(steps, PANEL * q)), _coupling_tiles(priors, j, q)
        even, odd = add_product(zeros16(), -error, gain), zeros16()
        for k in range(count):
            row = add_product(load16(coupling, tiles + at(places, k)), at(reduced, k), gain)
            store(coupling, tiles + at(places, k), row)
            even, odd = odd, add_product(even, at(moved, k), row)
        store(steps, PANEL * q, add_product(even, 1.0, odd))


@inner
def drift(priors: Priors, covariance: Covariance, turn: int, total: float) -> None:
    """Give one weight of each factor the share of its prior variance that has drifted in since its last turn.

    No D grows past its prior, so the covariance stays bounded where no sample goes.
    """
    own = priors.own.shape[1]
    index = turn % own
    share, covariance.drifted[index] = total - covariance.drifted[index], total
    for j in range(len(priors.own)):
        _top_up(covariance.own_tiles[j], covariance.own_diagonal[j], index, priors.own[j, index], share)
    if len(priors.shared):
        index = turn % len(priors.shared)
        share, covariance.drifted[own + index] = total - covariance.drifted[own + index], total
        _top_up(covariance.shared_tiles, covariance.shared_diagonal, index, priors.shared[index], share)


@inlined
def _top_up(tiles: Vector, diagonal: Vector, index: int, prior: float, share: float) -> None:
    amount = min(share * prior, prior - diagonal[index])
    if amount > 0:
        add_variance(tiles, diagonal, index, amount)


@kernel
def fill_prior(priors: Priors, covariance: Covariance) -> None:
    """`restore_prior` for Python."""
    restore_prior(priors, covariance)


@inner
def restore_prior(priors: Priors, covariance: Covariance) -> None:
    """Make all weights as uncertain, and as independent, as before any sample."""
    for j in range(len(priors.own)):
        set_diagonal(covariance.own_tiles[j], covariance.own_diagonal[j], priors.own[j])
    set_diagonal(covariance.shared_tiles, covariance.shared_diagonal, priors.shared)
    for k in range(len(covariance.coupling)):
        covariance.coupling[k] = 0.0


@inner
def loosen(priors: Priors, covariance: Covariance, index: int, amount: float) -> None:
    """Add to the variance of a shared weight that has jumped. The own weights did not jump with it."""
    add_variance(covariance.shared_tiles, covariance.shared_diagonal, index, amount)
    for j in range(len(priors.own)):
        for k in range(priors.starts[j + 1] - priors.starts[j]):
            if priors.panels[priors.starts[j] + k] == index // PANEL:
                for q in range(priors.own.shape[1] // PANEL):
                    place = _coupling_tiles(priors, j, q) + TILE * k + PANEL * (index % PANEL)
                    store(covariance.coupling, place, zeros16())


@kernel
def combined_variance(priors: Priors, covariance: Covariance, sample: Sample, j: int) -> float:
    """xᵀPx for any combination that the sample's row `j` holds, within that joint's shared panels."""
    own, shared = stack_floats(sample.own.shape[1]), stack_floats(len(sample.shared_step))
    own_part, shared_part = project_row(priors, covariance, sample, j, own, shared)
    return own_part + shared_part
