"""The factor L, stored as the square tiles that can be other than zero.

Panels of weights form a tree. A panel's parent is the previous panel of its box, or else the last one of
the nearest box around it. Rows of L run from the leaves to the root, and tile (p, q) exists only where p is q
or an ancestor of q. The oldest panels, which most samples touch, so have the shortest columns.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from cmac_service.kernels.jit import Indices, IntMatrix, Ints, Vector, inlined, kernel
from cmac_service.kernels.simd import at, prefetch
from cmac_service.terms.layout import PANEL

TILE = PANEL * PANEL
STRIP = PANEL // 2  # Rows in half a tile: as many as keep their sums, or their rotations, in registers.


class Factor(NamedTuple):
    """P = Lᵀ D L, and the tree of panels that says which tiles of L exist."""

    tiles: Vector  # Row-major tiles, in the order in which they came to exist, and room for more.
    diagonal: Vector  # D for each slot; zero until a row first names the slot.
    topped_up: Vector  # For each slot, the total decay when its prior was last whole.
    parent: Ints  # -1 at a root.
    depth: Ints
    top_down: Ints  # All panels, each after its parent.
    column: Ints  # Tile (p, q) starts at `places[column[q] - depth[p]]`.
    places: Ints


@inlined
def tile_at(factor: Factor, p: int, q: int) -> int:
    """Where the tile of row panel p and column panel q starts."""
    return at(factor.places, at(factor.column, q) - at(factor.depth, p))  # type: ignore[no-any-return]


@inlined
def fetch_row(tiles: Vector, tile: int, i: int) -> None:
    """Ask for a row of a tile that will be needed next."""
    prefetch(tiles, tile + PANEL * i)
    prefetch(tiles, tile + PANEL * i + 8)


def aligned_zeros(size: int) -> Vector:
    """Zeros that start on a cache line. Pages that are never written take no memory."""
    spare = np.zeros(size + 8)
    return spare[-spare.ctypes.data % 64 // 8 :][:size]


def empty_factor() -> tuple[Factor, IntMatrix]:
    """A factor over no weights, and the owners of its tiles."""
    none = np.empty(0, np.int64)
    return Factor(np.empty(0), np.empty(0), np.empty(0), none, none, none, none, none), np.empty(
        (0, 2), np.int64
    )


def count_tiles(boxes: Indices) -> int:
    """The tiles of a factor whose panels lie in these boxes."""
    return int(_tree(boxes)[1].sum()) + len(boxes)


def _tree(boxes: Indices) -> tuple[Ints, Ints, Ints]:
    parent, depth = np.empty(len(boxes), np.int64), np.empty(len(boxes), np.int64)
    top_down = np.argsort(boxes, kind="stable")
    _grow_tree(boxes, top_down, np.full(boxes.max(initial=0) + 1, -1), parent, depth)
    return parent, depth, top_down


def extend(factor: Factor, owners: IntMatrix, boxes: Indices, most_tiles: int) -> tuple[Factor, IntMatrix]:
    """The factor for more panels, in which each new weight is independent of all others. No tile moves.

    `owners` holds the row panel and column panel of each tile.
    """
    parent, depth, top_down = _tree(boxes)
    column = np.cumsum(depth + 1) - 1
    count, tiles = int(depth.sum()) + len(depth), factor.tiles
    if count * TILE > len(tiles):
        tiles = aligned_zeros(
            TILE * (min(4 * count, most_tiles) if count <= most_tiles else count + count // 4)
        )
        np.copyto(tiles[: TILE * len(owners)], factor.tiles[: TILE * len(owners)])
    padding = np.zeros(PANEL * len(boxes) - len(factor.diagonal))
    diagonal, topped_up = (
        np.concatenate([factor.diagonal, padding]),
        np.concatenate([factor.topped_up, padding]),
    )
    grown = Factor(tiles, diagonal, topped_up, parent, depth, top_down, column, np.full(count, -1))
    more = np.concatenate([owners, np.empty((count - len(owners), 2), np.int64)])
    _place_tiles(grown, more, len(owners))
    return grown, more


def as_tiles(factor: Factor) -> NDArray[np.float64]:
    """A view of the tiles in use."""
    return factor.tiles[: TILE * len(factor.places)].reshape(-1, PANEL, PANEL)


@kernel
def _grow_tree(boxes: Indices, top_down: Ints, last_panel: Ints, parent: Ints, depth: Ints) -> None:
    for i in range(len(top_down)):
        panel = top_down[i]
        box = boxes[panel]
        while box > 0 and last_panel[box] < 0:
            box //= 2
        parent[panel] = last_panel[box]
        depth[panel] = depth[parent[panel]] + 1 if box else 0
        last_panel[boxes[panel]] = panel


@kernel
def _place_tiles(factor: Factor, owners: IntMatrix, count: int) -> None:
    """Enter the first `count` tiles in `places`, and make those that are missing, column by column."""
    for tile in range(count):
        factor.places[factor.column[owners[tile, 1]] - factor.depth[owners[tile, 0]]] = TILE * tile
    for q in range(len(factor.parent)):
        p = q
        while p >= 0:
            if tile_at(factor, p, q) < 0:
                factor.places[factor.column[q] - factor.depth[p]] = TILE * count
                owners[count, 0], owners[count, 1] = p, q
                for k in range(PANEL * (p == q)):
                    factor.tiles[TILE * count + (PANEL + 1) * k] = 1.0
                count += 1
            p = factor.parent[p]


@kernel
def detach(factor: Factor, owners: IntMatrix, masks: Ints) -> None:
    """Make slots independent of all others again. `masks` has a bit for each, in a word for each panel."""
    for tile in range(len(owners)):
        p, q = owners[tile, 0], owners[tile, 1]
        for element in range(TILE if masks[p] | masks[q] else 0):
            row, column = element // PANEL, element % PANEL
            if (masks[p] >> row | masks[q] >> column) & 1:
                factor.tiles[TILE * tile + element] = p == q and row == column
