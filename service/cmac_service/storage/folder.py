"""The data folder, which one server owns at a time.

lock       held while a server runs; the system releases it when the process ends, however it ends
models/    a folder for each model (see `layout.py`)
deleted/   the same, for deleted models (see `trash.py`)
incoming/  uploads and half-made models; emptied at start
"""

import shutil
import tempfile
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from filelock import FileLock, Timeout

from cmac_client.errors import Conflict, StorageError, UnknownModel
from cmac_service.model import Model
from cmac_service.storage import modelfile
from cmac_service.storage.layout import Layout
from cmac_service.storage.names import from_disk, to_disk
from cmac_service.storage.recovery import Recovery
from cmac_service.storage.store import Store
from cmac_service.storage.trash import Trash


class Folder:
    """Every method waits for the disk, so none belongs on an event loop. Any thread may call them."""

    def __init__(self, path: Path, *, snapshot_s: float = 60.0, keep_deleted_s: float = 7 * 86400.0) -> None:
        self.path = path
        self._snapshot_s = snapshot_s
        self._models, self._incoming = path / "models", path / "incoming"
        self._trash = Trash(path / "deleted", keep_deleted_s)
        self._moving = threading.Lock()
        self._lock = FileLock(path / "lock", blocking=False, thread_local=False)
        with _disk(f"use {path} as the data folder"):
            path.mkdir(mode=0o700, parents=True, exist_ok=True)
            try:
                self._lock.acquire()
            except Timeout:
                raise Conflict(f"another server is using {path}; stop it, or choose another --data") from None
            for part in ("models", "deleted", "incoming"):
                (path / part).mkdir(exist_ok=True)
            for leftover in self._incoming.iterdir():
                shutil.rmtree(leftover, ignore_errors=True)
            modelfile.sync_folder(path)
            self.expire()

    def names(self) -> list[str]:
        """Every stored model, whether or not it can be loaded."""
        return sorted(
            name for path in self._models.iterdir() if (name := from_disk(path.name)) and path.is_dir()
        )

    def create(self, name: str, model: Model) -> Store:
        """Store a new model. It is on the disk, whole, when this returns."""
        home = self._home(name)
        with self.scratch() as scratch:
            draft = Layout(scratch / "model")
            draft.path.mkdir()
            modelfile.write(draft.snapshot(1), *model.state())
            with self._moving:
                self._check_free(name)
                draft.path.rename(home)
                modelfile.sync_folder(self._models)
        store = Store(name, Layout(home), model, self._snapshot_s)
        store.snapshot().exception()  # A twin: a model never depends on one file. Failure shows in `status`.
        return store

    def open(self, name: str) -> Store:
        """Load a stored model and replay its journal. If that raises `BadFile`, its files are untouched."""
        files = Layout(self._existing(name))
        with _disk(f"load {name!r}"):
            found = Recovery(files)
            files.remove_drafts()
            store = Store(name, files, found.model, self._snapshot_s)
            if not found.clean:
                store.settle(found.damaged)
        return store

    def delete(self, name: str) -> None:
        """Close the model's store first, if it has one."""
        with self._moving, _disk(f"delete {name!r}"):
            self._trash.put(name, self._existing(name))

    def recover(self, name: str) -> Store:
        """Bring back the last deleted model of this name, with its checkpoints."""
        with self._moving, _disk(f"recover {name!r}"):
            self._check_free(name)
            self._trash.take(name, self._home(name))
        try:
            return self.open(name)
        except Exception:
            self.delete(name)
            raise

    def expire(self) -> None:
        """Remove for good the deleted models whose time is up."""
        with self._moving:
            self._trash.expire()

    @contextmanager
    def scratch(self) -> Iterator[Path]:
        """An empty folder, gone afterwards. An `OSError` in the block becomes a `StorageError`."""
        with _disk("store the model"), tempfile.TemporaryDirectory(dir=self._incoming) as scratch:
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


@contextmanager
def _disk(action: str) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise StorageError(f"cannot {action}: {error.strerror or error}") from error
