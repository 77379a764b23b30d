"""The data folder, which one server owns at a time.

lock       held while a server runs; the system releases it when the process ends, however it ends
models/    a folder for each model (see `files.py`)
deleted/   the same, for deleted models (see `trash.py`)
incoming/  uploads and half-made models; emptied at start
"""

import logging
import shutil
import tempfile
import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from filelock import FileLock, Timeout

from cmac_client.errors import Conflict, StorageError, UnknownModel
from cmac_service.model import Model
from cmac_service.storage import modelfile
from cmac_service.storage.archive import Policy
from cmac_service.storage.catalog import Catalog
from cmac_service.storage.disk import reporting, sync_folder
from cmac_service.storage.files import REPLACED, RESTORED, SNAPSHOT, ModelFiles
from cmac_service.storage.hangs import disk_wait
from cmac_service.storage.modes import ModeFile
from cmac_service.storage.names import UNDO, from_disk, to_disk
from cmac_service.storage.recovery import Recovery
from cmac_service.storage.store import Store
from cmac_service.storage.thinning import HISTORY_BYTES
from cmac_service.storage.trash import Trash
from cmac_service.storage.workspace import LOAD_COPIES, Workspace

log = logging.getLogger(__name__)


class Folder:
    """Every method waits for the disk, so none belongs on an event loop. Any thread may call them."""

    def __init__(
        self,
        path: Path,
        *,
        snapshot_s: float = 60.0,
        keep_deleted_s: float = 7 * 86400.0,
        history_bytes: int = HISTORY_BYTES,
    ) -> None:
        self.path, self.workspace = path, Workspace()
        self._policy = Policy(snapshot_s, history_bytes)
        self._models, self._incoming = path / "models", path / "incoming"
        self._trash = Trash(path / "deleted", keep_deleted_s)
        self._moving = threading.Lock()
        self._lock = FileLock(path / "lock", blocking=False, thread_local=False)
        with reporting(f"use {path} as the data folder"):
            path.mkdir(mode=0o700, parents=True, exist_ok=True)
            try:
                self._lock.acquire()
            except Timeout:
                raise Conflict(f"another server is using {path}; stop it, or choose another --data") from None
            for part in ("models", "deleted", "incoming"):
                (path / part).mkdir(exist_ok=True)
            for leftover in self._incoming.iterdir():
                shutil.rmtree(leftover, ignore_errors=True)
            sync_folder(path)
            self.expire()

    def names(self) -> list[str]:
        """Every stored model, whether or not it can be loaded."""
        return sorted(
            name for path in self._models.iterdir() if (name := from_disk(path.name)) and path.is_dir()
        )

    def create(self, name: str, model: Model) -> Store:
        """Store a new model, in its present mode. It is on the disk, whole, when this returns."""
        home = self._home(name)
        with self.scratch() as scratch:
            draft = ModelFiles(scratch / "model")
            draft.path.mkdir()
            with self.workspace.reserve(model.status()["bytes"]):
                arrays, meta = model.engine.state()
                modelfile.write(draft.numbered(1, SNAPSHOT), arrays, meta | Catalog(draft).stamp())
                del arrays
            ModeFile(name, draft.path).create(model)
            with self._moving, disk_wait():
                self._check_free(name)
                draft.path.rename(home)
                sync_folder(self._models)
        store = Store(name, ModelFiles(home), model, self._policy, self.workspace)
        store.snapshot().exception()  # A twin: a model never depends on one file. Failure shows in `status`.
        return store

    def open(self, name: str) -> Store:
        """Load a stored model and replay its journal. If that raises `BadFile`, its files are untouched."""
        files = ModelFiles(self._existing(name))
        with reporting(f"load {name!r}"):
            sizes = [path.stat().st_size for path in files.find(SNAPSHOT, RESTORED).values()]
            with self.workspace.reserve(LOAD_COPIES * max(sizes, default=0)):
                found = Recovery(files)
            files.remove_drafts()
            if found.is_version_1 and files.checkpoint(UNDO).exists():
                files.checkpoint(UNDO).rename(files.numbered(0, REPLACED))
            store = Store(name, files, found.model, self._policy, self.workspace, found.origin)
            store.notes += [f"{path.name} was set aside: {why}" for path, why in found.damaged.items()]
            if why := _restore_mode(store, found):
                store.notes.append(f"it starts in shadow mode, because {why}; check it, and resume it")
            for note in store.notes:
                log.warning("model %r: %s", name, note)
            with suppress(StorageError):
                store.archive.catalog.record_times()
            # A snapshot of the present version keeps out a release that would not see the mode's file.
            if not found.is_clean or found.is_version_1 or files.owed_undos():
                store.settle(found.generation, list(found.damaged))
        return store

    def delete(self, name: str) -> None:
        """Close the model's store first, if it has one."""
        with self._moving, reporting(f"delete {name!r}"):
            self._trash.put(name, self._existing(name))

    def recover(self, name: str, back: int = 1) -> Store:
        """Bring back a deleted model of this name, with its checkpoints. The last is 1 `back`."""
        with self._moving, reporting(f"recover {name!r}"):
            self._check_free(name)
            self._trash.take(name, self._home(name), back)
        try:
            return self.open(name)
        except Exception:
            self.put_back(name)
            raise

    def put_back(self, name: str) -> None:
        """Undo `recover`. Close the model's store first."""
        with self._moving, reporting(f"put {name!r} back among the deleted"):
            self._trash.put_back(self._home(name))

    def expire(self) -> None:
        """Remove for good the deleted models whose time is up."""
        with self._moving:
            self._trash.expire()

    @contextmanager
    def scratch(self) -> Iterator[Path]:
        """An empty folder, gone afterwards. An `OSError` in the block becomes a `StorageError`."""
        with reporting("store the model"), tempfile.TemporaryDirectory(dir=self._incoming) as scratch:
            yield Path(scratch)

    def close(self) -> None:
        """Close every store first."""
        self._lock.release()

    def _home(self, name: str) -> Path:
        return self._models / to_disk(name)

    def _existing(self, name: str) -> Path:
        if not self._home(name).is_dir():
            raise UnknownModel(f"no model named {name!r} is stored")
        return self._home(name)

    def _check_free(self, name: str) -> None:
        if self._home(name).exists():
            raise Conflict(f"a model named {name!r} is already stored; delete it first, or use another name")


def _restore_mode(store: Store, found: Recovery) -> str | None:
    """Put a loaded model in its stored mode. Where that is not safe, turn its output off and say why."""
    model, why = store.model, None
    if (store.modes.exists or not found.is_version_1) and not store.modes.load(model):
        why = "its last mode was not stored"
    elif model.output_on and not found.is_current:
        why = "only an older model could be loaded"
    elif model.output_on and store.archive.files.settings in found.damaged:
        why = "its gains and limits may be older ones"
    elif store.store_mode(model).exception() and model.output_on:
        why = "the disk would not store a change of mode"
    if why:
        model.shadow()
        store.store_mode(model).exception()
    return why
