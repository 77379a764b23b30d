"""The first pass of an update: a = L x for each row of a block.

It reads only the columns under which x is not zero, the paper's sparse product. Each thread takes the same
columns as in the sweep, so that tiles stay in its cache, and leaves partial sums.
"""

from typing import Any

from cmac_service.kernels.jit import Vector, inlined, inner
from cmac_service.kernels.simd import (
    add_product,
    at,
    load8,
    load16,
    pair_sums,
    put,
    stack_floats,
    store,
    zeros8,
    zeros16,
)
from cmac_service.learners.inverse_qr.block import BLOCK, Block
from cmac_service.learners.inverse_qr.factor import STRIP, TILE, Factor, fetch_row, tile_at
from cmac_service.terms.layout import PANEL


@inner
def project(factor: Factor, block: Block, first: int, last: int, part: int) -> None:
    """Leave one part's sums, over the columns of panels from `first` to `last`."""
    lanes, progress, sums = stack_floats(8 * STRIP), block.progress[0], block.partial_sums[part]
    for active in range(progress["active_panels"]):
        for j in range(progress["rows"]):
            store(sums, TILE * active + PANEL * j, zeros16())
    for q in range(last - 1, first - 1, -1):
        own = at(block.active_index, q)
        nonzero_rows = block.active_panels[own]["nonzero_rows"] if own >= 0 else 0
        p = q if nonzero_rows else -1
        while p >= 0:
            tile, above, place = tile_at(factor, p, q), at(factor.parent, p), TILE * at(block.active_index, p)
            for i in range(PANEL):
                fetch_row(factor.tiles, tile_at(factor, above, q) if above >= 0 else tile, i)
            for j in range(progress["rows"]):
                if nonzero_rows >> j & 1:
                    for half in range(2):
                        strip, into = tile + PANEL * STRIP * half, place + PANEL * j + STRIP * half
                        start_strip(lanes)
                        add_strip(lanes, factor.tiles, strip, block.values, TILE * own + PANEL * j)
                        store(sums, into, add_product(load8(sums, into), 1.0, end_strip(lanes)))
            p = above


@inlined
def start_strip(lanes: Vector) -> None:
    """`lanes` has eight partial sums for each row of a strip."""
    for i in range(STRIP):
        store(lanes, 8 * i, zeros8())


@inlined
def add_strip(lanes: Vector, tiles: Vector, strip: int, x: Vector, place: int) -> None:
    """Add the product of a strip with the panel of `x` that starts at `place`."""
    left, right = load8(x, place), load8(x, place + 8)
    for i in range(STRIP):
        sums = add_product(load8(lanes, 8 * i), left, load8(tiles, strip + PANEL * i))
        store(lanes, 8 * i, add_product(sums, right, load8(tiles, strip + PANEL * i + 8)))


@inlined
def end_strip(lanes: Vector) -> Any:
    """The sum of each row."""
    return pair_sums(
        pair_sums(pair_sums(load8(lanes, 0), load8(lanes, 8)), pair_sums(load8(lanes, 16), load8(lanes, 24))),
        pair_sums(
            pair_sums(load8(lanes, 32), load8(lanes, 40)), pair_sums(load8(lanes, 48), load8(lanes, 56))
        ),
    )


@inner
def gather_projections(block: Block) -> None:
    """Add up the parts, and turn each panel's tile so that a weight's values for all rows adjoin."""
    progress, column = block.progress[0], stack_floats(PANEL)
    for active in range(progress["active_panels"]):
        for j in range(progress["rows"]):
            total = zeros16()
            for part in range(progress["parts"]):
                total = add_product(total, 1.0, load16(block.partial_sums[part], TILE * active + PANEL * j))
            store(column, 0, total)
            for i in range(PANEL):
                put(block.projections, TILE * active + BLOCK * i + j, column[i])
