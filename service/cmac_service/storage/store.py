"""One model, kept durable: learn through the store, and every call is also in the journal."""

import logging
import time
from concurrent.futures import Future, wait
from contextlib import ExitStack
from functools import partial
from pathlib import Path
from typing import BinaryIO, TypedDict

from numpy.typing import ArrayLike

from cmac_service.model import Model
from cmac_service.network.base import BaseNetwork
from cmac_service.storage import hangs
from cmac_service.storage.archive import BLANK, Archive, Policy, Replacement
from cmac_service.storage.catalog import Checkpoint, SnapshotInfo
from cmac_service.storage.disk import reporting, sync_folder
from cmac_service.storage.files import RESTORED, ModelFiles
from cmac_service.storage.journal import FLUSH_S, Journal
from cmac_service.storage.modes import ModeFile
from cmac_service.storage.names import check_checkpoint_name
from cmac_service.storage.records import Record
from cmac_service.storage.replay import Floats, loop_record, samples_record, update_record
from cmac_service.storage.snapshots import TURN_S, Occupied, Snapshots
from cmac_service.storage.worker import Worker
from cmac_service.storage.workspace import Workspace

RETRY_S = 2.0  # After the disk has refused a write.
REPLACE_S = 1.0  # A rollback waits so long for the disk, and then takes effect without it.

log = logging.getLogger(__name__)


class StoreStatus(TypedDict):
    """The entry `storage` of a model's status."""

    failure: str | None  # Why what is learned now, or the mode, may not survive a restart.
    snapshot_age_s: float
    journal_bytes: int
    journal_lag_s: float
    recovery: list[str]  # What was wrong when the model was loaded.
    set_aside: list[str]  # The damaged files in its folder.


