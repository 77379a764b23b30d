"""One model, kept durable: learn through the store, and every call is also in the journal."""

import logging
import shutil
import time
from collections.abc import Callable
from concurrent.futures import Future
from contextlib import ExitStack, suppress
from functools import partial
from pathlib import Path
from typing import BinaryIO, TypedDict, TypeVar

from numpy.typing import ArrayLike

from cmac_client.errors import CmacError
from cmac_service.model import Model
from cmac_service.storage.archive import BLANK, Archive, Policy, Replacement, State
from cmac_service.storage.catalog import Checkpoint, SnapshotInfo
from cmac_service.storage.disk import reporting, sync_folder
from cmac_service.storage.journal import Journal
from cmac_service.storage.layout import RESTORED, SNAPSHOT, Layout
from cmac_service.storage.modes import ModeFile
from cmac_service.storage.names import check_checkpoint_name
from cmac_service.storage.records import Record
from cmac_service.storage.replay import Floats, samples_record, update_record
from cmac_service.storage.workspace import LOAD_COPIES, Workspace

# A snapshot is due, whatever the timer says, once the journal would take this long to replay, or is this big.
MAX_REPLAY_S = 10.0
MAX_JOURNAL_BYTES = 64 * 2**20
RETRY_S = 2.0  # After the disk has refused a write.
TURN_S = 0.02  # Between looks at whether another save has ended.

T = TypeVar("T")

log = logging.getLogger(__name__)


class StoreStatus(TypedDict):
    """The entry `storage` of a model's status."""

    failure: str | None  # Why what is learned now, or the mode, may not survive a restart.
    snapshot_age_s: float
    journal_bytes: int
    journal_lag_s: float
    recovery: list[str]  # What was wrong when the model was loaded.
    set_aside: list[str]  # The damaged files in its folder.


class Occupied(Exception):
    """Another save is under way, and the caller chose not to wait. It may ask again after `TURN_S`."""


