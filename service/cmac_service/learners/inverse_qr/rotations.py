"""Between the two passes of an update: from a block's projections to its rotations, on one thread."""

from typing import Any

from cmac_service.kernels.jit import Vector, inlined, inner
from cmac_service.kernels.simd import (
    add_product,
    at,
    divide,
    gather8,
    load8,
    simd_sum,
    stack_floats,
    store,
    sums_before,
    times,
    where_above,
    zeros16,
)
from cmac_service.learners.inverse_qr.block import BLOCK, PIN, PULL, SAMPLE, Block
from cmac_service.learners.inverse_qr.factor import STRIP, TILE, Factor
from cmac_service.learners.inverse_qr.sweep import rotate_rows
from cmac_service.terms.layout import PANEL
from cmac_service.terms.rows import RECENT_ROWS


@inner
def row_variance(factor: Factor, block: Block, j: int) -> float:
    """xᵀPx = Σ D a²."""
    total, p = 0.0, block.rows[j]["leaf"]
    while p >= 0:
        part = 0.0
        for i in range(PANEL):
            a = at(block.projections, TILE * block.active_index[p] + BLOCK * i + j)
            part += at(factor.diagonal, PANEL * p + i) * a * a
        total += part
        p = factor.parent[p]
    return total


@inner
def find_rotations(factor: Factor, block: Block) -> None:
    """Update D, and leave each row's rotations and its error over α, in O(path) a row.

    With α₀ the row's noise and αᵢ = αᵢ₋₁ + Dᵢaᵢ², Dᵢ becomes Dᵢ·αᵢ₋₁/αᵢ, which stays positive. The later
    rows' projections are rotated like one more column of L, which gives their overlap xᵀPx′ with it.
    """
    progress, overlaps = block.progress[0], stack_floats(BLOCK)
    for j in range(progress["rows"]):
        row = block.rows[j]
        alpha = row["noise"]
        if row["kind"] == SAMPLE:
            if row["gain_cap"] < 1e300:
                progress["variance"] = row_variance(factor, block, j)
                alpha = min(max(alpha, progress["variance"] / row["gain_cap"]), 1e300)
            progress["damping"] = alpha / row["noise"]
        elif row["kind"] == PULL:
            alpha = min(alpha * progress["damping"], 1e300)
        negligible = progress["threshold"] ** 2 * alpha
        overlap, p, noise = zeros16(), row["leaf"], alpha
        while p >= 0:
            active = block.active_index[p]
            rotations = 2 * (TILE * active + PANEL * j)
            added = 0.0
            for i in range(0, PANEL, STRIP):
                a = gather8(block.projections, TILE * active + BLOCK * i + j, BLOCK)
                added += rotate_diagonal(
                    factor.diagonal,
                    PANEL * p + i,
                    a,
                    block.rotations,
                    rotations + i,
                    alpha + added,
                    negligible,
                )
            alpha += added
            if added > 0:
                block.active_panels[active]["rows"][block.active_panels[active]["rotating"]] = j
                block.active_panels[active]["rotating"] += 1
                if j + 1 < progress["rows"]:
                    overlap = rotate_rows(
                        block.projections, TILE * active, PANEL, block.rotations, rotations, overlap, 0
                    )
            p = factor.parent[p]
        store(overlaps, 0, overlap)
        if row["kind"] == SAMPLE:
            progress["inflations"][progress["scored"] % RECENT_ROWS] = alpha / noise
            progress["scored"] += 1
        for output in range(block.errors.shape[1]):
            step = block.errors[j, output] = 0.0 if row["kind"] == PIN else block.errors[j, output] / alpha
            for later in range(j + 1, progress["rows"]):
                block.errors[later, output] -= overlaps[later] * step


@inlined
def rotate_diagonal(
    diagonal: Vector, first: int, a: Any, rotations: Vector, place: int, alpha: float, negligible: float
) -> float:
    """A strip of one row, from the weight `first` on. Return what it adds to α.

    A rotation with D·a² at most `negligible` is skipped: the paper's threshold ρ.
    """
    d = load8(diagonal, first)
    a = where_above(times(times(d, a), a), negligible, a)
    scaled = times(d, a)
    before = sums_before(times(scaled, a), alpha)
    store(rotations, place, divide(times(a, -1.0), before))
    store(rotations, place + PANEL, scaled)
    store(diagonal, first, times(d, divide(before, add_product(before, scaled, a))))
    return float(simd_sum(times(scaled, a)))