class Store:
    """Made by `Folder`. Methods marked "writer" belong to the one thread that changes the model."""

    def __init__(
        self,
        name: str,
        files: ModelFiles,
        model: Model,
        policy: Policy,
        workspace: Workspace,
        origin: str | None = None,
    ) -> None:
        self.name, self.model = name, model
        self.archive = Archive(name, files, model.spec, policy, workspace)
        self.modes = ModeFile(name, files.path)
        self.notes: list[str] = []  # What was wrong when the model was loaded.
        self._journal = Journal(files, files.last_generation())
        self._snapshots = Snapshots(self.archive, self._journal)
        self._snapshots.origin = origin if model.samples else BLANK
        self._replacer = Worker("replace", name)
        self._first = 0  # A restart from before this generation would miss the last rollback.
        self._replaced: Future[None] | None = None
        self._retried = self._loop_kept = 0.0
        self._loop = loop_record(model)

    @property
    def is_saved(self) -> bool:
        """Whether a restart now would hold all that was learned, and the mode."""
        is_journaled = self._journal.holds_all_since(self._snapshots.start)
        return is_journaled and self._snapshots.start >= self._first and self.modes.is_stored

    def update(
        self, x: ArrayLike, y: ArrayLike, dt: float | None = None, payload: float | None = None
    ) -> int:
        """Writer: `BaseNetwork.update`. `dt` is in seconds and `payload` in kg."""
        start = time.perf_counter()
        rows, targets = self.model.network.check_samples(x, y)
        clamped = self.model.network.update(rows, targets, dt=dt, payload=payload)
        self._record(update_record(rows, targets, dt, payload), time.perf_counter() - start)
        return clamped

    def adopt(
        self,
        copy: BaseNetwork,
        x: ArrayLike,
        y: ArrayLike,
        dt: float | None = None,
        payload: float | None = None,
        *,
        seconds: float,
    ) -> None:
        """Writer: take over an update that a copy of the model has learned, in so many seconds."""
        record = update_record(*self.model.network.check_samples(x, y), dt, payload)
        self.model.network.adopt(copy)
        self._record(record, seconds)

    def absorb(self, samples: Floats) -> None:
        """Writer: `BaseNetwork.learn`."""
        start = time.perf_counter()
        self.model.network.learn(samples)
        self._record(samples_record(samples), time.perf_counter() - start)
        if time.monotonic() - self._loop_kept > FLUSH_S:
            self.keep_loop()

    def keep_loop(self) -> None:
        """Writer: journal what the loop has adapted beside the weights, if that has changed."""
        self._loop_kept, record = time.monotonic(), loop_record(self.model)
        if record != self._loop:
            self._loop = record
            self._journal.append(record)

    def store_mode(self, model: Model) -> Future[None]:
        """Begin to store the running model's mode. The future raises `StorageError` if that fails."""
        return self.modes.store(model)

    def flush(self) -> str | None:
        """Wait until the journal is on the disk. Returns why it is not, which `status` also shows."""
        self._journal.flush()
        return self._journal.failure

    def maintain(self) -> float | None:
        """Writer, after each job: begin a snapshot if one is due. Returns the seconds until the next call."""
        snapshots = self._snapshots
        try:
            if time.monotonic() - self._retried >= RETRY_S:
                self._retry()
            if snapshots.is_due() and not snapshots.failure:
                self.snapshot(wait=False)
        except Occupied:
            return TURN_S
        if snapshots.is_writing or self._journal.size or snapshots.failure or not self.is_saved:
            return min(RETRY_S, self.archive.policy.snapshot_s)
        return None

    def snapshot(self, *, wait: bool = True) -> Future[SnapshotInfo]:
        """Writer: copy the model and return. The future is done when the snapshot is on the disk.

        While another save holds the memory for copies, it waits, or without `wait` raises `Occupied`.
        """
        describe = self.archive.catalog.describe
        return self._snapshots.take(self.model, lambda path: describe(path.stem, path), wait=wait)

    def save(self, checkpoint: Checkpoint, *, wait: bool = True) -> Future[SnapshotInfo]:
        """Writer: like `snapshot`, and keep it as a checkpoint."""
        if checkpoint.name is not None:
            check_checkpoint_name(checkpoint.name)
        keep = partial(self.archive.copy_checkpoint, checkpoint)
        return self._snapshots.take(self.model, keep, wait=wait, checkpoint=checkpoint)

    def export(self, *, wait: bool = True) -> Future[BinaryIO]:
        """Writer: like `snapshot`, and open the file. The caller closes it."""
        return self._snapshots.take(self.model, lambda path: path.open("rb"), wait=wait)

    def replace(self, replacement: Replacement) -> Future[None] | None:
        """Writer: go on from another model, for a rollback or a reset. It is all or nothing.

        One rename makes it durable, so it is quick and needs no room on the disk. The snapshot and the
        journals before it still hold the model that is replaced, until that is written as `undo`.
        If the disk is late, the model is replaced all the same. It then returns a future for the storing.
        """
        if replacement.id != self._snapshots.origin:  # Or nothing changes, and `undo` stays what it is.
            generation = self._journal.generation + 2
            stored = self._replacer.submit(partial(self._put_in_place, replacement.file, generation))
            if not hangs.hang() and wait([stored], REPLACE_S).done:
                stored.result()
            self._snapshots.begin_generation(generation, seal=False)
            self._first, self._replaced = generation, stored
            self.archive.keep_undo(generation - 1, self.model, replacement.cleanup.pop_all(), stored)
        self.model, self._snapshots.origin = replacement.model, replacement.id
        # A twin, so that damage to one file cannot bring back what was replaced.
        self._snapshots.is_needed, self._loop = True, loop_record(self.model)
        return self._replaced if self._snapshots.start < self._first else None

    def adopt_settings(self, twin: Model) -> None:
        """Writer: go on with a copy of the model that has other settings, which are stored already."""
        self.model, self.archive.spec = twin, twin.spec
        self._snapshots.is_needed = True  # A second file that holds them.

    def status(self) -> StoreStatus:
        """Touches no file."""
        return {
            "failure": self.modes.failure or self._snapshots.failure or hangs.hang(),
            "snapshot_age_s": max(0.0, time.time() - self._snapshots.newest.time),
            "journal_bytes": self._journal.size,
            "journal_lag_s": self._journal.lag_s,
            "recovery": self.notes,
            "set_aside": self._snapshots.set_aside,
        }

    def settle(self, start: int, damaged: list[Path]) -> None:
        """Save a model that was recovered from generation `start`, and only then set damaged files aside."""
        self._snapshots.start, self._snapshots.damaged = start, damaged
        self._snapshots.take(self.model, lambda path: None, seal=False)
        self.snapshot().exception()  # A twin. A failure shows in `status`.

    def close(self) -> bool:
        """Writer: save what is unsaved, the quickest first, and wait for it. Returns `is_saved`."""
        self._journal.flush()
        self.modes.close()
        self._replacer.close()
        self._snapshots.finish()
        if self._snapshots.is_needed or self._journal.size or self._snapshots.failure:
            self.snapshot()
        self.archive.close()
        self._journal.close()
        if not self.is_saved:
            log.error("model %r stopped before all was saved: %s", self.name, self.status()["failure"])
        return self.is_saved

    def _put_in_place(self, file: Path, generation: int) -> None:
        self._journal.flush()
        with reporting(f"replace {self.name!r}"), hangs.disk_wait(), ExitStack() as on_failure:
            path = file.rename(self.archive.files.numbered(generation, RESTORED))
            on_failure.callback(path.unlink)
            sync_folder(path.parent)
            on_failure.pop_all()
        self._snapshots.start = max(self._snapshots.start, generation)

    def _record(self, record: Record, seconds: float) -> None:
        self._journal.append(record)
        self._snapshots.replay_s += seconds
        self._snapshots.origin = None

    def _retry(self) -> None:
        if why := self._snapshots.failure:
            self._snapshots.fail(why)
            if self._snapshots.has_room():
                self.snapshot(wait=False)
        if self.modes.failure:
            self.modes.retry()
        self._retried = time.monotonic()
