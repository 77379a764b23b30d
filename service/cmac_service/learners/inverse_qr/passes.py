"""The kernels that Python calls, and how a pool of threads shares their passes.

The caller runs the whole update. It offers each heavy pass as parts of equal work, and takes parts itself;
helpers take the others. So it never waits for a helper that has not started, and one thread runs the same code.
"""

from cmac_service.features.rows import Rows
from cmac_service.features.table import Table
from cmac_service.jit import Indices, Ints, Matrix, Vector, inlined, inner, kernel
from cmac_service.lanes import atomic_add, atomic_read, atomic_write, yield_core
from cmac_service.learners.inverse_qr.block import (
    BLOCK,
    PIN,
    SAMPLE,
    Block,
    add_row,
    add_unit_row,
    clear_block,
    fill_block,
)
from cmac_service.learners.inverse_qr.factor import Factor
from cmac_service.learners.inverse_qr.rotations import find_rotations, project, row_variance
from cmac_service.learners.inverse_qr.sweep import commit, plan_sweep, sweep

# The words of a board, which the threads of one call share.
PARTS, DISMISSED, _PASS, _UNCLAIMED, _FINISHED = range(5)
BOARD_SIZE = 5
_PROJECT, _SWEEP = range(2)
_CERTAIN = 1e-30  # The noise, over the weight's own variance, of a pin that fixes a weight for good.


@kernel
def run_rows(
    factor: Factor,
    block: Block,
    table: Table,
    rows: Rows,
    targets: Matrix,
    manners: Matrix,
    doomed: Indices,
    board: Ints,
) -> int:
    """Fix the `doomed` weights at their values, then learn the rows. Return the last pass's work in tiles."""
    progress, fixed = block.progress[0], 0
    progress["sample"], progress["entry"] = 0, -1
    while fixed < len(doomed) or progress["sample"] < len(targets):
        clear_block(block)
        while fixed < len(doomed) and progress["rows"] < BLOCK:
            add_unit_row(factor, block, doomed[fixed], PIN, _CERTAIN * factor.diagonal[doomed[fixed]])
            fixed += 1
        fill_block(factor, block, table, rows, targets, manners)
        _project_block(factor, block, board)
        find_rotations(factor, block)
        plan_sweep(factor, block)
        _share_out(factor, block, board, _SWEEP)
        commit(factor, block, table)
    atomic_write(board, DISMISSED, 1)
    return int(block.work[len(factor.parent)])


@kernel
def find_variances(factor: Factor, block: Block, rows: Rows, variances: Vector, board: Ints) -> None:
    for first in range(0, len(variances), BLOCK):
        clear_block(block)
        count = min(BLOCK, len(variances) - first)
        for row in range(first, first + count):
            add_row(factor, block, rows, rows.starts[row], rows.starts[row + 1], SAMPLE, 1.0)
        _project_block(factor, block, board)
        for j in range(count):
            variances[first + j] = row_variance(factor, block, j)
    atomic_write(board, DISMISSED, 1)


@kernel
def assist(factor: Factor, block: Block, board: Ints) -> None:
    """Take parts until the call that owns the board ends."""
    while not atomic_read(board, DISMISSED):
        _take_parts(factor, block, board)
        yield_core()


@inlined
def _project_block(factor: Factor, block: Block, board: Ints) -> None:
    # A seat reads a tile for each active panel below it, so its work grows with its distance from the leaf.
    deepest, seats = 0, block.progress[0]["seats"]
    for seat in range(seats):
        deepest = max(deepest, factor.depth[block.seats[seat]["panel"]])
    for seat in range(seats):
        block.work[seat + 1] = block.work[seat] + deepest + 1 - factor.depth[block.seats[seat]["panel"]]
    _share_out(factor, block, board, _PROJECT)


@inner
def _share_out(factor: Factor, block: Block, board: Ints, which: int) -> None:
    board[_PASS], board[_FINISHED] = which, 0
    atomic_write(board, _UNCLAIMED, board[PARTS])
    _take_parts(factor, block, board)
    while atomic_read(board, _FINISHED) < board[PARTS]:
        yield_core()


@inner
def _take_parts(factor: Factor, block: Block, board: Ints) -> None:
    while atomic_read(board, _UNCLAIMED) > 0:
        part = atomic_add(board, _UNCLAIMED, -1) - 1
        if part >= 0:
            items = block.progress[0]["seats"] if board[_PASS] == _PROJECT else len(factor.parent)
            first, last = (
                _boundary(block.work, items, part, board[PARTS]),
                _boundary(block.work, items, part + 1, board[PARTS]),
            )
            if board[_PASS] == _PROJECT:
                project(factor, block, first, last)
            else:
                sweep(factor, block, first, last)
            atomic_add(board, _FINISHED, 1)


@inlined
def _boundary(work: Ints, items: int, part: int, parts: int) -> int:
    """The first item of a part, when each part has the same share of `work`, a running sum."""
    if part == parts:
        return items
    item = 0
    while work[item] * parts < work[items] * part:
        item += 1
    return item