class Store:
    """Made by `Folder`. Methods marked "writer" belong to the one thread that changes the model."""

    def __init__(self, name: str, files: Layout, model: Model, policy: Policy, workspace: Workspace) -> None:
        self.name, self.model = name, model
        self.archive = Archive(name, files, model.spec, policy, workspace)
        self.modes = ModeFile(name, files.path)
        self.notes: list[str] = []  # What was wrong when the model was loaded.
        self._files, self._snapshot_s, self._workspace = files, policy.snapshot_s, workspace
        self._journal = Journal(files, files.last_generation())
        self._start, newest = files.find(SNAPSHOT, RESTORED).popitem()  # Where a restart would begin.
        self._newest = self.archive.catalog.facts(newest)
        self._saving: Future[object] | None = None
        self._began = time.monotonic()  # Of the current generation.
        self._replay_s = self._retried = 0.0
        self._needs_snapshot = False  # Even if the journal is empty.
        self._origin = None if model.samples else BLANK  # The `id` that it came from, until it learns.
        self._failure: str | None = None
        self._damaged: list[Path] = []  # To set aside once a snapshot holds what could be read of them.
        self._set_aside = files.damaged()

    @property
    def is_saved(self) -> bool:
        """Whether a restart now would hold all that was learned, and the mode."""
        return self._journal.holds_all_since(self._start) and self.modes.is_stored

    def update(
        self, x: ArrayLike, y: ArrayLike, dt: float | None = None, payload: float | None = None
    ) -> int:
        """Writer: `Model.learn_rows`. `dt` is in seconds and `payload` in kg."""
        start = time.perf_counter()
        rows, targets = self.model.check_samples(x, y)
        clamped = self.model.learn_rows(rows, targets, dt=dt, payload=payload)
        self._record(update_record(rows, targets, dt, payload), time.perf_counter() - start)
        return clamped

    def adopt(
        self,
        copy: Model,
        x: ArrayLike,
        y: ArrayLike,
        dt: float | None = None,
        payload: float | None = None,
        *,
        seconds: float,
    ) -> None:
        """Writer: take over an update that a copy of the model has learned, in so many seconds."""
        record = update_record(*self.model.check_samples(x, y), dt, payload)
        self.model.adopt(copy)
        self._record(record, seconds)

    def absorb(self, samples: Floats) -> None:
        """Writer: `Model.learn`."""
        start = time.perf_counter()
        self.model.learn(samples)
        self._record(samples_record(samples), time.perf_counter() - start)

    def store_mode(self, model: Model) -> Future[None]:
        """Begin to store the running model's mode. The future raises `StorageError` if that fails."""
        return self.modes.store(model)

    def flush(self) -> None:
        """Wait until the journal is on the disk. A failure shows in `status`."""
        self._journal.flush()

    def maintain(self) -> float | None:
        """Writer, after each job: begin a snapshot if one is due. Returns the seconds until the next call."""
        try:
            if time.monotonic() - self._retried >= RETRY_S:
                self._retry()
            if self._is_snapshot_due() and not (self._failure or self._journal.failure):
                self.snapshot(wait=False)
        except Occupied:
            return TURN_S
        is_saving = self._saving and not self._saving.done()
        if is_saving or self._journal.size or self._failure or not self.is_saved:
            return min(RETRY_S, self._snapshot_s)
        return None

    def snapshot(self, *, wait: bool = True) -> Future[SnapshotInfo]:
        """Writer: copy the model and return. The future is done when the snapshot is on the disk.

        While another save holds the memory for copies, it waits, or without `wait` raises `Occupied`.
        """
        return self._snapshot(lambda path: self.archive.catalog.describe(path.stem, path), wait)

    def save(self, checkpoint: Checkpoint, *, wait: bool = True) -> Future[SnapshotInfo]:
        """Writer: like `snapshot`, and keep it as a checkpoint."""
        if checkpoint.name is not None:
            check_checkpoint_name(checkpoint.name)
        return self._snapshot(partial(self.archive.copy_checkpoint, checkpoint), wait, checkpoint)

    def export(self, *, wait: bool = True) -> Future[BinaryIO]:
        """Writer: like `snapshot`, and open the file. The caller closes it."""
        return self._snapshot(lambda path: path.open("rb"), wait)

    def replace(self, replacement: Replacement) -> None:
        """Writer: go on from another model, for a rollback or a reset. It is all or nothing.

        One rename makes it durable, so it is quick and needs no room on the disk. The snapshot and the
        journals before it still hold the model that is replaced, until that is written as `undo`.
        """
        if replacement.id != self._origin:  # Or nothing changes, and `undo` stays what it is.
            generation = self._journal.generation + 2
            self._journal.flush()
            with reporting(f"replace {self.name!r}"), ExitStack() as on_failure:
                path = replacement.file.rename(self._files.numbered(generation, RESTORED))
                on_failure.callback(path.unlink)
                sync_folder(path.parent)
                on_failure.pop_all()
            self._begin_generation(generation, seal=False)
            self._start = generation
            self.archive.keep_undo(generation - 1, self.model, replacement.cleanup.pop_all())
        self.model, self._origin = replacement.model, replacement.id
        self._needs_snapshot = True  # A twin, so that damage to one file cannot bring back what was replaced.

    def status(self) -> StoreStatus:
        """Touches no file."""
        return {
            "failure": self.modes.failure or self._journal.failure or self._failure,
            "snapshot_age_s": max(0.0, time.time() - self._newest.time),
            "journal_bytes": self._journal.size,
            "journal_lag_s": self._journal.lag_s,
            "recovery": self.notes,
            "set_aside": self._set_aside,
        }

    def settle(self, start: int, damaged: list[Path]) -> None:
        """Save a model that was recovered from generation `start`, and only then set damaged files aside."""
        self._start, self._damaged = start, damaged
        self._snapshot(lambda path: None, wait=True, seal=False).exception()
        self.snapshot().exception()  # A twin. A failure shows in `status`.

    def close(self) -> bool:
        """Writer: save what is unsaved, the quickest first, and wait for it. Returns `is_saved`."""
        self._journal.flush()
        self.modes.close()
        if self._saving:
            self._saving.exception()
        if self._needs_snapshot or self._journal.size or self._journal.failure or self._failure:
            self.snapshot()
        self.archive.close()
        self._journal.close()
        if not self.is_saved:
            log.error("model %r stopped before all was saved: %s", self.name, self.status()["failure"])
        return self.is_saved

    def _record(self, record: Record, seconds: float) -> None:
        self._journal.append(record)
        self._replay_s += seconds
        self._origin = None

    def _is_snapshot_due(self) -> bool:
        size, age_s = self._journal.size, time.monotonic() - self._began
        is_long = age_s > self._snapshot_s or self._replay_s > MAX_REPLAY_S or size > MAX_JOURNAL_BYTES
        return self._needs_snapshot or (size > 0 and is_long)

    def _begin_generation(self, generation: int, *, seal: bool) -> None:
        self._journal.rotate(generation, seal=seal)
        self._began, self._replay_s, self._needs_snapshot = time.monotonic(), 0.0, False

    def _snapshot(
        self, then: Callable[[Path], T], wait: bool, checkpoint: Checkpoint | None = None, seal: bool = True
    ) -> Future[T]:
        with self._take_turn(wait) as reservation:
            state, generation = self.model.state(), self._journal.generation + 1
            self._begin_generation(generation, seal=seal)
            job = partial(self._save, generation, state, checkpoint, reservation.pop_all())
            self._saving = saving = self.archive.submit(lambda: then(job()))
        return saving

    def _take_turn(self, wait: bool) -> ExitStack:
        if self._saving and not self._saving.done():
            if not wait:
                raise Occupied
            self._saving.exception()
        size = LOAD_COPIES * self.model.status()["bytes"]  # An undo that is owed has to be loaded.
        if reservation := self._workspace.reserve(size) if wait else self._workspace.try_reserve(size):
            return reservation
        raise Occupied

    def _retry(self) -> None:
        if why := self._journal.failure or self._failure:
            self._fail(why)
            if shutil.disk_usage(self._files.path).free > self._newest.bytes:
                self.snapshot(wait=False)
        if self.modes.failure:
            self.modes.retry()
        self._retried = time.monotonic()

    def _save(self, generation: int, state: State, checkpoint: Checkpoint | None, room: ExitStack) -> Path:
        path = self._files.numbered(generation, SNAPSHOT)
        self._journal.flush()
        try:
            with room, reporting(f"save {self.name!r}"):
                self.archive.write(path, state, checkpoint)
                self._start, self._newest = max(self._start, generation), self.archive.catalog.facts(path)
                self.archive.settle_undos()
        except CmacError as error:
            self._fail(str(error))
            if not self._journal.leads_on_from(self._start):
                self._journal.discard(generation, str(error))
            raise
        if self._failure:
            log.info("model %r is being saved again", self.name)
        self._failure = None
        with suppress(OSError):  # Tidying can wait for the next snapshot.
            while self._damaged:
                self._files.set_aside(self._damaged.pop())
                self._set_aside = self._files.damaged()
            self.archive.prune()
        return path

    def _fail(self, why: str) -> None:
        if not self._failure:
            log.error("model %r keeps running, but is not being saved: %s", self.name, why)
        self._failure = why
