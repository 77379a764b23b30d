"""Inverse-QR for one row at a time, on a dense factor of fixed size: P = Lᵀ D L.

L is stored as square tiles, one column of tiles after the other. A weight whose D is zero is inert.
"""

from typing import Any

from cmac_service.kernels.jit import Ints, Vector, inlined, inner
from cmac_service.kernels.simd import (
    add_product,
    at,
    is_any,
    load8,
    load16,
    put,
    simd_sum,
    stack_floats,
    stack_ints,
    store,
    times,
    zeros8,
    zeros16,
)
from cmac_service.learners.inverse_qr.factor import STRIP, TILE
from cmac_service.learners.inverse_qr.projection import add_strip, end_strip, start_strip
from cmac_service.learners.inverse_qr.rotations import rotate_diagonal
from cmac_service.learners.inverse_qr.sweep import rotate_rows
from cmac_service.terms.layout import PANEL

# Of the noise. Such a rotation changes nothing in double precision, and breeds denormals.
_NEGLIGIBLE = 1e-30


def count_entries(size: int) -> int:
    """The numbers in the tiles of a factor over `size` weights, a whole number of panels."""
    return size * (size + PANEL) // 2


@inner
def set_diagonal(tiles: Vector, diagonal: Vector, variances: Vector) -> None:
    """Make P diagonal: L = I."""
    for k in range(len(tiles)):
        tiles[k] = 0.0
    for k in range(len(diagonal)):
        diagonal[k] = variances[k]
        tiles[_tile(len(diagonal) // PANEL, k // PANEL, k // PANEL) + (PANEL + 1) * (k % PANEL)] = 1.0


@inlined
def _tile(panels: int, p: int, q: int) -> int:
    return TILE * (q * panels - q * (q - 1) // 2 + p - q)


@inlined
def list_panels(x: Vector, used: Ints) -> int:
    """List the panels in which `x` is not zero, and after them the number of panels. Return how many."""
    count = 0
    for q in range(len(x) // PANEL):
        put(used, count, q)
        count += is_any(load16(x, PANEL * q))
    put(used, count, len(x) // PANEL)
    return count


@inlined
def dot(a: Vector, b: Vector) -> float:
    """The scalar product of whole panels."""
    total = zeros16()
    for first in range(0, len(a), PANEL):
        total = add_product(total, load16(a, first), load16(b, first))
    return float(simd_sum(total))


@inlined
def _finish_strip(lanes: Vector, tiles: Vector, x: Vector, used: Ints, k: int, row: int) -> Any:
    """A strip of L x, of which `lanes` lacks the columns from the `k`th of `used` on."""
    while PANEL * at(used, k) <= row:
        add_strip(lanes, tiles, _tile(len(used) - 1, 0, at(used, k)) + PANEL * row, x, PANEL * at(used, k))
        k += 1
    return end_strip(lanes)


@inner
def project(tiles: Vector, diagonal: Vector, x: Vector, a: Vector) -> float:
    """a = L x, from the columns under which x is not zero. Return xᵀPx = Σ D a²."""
    lanes, used, total = stack_floats(8 * STRIP), stack_ints(len(x) // PANEL + 1), zeros8()
    list_panels(x, used)
    for row in range(0, len(x), STRIP):
        start_strip(lanes)
        part = _finish_strip(lanes, tiles, x, used, 0, row)
        store(a, row, part)
        total = add_product(total, times(part, part), load8(diagonal, row))
    return float(simd_sum(total))


@inner
def absorb_row(
    tiles: Vector, diagonal: Vector, x: Vector, is_projected: bool, noise: float, gain: Vector
) -> float:
    """Fold in a row, in O(n²), and leave its gain P x / (noise + xᵀPx). Return xᵀPx.

    A strip's rotations depend only on the rows up to its own. So each strip is projected while the one before
    it is rotated, and L comes from memory once. If the row `is_projected`, `x` holds L x already.
    L stays unit lower triangular and D positive. Strips in which L x is zero do not change and are skipped.
    """
    lanes, rotations = stack_floats(8 * STRIP), stack_floats(PANEL + STRIP)
    size, panels, variance, added = len(diagonal), len(diagonal) // PANEL, 0.0, 0.0
    used = stack_ints(panels + 1)
    count = list_panels(x, used)
    for first in range(0, size, PANEL):
        store(gain, first, zeros16())
    for row in range(PANEL * at(used, 0), size + 1, STRIP):
        start_strip(lanes)
        k, strip = count if is_projected or row == size else 0, PANEL * row
        for q in range((row + STRIP) // PANEL if added > 0 else 0):
            if q == at(used, k):
                add_strip(lanes, tiles, strip, x, PANEL * q)
                k += 1
            following, u = strip + TILE * (panels - q - 1), load16(gain, PANEL * q)
            u = rotate_rows(tiles, strip - PANEL * STRIP, STRIP, rotations, 0, u, following)
            store(gain, PANEL * q, u)
            strip = following
        if row < size:
            a = load8(x, row) if is_projected else _finish_strip(lanes, tiles, x, used, k, row)
            added = rotate_diagonal(diagonal, row, a, rotations, 0, noise + variance, _NEGLIGIBLE * noise)
            variance += added
    for first in range(0, size, PANEL):
        store(gain, first, times(load16(gain, first), 1 / (noise + variance)))
    return variance


@inner
def add_variance(tiles: Vector, diagonal: Vector, index: int, amount: float) -> None:
    """Add `amount` to one weight's variance and to no other entry of P: Agee and Turner's rank-one update."""
    panels, v = len(diagonal) // PANEL, stack_floats(len(diagonal))
    for q in range(panels):
        store(v, PANEL * q, zeros16())
    put(v, index, 1.0)
    for k in range(index, -1, -1):
        share = at(v, k)
        if amount * share * share > _NEGLIGIBLE * diagonal[k]:
            grown = diagonal[k] + amount * share * share
            pull, amount = amount * share / grown, amount * diagonal[k] / grown
            diagonal[k] = grown
            for q in range(k // PANEL + 1):
                place = _tile(panels, k // PANEL, q) + PANEL * (k % PANEL)
                row = load16(tiles, place)
                rest = add_product(load16(v, PANEL * q), -share, row)
                store(v, PANEL * q, rest)
                store(tiles, place, add_product(row, pull, rest))
        else:
            put(v, k, 0.0)


@inner
def weigh_evidence(tiles: Vector, diagonal: Vector, priors: Vector, weights: Vector) -> tuple[float, float]:
    """Σ w²/prior, and the number of weights that samples have determined: Σ 1 − P_ii/prior."""
    panels, variances = len(diagonal) // PANEL, stack_floats(PANEL)
    size = determined = 0.0
    for q in range(panels):
        total = zeros16()
        for k in range(PANEL * q, len(diagonal)):
            row = load16(tiles, _tile(panels, k // PANEL, q) + PANEL * (k % PANEL))
            total = add_product(total, diagonal[k], add_product(zeros16(), row, row))
        store(variances, 0, total)
        for i in range(PANEL * q, PANEL * (q + 1)):
            if priors[i] > 0:
                size += weights[i] * weights[i] / priors[i]
                determined += max(0.0, 1 - variances[i % PANEL] / priors[i])
    return size, determined
