"""Append records in memory, and carry them to the disk on a thread of their own."""

import os
import threading
import time
from contextlib import suppress
from pathlib import Path

from cmac_service.storage.modelfile import sync_folder
from cmac_service.storage.records import Encoder, Kind

FLUSH_S = 0.2  # How long a record waits for company. The rest of the promised second is the disk's.
MAX_PENDING_BYTES = 128 * 2**20


class _Segment:
    """One generation's file. After a failed write it takes nothing more: replay could not cross the gap."""

    def __init__(self, path: Path, generation: int) -> None:
        self.path = path
        self.encoder = Encoder(generation)
        self.size = 0
        self.failure: str | None = None
        self._exists = False

    def write(self, data: bytearray) -> None:
        try:
            with self.path.open("ab" if self._exists else "wb") as file:
                file.write(data)
                file.flush()
                os.fsync(file.fileno())
            if not self._exists:
                sync_folder(self.path.parent)
                self._exists = True
        except OSError as error:
            self.failure = f"cannot write {self.path.name}: {error.strerror}"


class Journal:
    """Any thread may call any method. Only `flush`, `discard` and `close` wait for the disk."""

    def __init__(self, path: Path, generation: int) -> None:
        self._segments = [_Segment(path, generation)]  # The last takes appends; the others await a flush.
        self._memory = threading.Lock()
        self._disk = threading.Lock()
        self._pending = threading.Event()
        self._closed = threading.Event()
        self._waiting_since: float | None = None
        self._writing_since: float | None = None
        self._thread = threading.Thread(target=self._run, name="journal", daemon=True)
        self._thread.start()

    @property
    def size(self) -> int:
        """The size of the records of the current generation."""
        return self._segments[-1].size

    @property
    def failure(self) -> str | None:
        """Why records are being dropped, if they are. Only a new generation ends that."""
        return self._segments[-1].failure

    @property
    def lag_s(self) -> float:
        """The age of the oldest record that is not yet on the disk."""
        with self._memory:
            since = self._writing_since or self._waiting_since
        return time.monotonic() - since if since else 0.0

    def append(self, kind: Kind, *parts: bytes | memoryview) -> None:
        with self._memory:
            self._add(kind, *parts)

    def rotate(self, path: Path, generation: int, *, seal: bool) -> None:
        """Begin a generation. `seal` says that it goes on from exactly where this one ends."""
        with self._memory:
            if seal:
                self._add(Kind.SEAL)
            self._segments = [*self._segments, _Segment(path, generation)]

    def discard(self, why: str) -> None:
        """Drop the current generation, which has neither a snapshot nor a journal to follow."""
        with self._disk, suppress(OSError):
            self._segments[-1].failure = why
            self._segments[-1].path.unlink()

    def flush(self) -> None:
        """Return once everything appended so far is on the disk, or has failed to get there."""
        with self._disk:
            with self._memory:
                work = [(segment, segment.encoder.take()) for segment in self._segments if segment.size]
                self._segments = self._segments[-1:]
                self._writing_since, self._waiting_since = self._waiting_since, None
            for segment, data in work:
                if data and not segment.failure:
                    segment.write(data)
            self._writing_since = None

    def close(self) -> None:
        self._closed.set()
        self._pending.set()
        self._thread.join()
        self.flush()

    def _add(self, kind: Kind, *parts: bytes | memoryview) -> None:
        segment = self._segments[-1]
        if len(segment.encoder.pending) > MAX_PENDING_BYTES:
            segment.failure = "the disk does not keep up with the samples"
        if segment.failure:
            return
        segment.size += segment.encoder.add(kind, *parts)
        if self._waiting_since is None:
            self._waiting_since = time.monotonic()
            self._pending.set()

    def _run(self) -> None:
        while self._pending.wait() and not self._closed.wait(max(0.0, FLUSH_S - self.lag_s)):
            self._pending.clear()
            self.flush()
            if self._closed.is_set():
                return
