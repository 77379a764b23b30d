"""The first half of an update: project a block's rows on the factor, and find their rotations."""

from cmac_service.features.layout import PANEL
from cmac_service.jit import Vector, inlined, inner
from cmac_service.lanes import add_product, at, lane_sum, load16, stack_floats, store, zeros16
from cmac_service.learners.inverse_qr.block import BLOCK, PIN, PULL, SAMPLE, Block
from cmac_service.learners.inverse_qr.factor import TILE, Factor, tile_at
from cmac_service.learners.inverse_qr.sweep import rotate_tile


@inner
def project(factor: Factor, block: Block, first_seat: int, last_seat: int) -> None:
    """a = L x at some seats, reading only the tiles under which x is not zero: the paper's sparse product."""
    tiles, a = factor.tiles, block.projections
    for seat in range(first_seat, last_seat):
        p, visitors = block.seats[seat]["panel"], block.seats[seat]["visitors"]
        for i in range(PANEL):
            store(a, TILE * seat + BLOCK * i, zeros16())
        for i in range(0, PANEL, 8):
            for j in range(block.progress[0]["rows"]):
                if not visitors >> j & 1:
                    continue
                panels, values = block.panels[j], block.values[j]
                s0 = s1 = s2 = s3 = s4 = s5 = s6 = s7 = zeros16()
                for k in range(block.rows[j]["panels"]):
                    q = at(panels, k)
                    if at(factor.depth, q) >= at(factor.depth, p):
                        x, row = load16(values, PANEL * k), tile_at(factor, p, q) + PANEL * i
                        s0 = add_product(s0, x, load16(tiles, row))
                        s1 = add_product(s1, x, load16(tiles, row + PANEL))
                        s2 = add_product(s2, x, load16(tiles, row + 2 * PANEL))
                        s3 = add_product(s3, x, load16(tiles, row + 3 * PANEL))
                        s4 = add_product(s4, x, load16(tiles, row + 4 * PANEL))
                        s5 = add_product(s5, x, load16(tiles, row + 5 * PANEL))
                        s6 = add_product(s6, x, load16(tiles, row + 6 * PANEL))
                        s7 = add_product(s7, x, load16(tiles, row + 7 * PANEL))
                out = a[TILE * seat + BLOCK * i + j :]
                out[0], out[BLOCK], out[2 * BLOCK] = lane_sum(s0), lane_sum(s1), lane_sum(s2)
                out[3 * BLOCK], out[4 * BLOCK], out[5 * BLOCK] = lane_sum(s3), lane_sum(s4), lane_sum(s5)
                out[6 * BLOCK], out[7 * BLOCK] = lane_sum(s6), lane_sum(s7)


@inner
def row_variance(factor: Factor, block: Block, j: int) -> float:
    """xᵀPx = Σ D a²."""
    total, p = 0.0, block.rows[j]["leaf"]
    while p >= 0:
        part = 0.0
        for i in range(PANEL):
            a = at(block.projections, TILE * block.seat_of[p] + BLOCK * i + j)
            part += at(factor.diagonal, PANEL * p + i) * a * a
        total += part
        p = factor.parent[p]
    return total


@inner
def find_rotations(factor: Factor, block: Block) -> None:
    """Update D, and leave each row's rotations and its error over α, in O(path) a row.

    With α₀ the row's noise and αᵢ = αᵢ₋₁ + Dᵢaᵢ², Dᵢ becomes Dᵢ·αᵢ₋₁/αᵢ, which stays positive. The later rows'
    projections are rotated like one more column of L, which also gives their overlap xᵀPx′ with this row.
    """
    progress, overlaps = block.progress[0], stack_floats(BLOCK)
    for j in range(progress["rows"]):
        row = block.rows[j]
        alpha = row["noise"]
        if row["kind"] == SAMPLE:
            if row["gain_cap"] < 1e300:
                alpha = min(max(alpha, row_variance(factor, block, j) / row["gain_cap"]), 1e300)
            progress["damping"] = alpha / row["noise"]
        elif row["kind"] == PULL:
            alpha = min(alpha * progress["damping"], 1e300)
        negligible = progress["threshold"] ** 2 * alpha
        overlap, p = zeros16(), row["leaf"]
        while p >= 0:
            seat = block.seat_of[p]
            rotations = 2 * (TILE * seat + PANEL * j)
            diagonal, a = factor.diagonal[PANEL * p :], block.projections[TILE * seat + j :]
            alpha, moves = _rotate_diagonal(diagonal, a, block.rotations[rotations:], alpha, negligible)
            if moves:
                block.seats[seat]["rows"][block.seats[seat]["movers"]] = j
                block.seats[seat]["movers"] += 1
                if j + 1 < progress["rows"]:
                    overlap = rotate_tile(
                        block.projections, TILE * seat, block.rotations, rotations, overlap, 0
                    )
            p = factor.parent[p]
        store(overlaps, 0, overlap)
        for output in range(block.errors.shape[1]):
            step = block.errors[j, output] = 0.0 if row["kind"] == PIN else block.errors[j, output] / alpha
            for later in range(j + 1, progress["rows"]):
                block.errors[later, output] -= overlaps[later] * step


@inlined
def _rotate_diagonal(
    d: Vector, a: Vector, rotations: Vector, alpha: float, negligible: float
) -> tuple[float, bool]:
    """One panel of one row. A rotation with D·a² at most `negligible` is skipped: the paper's threshold ρ."""
    inverse, moves = 1 / alpha, False
    for i in range(PANEL):
        projection = at(a, BLOCK * i)
        matters = d[i] * projection * projection > negligible
        projection = projection if matters else 0.0
        moves |= matters
        rotations[i], rotations[PANEL + i] = -projection * inverse, d[i] * projection
        before = alpha
        alpha += d[i] * projection * projection
        inverse = 1 / alpha
        d[i] *= before * inverse if matters else 1.0
    return alpha, moves
