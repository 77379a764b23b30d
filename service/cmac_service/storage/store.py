"""One model, kept durable: learn through the store, and every call is also in the journal."""

import logging
import shutil
import time
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import suppress
from pathlib import Path
from typing import BinaryIO, TypedDict

import numpy as np
import orjson
from numpy.typing import ArrayLike, NDArray

from cmac_client.errors import BadName, CmacError, StorageError
from cmac_service.model import Model
from cmac_service.storage import modelfile
from cmac_service.storage.journal import Journal
from cmac_service.storage.layout import UNDO, Layout, SnapshotInfo
from cmac_service.storage.records import Kind

# A snapshot is due, whatever the timer says, once the journal would take this long to replay, or is this big.
MAX_REPLAY_S = 10.0
MAX_JOURNAL_BYTES = 64 * 2**20
RETRY_S = 2.0

log = logging.getLogger(__name__)

_State = tuple[modelfile.Arrays, modelfile.Meta]


class StoreStatus(TypedDict):
    failure: str | None  # Why what is learned now may not survive a restart.
    snapshot_age_s: float
    journal_bytes: int
    journal_lag_s: float
    recovery: list[str]  # What was wrong when the model was loaded.
    set_aside: list[str]  # The damaged files in its folder.


class Store:
    """Made by `Folder`. Methods marked "writer" belong to the one thread that changes the model."""

    def __init__(self, name: str, files: Layout, model: Model, snapshot_s: float) -> None:
        self.name, self.model = name, model
        self._files, self._snapshot_s = files, snapshot_s
        self._generation = files.last_generation()
        self._journal = Journal(files.journal(self._generation), self._generation)
        self._saver = ThreadPoolExecutor(1, "snapshot")  # Every write of a model file, in order.
        self._saving: Future[SnapshotInfo] | None = None
        self._began = time.monotonic()  # Of the current generation.
        self._replay_s = 0.0
        self._failure: str | None = None
        self._gap = False  # No snapshot on the disk leads to the current generation's journal.
        self._newest = files.snapshot(files.snapshots()[-1]).stat()
        self._notes: list[str] = []
        self._set_aside = files.damaged()

    def update(self, x: ArrayLike, y: ArrayLike) -> int:
        """Writer: `Model.learn_rows`."""
        model, start = self.model, time.perf_counter()
        rows, targets = model.check_samples(x, y)
        clamped = model.learn_rows(rows, targets)
        self._journal.append(Kind.UPDATE, _little_endian(rows), _little_endian(targets))
        self._replay_s += time.perf_counter() - start
        return clamped

    def absorb(self, lessons: NDArray[np.float64]) -> None:
        """Writer: `Model.learn`."""
        start = time.perf_counter()
        self.model.learn(lessons)
        self._journal.append(Kind.LESSONS, _little_endian(lessons))
        self._replay_s += time.perf_counter() - start

    def note_mode(self) -> None:
        """Record the loop's present mode. Does not wait for the disk."""
        self._journal.append(Kind.MODE, orjson.dumps(self.model.mode_state()))

    def flush(self) -> None:
        """Wait until the journal is on the disk. A failure shows in `status`."""
        self._journal.flush()

    def maintain(self) -> float | None:
        """Writer, after each job: begin a snapshot if one is due. Returns when to call again, if idle."""
        if self._saving and not self._saving.done():
            return RETRY_S
        age = time.monotonic() - self._began
        if self._failure or self._journal.failure:
            if age >= RETRY_S:
                self._retry()
        elif not self._journal.size:
            return None
        elif (
            age > self._snapshot_s or self._replay_s > MAX_REPLAY_S or self._journal.size > MAX_JOURNAL_BYTES
        ):
            self._snapshot()
        return min(RETRY_S, self._snapshot_s)

    def save(self, name: str | None = None) -> Future[SnapshotInfo]:
        """Writer: copy the model and return. The future is done when the checkpoint is on the disk."""
        return self._snapshot(self._files.checkpoint(name))

    def snapshot(self) -> Future[SnapshotInfo]:
        """Writer: like `save`, for an automatic snapshot."""
        return self._snapshot()

    def replace(self, model: Model) -> None:
        """Writer: go on from another model, for a rollback or a reset. Waits for the disk; all or nothing."""
        before, generation = self.model.state(), self._generation + 1
        self._saver.submit(self._write_snapshot, generation, model.state()).result()
        self.model = model
        self._begin_generation(seal=False)
        self._saver.submit(self._write_undo, before).result()
        self._snapshot()  # A twin, so that damage to one file cannot bring back what was replaced.

    def keep(self, name: str, model: Model) -> SnapshotInfo:
        """Store another model, such as an upload, as a checkpoint. Waits for the disk."""
        return self._saver.submit(
            self._write_checkpoint, self._files.checkpoint(name), model.state()
        ).result()

    def snapshots(self) -> list[SnapshotInfo]:
        return self._files.listing()

    def load(self, name: str) -> Model:
        """A new model, read from one of the snapshots."""
        return self._saver.submit(lambda: Model.load(self._files.find(name))).result()

    def open_file(self, name: str) -> BinaryIO:
        """A snapshot's bytes, which stay readable even if it is pruned meanwhile."""
        return self._saver.submit(lambda: self._files.find(name).open("rb")).result()

    def remove(self, name: str) -> None:
        path = self._files.find(name)
        if path.name.startswith("auto-"):
            raise BadName(
                f"{path.stem!r} is an automatic snapshot, which a restart needs; it expires by itself"
            )
        path.unlink(missing_ok=True)
        modelfile.sync_folder(self._files.path)

    def status(self) -> StoreStatus:
        """Touches no file."""
        return {
            "failure": self._journal.failure or self._failure,
            "snapshot_age_s": max(0.0, time.time() - self._newest.st_mtime),
            "journal_bytes": self._journal.size,
            "journal_lag_s": self._journal.lag_s,
            "recovery": self._notes,
            "set_aside": self._set_aside,
        }

    def close(self) -> None:
        """Writer: save what is unsaved and wait for it. If that fails, `status` and the log say so."""
        self._saver.submit(self._journal.flush).result()
        if self._journal.size or self._journal.failure or self._failure:
            self._snapshot()
        self._saver.shutdown()
        self._journal.close()
        if self._gap or self._journal.failure:
            log.error("model %r stopped with samples that could not be saved", self.name)

    def settle(self, damaged: dict[Path, str]) -> None:
        """After an unclean stop: save the recovered model, and only then set the damaged files aside."""
        try:
            self._write_snapshot(self._generation + 1, self.model.state())
        except StorageError as error:
            self._fail(error)
            self._gap = True
        self._begin_generation(seal=False)
        for path, why in damaged.items():
            self._notes.append(f"{path.name} was set aside: {why}")
            log.warning("model %r: %s", self.name, self._notes[-1])
            self._files.set_aside(path)
        self._set_aside = self._files.damaged()
        self._snapshot()

    def _begin_generation(self, *, seal: bool) -> None:
        self._generation += 1
        self._journal.rotate(self._files.journal(self._generation), self._generation, seal=seal)
        self._began, self._replay_s = time.monotonic(), 0.0

    def _snapshot(self, checkpoint: Path | None = None) -> Future[SnapshotInfo]:
        if self._saving:
            self._saving.exception()  # Wait, so that copies of the model never pile up in memory.
        if self._journal.failure:
            self._fail(self._journal.failure)
            self._gap = True
        # The journal turns first: a change of mode on another thread then lands in the copy or after it.
        self._begin_generation(seal=not self._gap)
        self._saving = self._saver.submit(self._save, self._generation, self.model.state(), checkpoint)
        return self._saving

    def _retry(self) -> None:
        if shutil.disk_usage(self._files.path).free > self._newest.st_size:
            self._snapshot()
        else:
            self._fail(self._journal.failure or self._failure)
            self._began = time.monotonic()

    def _save(self, generation: int, state: _State, checkpoint: Path | None) -> SnapshotInfo:
        self._journal.flush()
        try:
            self._write_snapshot(generation, state)
        except CmacError as error:
            self._fail(error)
            if self._gap:
                self._journal.discard(str(error))
            raise
        with suppress(OSError):
            self._files.prune_automatic()
        if checkpoint:
            return self._write_checkpoint(checkpoint, state)
        return self._files.describe(self._files.snapshot(generation), state[1])

    def _write_snapshot(self, generation: int, state: _State) -> None:
        path = self._files.snapshot(generation)
        modelfile.write(path, *state)
        if self._failure:
            log.info("model %r is being saved again", self.name)
        self._newest, self._failure, self._gap = path.stat(), None, False

    def _write_checkpoint(self, path: Path, state: _State) -> SnapshotInfo:
        modelfile.write(path, *state)
        self._files.prune_unnamed(newest=path)
        return self._files.describe(path, state[1])

    def _write_undo(self, state: _State) -> None:
        """If this fails the last one must go, or `undo` would bring back an older model than it promises."""
        path = self._files.checkpoint(UNDO)
        try:
            modelfile.write(path, *state)
        except CmacError as error:
            log.error("model %r was replaced, but that cannot be undone: %s", self.name, error)
            with suppress(OSError):
                path.unlink()
                modelfile.sync_folder(path.parent)

    def _fail(self, why: object) -> None:
        if not self._failure:
            log.error("model %r keeps running, but is not being saved: %s", self.name, why)
        self._failure = str(why)


def _little_endian(rows: NDArray[np.float64]) -> memoryview:
    return np.ascontiguousarray(rows, "<f8").data
