"""The first pass of an update: a = L x for each row of a block.

It reads only the columns under which x is not zero, the paper's sparse product. Each thread takes the same
columns as in the sweep, so that tiles stay in its cache, and leaves partial sums.
"""

from typing import Any

from cmac_service.kernels.jit import Vector, inlined, inner
from cmac_service.kernels.simd import (
    LANES,
    add_dot,
    add_product,
    at,
    load8,
    load16,
    load_register,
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
    """`lanes` has a register of partial sums for each row of a strip."""
    for first in range(0, LANES * STRIP, 8):
        store(lanes, first, zeros8())


@inlined
def add_strip(lanes: Vector, tiles: Vector, strip: int, x: Vector, place: int) -> None:
    """Add the product of a strip with the panel of `x` that starts at `place`."""
    panel = load16(x, place)
    for i in range(STRIP):
        sums = add_dot(load_register(lanes, LANES * i), panel, load16(tiles, strip + PANEL * i))
        store(lanes, LANES * i, sums)


@inlined
def end_strip(lanes: Vector) -> Any:
    """The sum of each row."""
    return _by_fours(lanes, 0) if LANES == 4 else pair_sums(_by_fours(lanes, 0), _by_fours(lanes, 32))


@inlined
def _by_fours(lanes: Vector, first: int) -> Any:
    upper = pair_sums(load8(lanes, first), load8(lanes, first + 8))
    return pair_sums(upper, pair_sums(load8(lanes, first + 16), load8(lanes, first + 24)))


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
