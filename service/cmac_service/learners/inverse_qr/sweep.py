"""The second pass of an update: going down each column of L once, it applies all of a block's rotations.

For a row with rotations (b, c), and u starting at zero, each row l of the column becomes l + b·u while u
becomes u + c·l. That is two multiply-adds an element, and u ends as P x. Columns are independent.
"""

from typing import Any

from cmac_service.kernels.jit import Ints, Vector, inlined, inner
from cmac_service.kernels.seqlock import begin_write, end_write
from cmac_service.kernels.simd import add_product, at, load16, put, stack_floats, stack_ints, store, zeros16
from cmac_service.learners.inverse_qr.block import Block
from cmac_service.learners.inverse_qr.factor import TILE, Factor, fetch_row, tile_at
from cmac_service.terms.layout import PANEL
from cmac_service.terms.table import Table

_BAND = 16  # Columns.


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
    tiles: Vector, tile: int, rotations: Vector, rows: Ints, gains: Vector, following: int
) -> None:
    """Four rows at once keep their u in registers, and make the pass wait for arithmetic, not for memory."""
    k0, k1, k2, k3 = PANEL * at(rows, 0), PANEL * at(rows, 1), PANEL * at(rows, 2), PANEL * at(rows, 3)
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
    """Rotate some columns, and leave the change of their weights: Σ u·error/α over the rows.

    A band of columns climbs the tree together, so that the tiles of one panel of rows share its rotations.
    """
    ranks, met, gains = stack_ints(_BAND), stack_ints(_BAND), stack_floats(_BAND * TILE)
    rows, outputs, backwards = block.progress[0]["rows"], block.errors.shape[1], block.progress[0]["turn"]
    for done in range(0, last - first, _BAND):
        width = min(_BAND, last - first - done)
        start = last - done - width if backwards else first + done
        for k in range(_BAND):
            put(ranks, k, _rank(factor, at(block.entrances, start + k)) if k < width else -1)
        for k in range(width * rows):
            store(gains, PANEL * k, zeros16())
        while True:
            deepest, count = -1, 0
            for k in range(_BAND):
                deepest = max(deepest, at(ranks, k))
            if deepest < 0:
                break
            p = deepest & 0xFFFFFFFF
            for k in range(width):
                put(met, count, k)
                count += at(ranks, k) == deepest
            for n in range(count):
                put(ranks, at(met, n), _rank(factor, at(factor.parent, p)))
            _rotate_panel(factor, block, p, start, met[:count], gains)
        for k in range(width):
            for output in range(outputs):
                change = zeros16()
                for j in range(rows):
                    gain = load16(gains, PANEL * (rows * k + j))
                    change = add_product(change, at(block.errors, outputs * j + output), gain)
                store(block.changes, PANEL * (outputs * (start + k) + output), change)


@inlined
def _rank(factor: Factor, p: int) -> int:
    """A panel's number, with its depth in the upper half, so that the deepest is the greatest. -1 stays."""
    return int(at(factor.depth, max(p, 0)) << 32 | p)


@inner
def _rotate_panel(factor: Factor, block: Block, p: int, start: int, met: Ints, gains: Vector) -> None:
    """Rotate a panel's tiles in the columns `start + met`. `gains` has a u for each column and row."""
    held, tiles = stack_floats(2 * PANEL), stack_ints(_BAND + 1)
    for n in range(len(met)):
        put(tiles, n, tile_at(factor, p, start + at(met, n)))
    put(
        tiles,
        len(met),
        tile_at(factor, p if at(factor.parent, p) < 0 else at(factor.parent, p), start + at(met, 0)),
    )
    active, stride = block.active_panels[at(block.active_index, p)], PANEL * block.progress[0]["rows"]
    rotating, count = active["rows"], active["rotating"]
    rotations = block.rotations[2 * TILE * at(block.active_index, p) :]
    for n in range(len(met)):
        own = gains[stride * at(met, n) :]
        for k in range(0, count - 3, 4):
            _rotate_tile_by_four(factor.tiles, at(tiles, n), rotations, rotating[k:], own, at(tiles, n + 1))
    for k in range(count - count % 4, count):
        for i in range(2 * PANEL):  # No store can change this copy, so it stays in registers.
            put(held, i, at(rotations, 2 * PANEL * at(rotating, k) + i))
        for n in range(len(met)):
            place = stride * at(met, n) + PANEL * at(rotating, k)
            u = rotate_rows(
                factor.tiles, at(tiles, n), PANEL, held, 0, load16(gains, place), at(tiles, n + 1)
            )
            store(gains, place, u)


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
