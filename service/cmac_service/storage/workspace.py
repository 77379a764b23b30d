"""The memory that all of a server's models share for the copies that saving and loading make."""

import threading
from contextlib import ExitStack

SHARED_BYTES = 16 * 2**20  # For small copies, so that a small model never waits for a large one.
LOAD_COPIES = 2  # Loading holds a file's arrays and the model made from them. Saving holds one copy.


class Workspace:
    """Admits one large job at a time, and small ones beside it. Any thread may call it."""

    def __init__(self) -> None:
        self._changed = threading.Condition()
        self._held: list[int] = []
        self._waiting = 0

    def reserve(self, size: int) -> ExitStack:
        """Wait for room for `size` bytes. Closing the result, on any thread, gives it back."""
        with self._changed:
            self._waiting += 1
            self._changed.wait_for(lambda: self._fits(size))
            self._waiting -= 1
            return self._hold(size)

    def try_reserve(self, size: int) -> ExitStack | None:
        """Like `reserve`, but None in place of waiting. Those who wait, such as a rollback, go first."""
        with self._changed:
            return self._hold(size) if not self._waiting and self._fits(size) else None

    def _fits(self, size: int) -> bool:
        sizes = [size, *self._held]
        return sum(sizes) - max(sizes) <= SHARED_BYTES

    def _hold(self, size: int) -> ExitStack:
        self._held.append(size)
        reservation = ExitStack()
        reservation.callback(self._release, size)
        return reservation

    def _release(self, size: int) -> None:
        with self._changed:
            self._held.remove(size)
            self._changed.notify_all()
