"""The second pass of an update: going down each column of L once, it applies all of a block's rotations.

For a row with rotations (b, c), and u starting at zero, each row l of the column becomes l + b·u while u
becomes u + c·l. That is two multiply-adds an element, and u ends as P x. Columns are independent.
"""

from typing import Any

from cmac_service.kernels.jit import Vector, inlined, inner
from cmac_service.kernels.seqlock import begin_write, end_write
from cmac_service.kernels.simd import add_product, at, load16, stack_floats, store, zeros16
from cmac_service.learners.inverse_qr.block import BLOCK, Block
from cmac_service.learners.inverse_qr.factor import TILE, Factor, fetch_row, tile_at
from cmac_service.terms.layout import PANEL
from cmac_service.terms.table import Table


@inlined
def _rotate_row(row: Any, u: Any, rotations: Vector, place: int) -> tuple[Any, Any]:
    return add_product(row, at(rotations, place), u), add_product(u, at(rotations, place + PANEL), row)


@inlined
def rotate_rows(
    tiles: Vector, first: int, count: int, rotations: Vector, place: int, u: Any, following: int
) -> Any:
    """Apply one row's rotations to a tile or a strip, and fetch the one that comes next."""
    for i in range(count):
        fetch_row(tiles, following, i)
        row, u = _rotate_row(load16(tiles, first + PANEL * i), u, rotations, place + i)
        store(tiles, first + PANEL * i, row)
    return u


@inlined
def _rotate_tile_by_four(
    tiles: Vector,
    tile: int,
    rotations: Vector,
    places: tuple[int, int, int, int],
    gains: Vector,
    following: int,
) -> None:
    """Four rows at once keep their u in registers, and make the pass wait for arithmetic, not for memory."""
    k0, k1, k2, k3 = places
    u0, u1, u2, u3 = load16(gains, k0), load16(gains, k1), load16(gains, k2), load16(gains, k3)
    for i in range(PANEL):
        fetch_row(tiles, following, i)
        row, u0 = _rotate_row(load16(tiles, tile + PANEL * i), u0, rotations, 2 * k0 + i)
        row, u1 = _rotate_row(row, u1, rotations, 2 * k1 + i)
        row, u2 = _rotate_row(row, u2, rotations, 2 * k2 + i)
        row, u3 = _rotate_row(row, u3, rotations, 2 * k3 + i)
        store(tiles, tile + PANEL * i, row)
    store(gains, k0, u0)
    store(gains, k1, u1)
    store(gains, k2, u2)
    store(gains, k3, u3)


@inner
def plan_passes(factor: Factor, block: Block) -> None:
    """Find where each column meets the block's paths, and the running sum of the columns' work."""
    progress, held = block.progress[0], 0
    for active in range(progress["active_panels"]):
        held += block.active_panels[active]["nonzero_rows"] > 0
    # A sweep starts on the tiles that are still in the cache: where the last one ended, or a long projection.
    progress["turn"] = 0 if 2 * held > len(factor.parent) else 1 - progress["turn"]
    for i in range(len(factor.top_down)):
        q = at(factor.top_down, i)
        above, active = at(factor.parent, q), at(block.active_index, q)
        block.entrances[q] = q if active >= 0 else (at(block.entrances, above) if above >= 0 else -1)
        own = block.active_panels[active]["crossing_rows"] + 1 if active >= 0 else 0
        block.work[q + 1] = own + (at(block.work, above + 1) if above >= 0 else 0)
    for q in range(len(factor.parent)):
        block.work[q + 1] += at(block.work, q)


@inner
def sweep(factor: Factor, block: Block, first: int, last: int) -> None:
    """Rotate some columns, and leave the change of their weights: Σ u·error/α over the rows."""
    progress, tiles, gains = block.progress[0], factor.tiles, stack_floats(BLOCK * PANEL)
    rows, outputs = progress["rows"], block.errors.shape[1]
    start, step = (last - 1, -1) if progress["turn"] else (first, 1)
    for n in range(last - first):
        q = start + step * n
        for j in range(rows):
            store(gains, PANEL * j, zeros16())
        p, beside = at(block.entrances, q), q + step if n + 1 < last - first else q
        while p >= 0:
            above, tile = at(factor.parent, p), tile_at(factor, p, q)
            if above >= 0:
                following = tile_at(factor, above, q)
            else:
                following = (
                    tile_at(factor, at(block.entrances, beside), beside)
                    if at(block.entrances, beside) >= 0
                    else tile
                )
            active = block.active_panels[at(block.active_index, p)]
            rotating, count = active["rows"], active["rotating"]
            rotations = block.rotations[2 * TILE * at(block.active_index, p) :]
            for k in range(0, count - 3, 4):
                four = (
                    PANEL * at(rotating, k),
                    PANEL * at(rotating, k + 1),
                    PANEL * at(rotating, k + 2),
                    PANEL * at(rotating, k + 3),
                )
                _rotate_tile_by_four(tiles, tile, rotations, four, gains, following)
            for k in range(count - count % 4, count):
                place = PANEL * at(rotating, k)
                store(
                    gains,
                    place,
                    rotate_rows(tiles, tile, PANEL, rotations, 2 * place, load16(gains, place), following),
                )
            p = above
        for output in range(outputs):
            change = zeros16()
            for j in range(rows):
                change = add_product(change, at(block.errors, outputs * j + output), load16(gains, PANEL * j))
            store(block.changes, PANEL * (outputs * q + output), change)


@inner
def commit(factor: Factor, block: Block, table: Table) -> None:
    """Move all weights in one short write, and apply the block's forgetting to D."""
    progress, outputs = block.progress[0], block.errors.shape[1]
    begin_write(table.version)
    for q in range(len(factor.parent)):
        if outputs == 1:
            change = load16(block.changes, PANEL * q)
            store(table.weights, PANEL * q, add_product(load16(table.weights, PANEL * q), 1.0, change))
            continue
        for i in range(PANEL):
            weights = table.weights[PANEL * q + i]
            for output in range(outputs):
                weights[output] += at(block.changes, PANEL * (outputs * q + output) + i)
    end_write(table.version)
    growth = progress["growth"]
    if growth != 1:
        for slot in range(len(factor.diagonal)):
            factor.diagonal[slot] *= growth
