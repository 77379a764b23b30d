"""The account that holds a server within `--max-memory`. Nothing large is allocated before it is entered.

models     each at the size that it can grow to
storage    two copies of the largest model, so that a save or a rollback never waits for memory
requests   the rest: large bodies, large replies, and the copy that a long update works on
"""

import threading
from collections.abc import Iterator
from contextlib import contextmanager
from typing import NamedTuple, Self

from cmac_client.errors import LimitExceeded
from cmac_service.hosting.limits import MIB
from cmac_service.storage.workspace import LOAD_COPIES

REQUESTS_SHARE = 1 / 16  # Of the limit: models always leave requests this much, and room for one copy.


class Footprint(NamedTuple):
    """The most bytes that one model takes."""

    copied: int  # What a copy of it holds.
    records: int  # Its recent ticks, which are never copied.


class Memory:
    """The models' entries belong to the event loop. Any thread may end a lease."""

    def __init__(self, limit: int) -> None:
        self.limit = limit
        self.models: dict[str, Footprint] = {}
        self.is_crowded = False  # A request was refused only because of others. Whoever makes room clears it.
        self._leased = 0
        self._lock = threading.RLock()

    @property
    def reserved(self) -> int:
        """The bytes that all models may grow to."""
        return sum(map(sum, self.models.values()))

    def reserve(self, name: str, footprint: Footprint) -> None:
        """Enter a new model, or raise `LimitExceeded`."""
        largest = max(footprint.copied, self._largest())
        needed = sum(footprint) + LOAD_COPIES * largest + max(self._leased, self._least_room(largest))
        if needed > (free := max(0, self.limit - self.reserved)):
            raise LimitExceeded(
                f"{name!r} could grow to {sum(footprint) / MIB:,.1f} MiB, and needs {needed / MIB:,.1f} MiB "
                f"with the room for saves and requests, and {free / MIB:,.1f} MiB are left; "
                "lower its `capacity`, delete a model, or raise --max-memory"
            )
        self.models[name] = footprint

    @contextmanager
    def resizing(self, name: str, footprint: Footprint) -> Iterator[None]:
        """Give a model another entry, or raise `LimitExceeded`. If the block fails, it keeps its own."""
        before = self.models.pop(name)
        try:
            if sum(footprint) > sum(before):
                self.reserve(name, footprint)
            self.models[name] = footprint
            yield
        except BaseException:
            self.models[name] = before
            raise

    def take(self, size: int, held: int, what: str) -> None:
        """Enter more bytes for a request that has `held`, or raise. Waiting would let one block another."""
        largest = self._largest()
        room = max(self.limit - self.reserved - LOAD_COPIES * largest, self._least_room(largest))
        with self._lock:
            if self._leased + size > room:
                fault = f"{what} does not fit in the {room / MIB:,.1f} MiB that the models leave for requests"
                if held + size > room:
                    raise LimitExceeded(f"{fault}; send it in smaller parts, or raise --max-memory")
                self.is_crowded = True
                raise LimitExceeded(f"{fault}, beside other requests; try again, or raise --max-memory")
            self._leased += size

    def give_back(self, size: int) -> None:
        """Undo a `take` of so many bytes."""
        with self._lock:
            self._leased -= size

    def _largest(self) -> int:
        return max((footprint.copied for footprint in self.models.values()), default=0)

    def _least_room(self, largest: int) -> int:
        return largest + int(REQUESTS_SHARE * self.limit)


class Lease:
    """What one request has taken. It is given back at the end of a `with` block."""

    def __init__(self, memory: Memory) -> None:
        self._memory, self._size = memory, 0

    def take(self, size: int, what: str) -> None:
        """Take more bytes, or raise `LimitExceeded` with `what` in its message."""
        self._memory.take(size, self._size, what)
        self._size += size

    def end(self) -> None:
        """Give everything back. The lease can be used again."""
        if self._size:
            self._memory.give_back(self._size)
            self._size = 0

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.end()
