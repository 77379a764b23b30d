"""Deleted models, which can be recovered until they expire."""

import shutil
import time
from pathlib import Path

from cmac_client.errors import UnknownModel
from cmac_service.storage.disk import sync_folder
from cmac_service.storage.hangs import disk_wait
from cmac_service.storage.names import from_disk, to_disk

KEPT_PER_NAME = 3
KEPT_IN_ALL = 256


class Trash:
    """Holds each model's whole folder as `<name>@<nanoseconds since 1970>`."""

    def __init__(self, path: Path, keep_s: float) -> None:
        self._path, self._keep_s = path, keep_s
        self._origins: dict[Path, Path] = {}

    def put(self, name: str, folder: Path) -> None:
        """Move a model's folder in."""
        _move(folder, self._path / f"{to_disk(name)}@{time.time_ns()}")
        self.expire()

    def take(self, name: str, folder: Path, back: int) -> None:
        """Move a deleted model of this name to `folder`. The last is 1 `back`."""
        self.expire()
        entries = self._entries()
        if paths := [path for _, other, path in entries if other == name]:
            if back > len(paths):
                raise UnknownModel(f"back is {back}, but only {len(paths)} of the name {name!r} can be had")
            self._origins[folder] = paths[back - 1]
            return _move(paths[back - 1], folder)
        others = ", ".join(map(repr, list(dict.fromkeys(other for _, other, _ in entries))[:20]))
        raise UnknownModel(f"no deleted model named {name!r} is kept; there is {others or 'none'}")

    def put_back(self, folder: Path) -> None:
        """Undo `take`, so that the model keeps its place in the order, and its time."""
        _move(folder, self._origins.pop(folder))

    def expire(self) -> None:
        """Remove the models whose time is up, and the oldest of too many."""
        kept: list[str] = []
        for deleted, name, path in self._entries():
            crowded = kept.count(name) >= KEPT_PER_NAME or len(kept) >= KEPT_IN_ALL
            if crowded or time.time() - deleted / 1e9 >= self._keep_s:
                shutil.rmtree(path, ignore_errors=True)
            else:
                kept.append(name)

    def _entries(self) -> list[tuple[int, str, Path]]:
        """Newest first."""
        entries = []
        for path in self._path.iterdir():
            spelling, _, deleted = path.name.partition("@")
            if deleted.isdecimal() and (name := from_disk(spelling)):
                entries.append((int(deleted), name, path))
        return sorted(entries, reverse=True)


@disk_wait()
def _move(source: Path, target: Path) -> None:
    source.rename(target)
    sync_folder(target.parent)
    sync_folder(source.parent)
