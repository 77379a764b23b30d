"""Calling in the pool's threads for a factor, when that is faster than working alone."""

import time
from concurrent.futures import Future

from cmac_service.kernels.jit import Ints
from cmac_service.kernels.pool import submit
from cmac_service.learners.inverse_qr.block import Block
from cmac_service.learners.inverse_qr.factor import Factor
from cmac_service.learners.inverse_qr.passes import assist, new_sync

_LEAST_PASS = 1000  # Tiles in a pass, below which threads lose more by meeting than they gain.
_LEAST_CALL = 12_000  # Tiles in a call, below which they lose more by waking, unless calls come back to back.
# About twice what a tile takes. Calls that start sooner after each other are back to back.
_SECONDS_PER_TILE = 5e-8


class Workers:
    """The pool's threads that help with one factor and block. They leave when those are replaced."""

    def __init__(self, factor: Factor, block: Block, threads: int, pass_tiles: float) -> None:
        parts = block.progress["parts"] = threads if pass_tiles >= _LEAST_PASS else 1
        self._factor, self._block, self._sync = factor, block, new_sync(parts)
        self._pass_tiles = pass_tiles
        self._helpers: dict[int, Future[None] | None] = dict.fromkeys(range(1, parts))
        self._last_call = 0.0
        self._streak = 0

    def sync(self, rows: int) -> Ints:
        """The shared counters for so many rows, with helpers on their way if that pays. 0 calls none."""
        if self._helpers and rows:
            now, tiles = time.perf_counter(), self._pass_tiles * (rows + 1)
            self._streak = self._streak + 1 if now - self._last_call < _SECONDS_PER_TILE * tiles else 0
            self._last_call = now
            if tiles >= _LEAST_CALL or self._streak >= 8:
                for part, helper in self._helpers.items():
                    if helper is None or helper.done():
                        self._helpers[part] = submit(assist, self._factor, self._block, self._sync, part)
        return self._sync
