"""The files in one model's folder.

auto-000041.safetensors   the automatic snapshot of generation 41
auto-000041.journal       what was learned after it
saved-20270102T053911.123Z.safetensors   a save without a name
tuned.safetensors         a named checkpoint
*.damaged                 set aside; only a person deletes these
"""

import re
from contextlib import suppress
from datetime import UTC, datetime
from pathlib import Path
from typing import TypedDict

from cmac_client.errors import BadFile, BadName, LimitExceeded, UnknownSnapshot
from cmac_service.storage import modelfile
from cmac_service.storage.names import from_disk, to_disk

KEPT_AUTOMATIC = 3
KEPT_UNNAMED = 10
MAX_CHECKPOINTS = 64
LATEST = "latest"
UNDO = "undo"

_SNAPSHOT = ".safetensors"
_GENERATION = re.compile(r"auto-([0-9]{6,18})\.")
_RESERVED = ("auto-", "saved-")


class SnapshotInfo(TypedDict):
    name: str
    samples: int | None  # None if the file cannot be read.
    time: float  # Seconds since 1970.
    bytes: int


class Layout:
    def __init__(self, path: Path) -> None:
        self.path = path

    def snapshot(self, generation: int) -> Path:
        return self.path / f"auto-{generation:06}{_SNAPSHOT}"

    def journal(self, generation: int) -> Path:
        return self.path / f"auto-{generation:06}.journal"

    def snapshots(self) -> list[int]:
        return self._generations(_SNAPSHOT)

    def journals(self) -> list[int]:
        return self._generations(".journal")

    def last_generation(self) -> int:
        """Counts files set aside too, so that no number is used twice."""
        return max(self._generations(""), default=0)

    def checkpoint(self, name: str | None) -> Path:
        """Where to save under this name, or under the present time."""
        if name is None:
            return self._file(f"saved-{datetime.now(UTC):%Y%m%dT%H%M%S.%f}"[:-3] + "Z")
        path = self._file(name)
        if name == LATEST or name.startswith(_RESERVED):
            raise BadName(f"{name!r} cannot name a checkpoint: 'latest', 'auto-…' and 'saved-…' are reserved")
        named = [other for other in self._names() if not other.startswith(_RESERVED) and other != UNDO]
        if len(named) >= MAX_CHECKPOINTS and name not in (*named, UNDO):
            raise LimitExceeded(f"a model keeps at most {MAX_CHECKPOINTS} checkpoints; delete one first")
        return path

    def find(self, name: str) -> Path:
        """An existing snapshot. `latest` is the last that a user saved, or else the last automatic one."""
        names = self._names()
        if name == LATEST and names:
            chosen = [other for other in names if not other.startswith("auto-") and other != UNDO]
            return self._file((chosen or names)[-1])
        path = self._file(name)
        if name not in names:
            raise UnknownSnapshot(f"no snapshot named {name!r}; the newest are {', '.join(names[:-9:-1])}")
        return path

    def describe(self, path: Path, meta: modelfile.Meta | None = None) -> SnapshotInfo:
        """Give `meta` if it is at hand: reading it back holds the GIL for a third of a millisecond."""
        stat, samples = path.stat(), None
        with suppress(BadFile):
            samples = (meta or modelfile.read_meta(path)).get("samples")
        return {
            "name": from_disk(path.stem) or path.stem,
            "samples": samples if isinstance(samples, int) else None,
            "time": stat.st_mtime,
            "bytes": stat.st_size,
        }

    def listing(self) -> list[SnapshotInfo]:
        """Oldest first."""
        found = []
        for name in self._names():
            with suppress(FileNotFoundError):  # Pruned meanwhile.
                found.append(self.describe(self._file(name)))
        return found

    def prune_automatic(self) -> None:
        oldest_kept = self.snapshots()[-KEPT_AUTOMATIC:][0]
        old = [self.snapshot(number) for number in self.snapshots() if number < oldest_kept]
        old += [self.journal(number) for number in self.journals() if number < oldest_kept]
        for path in old:
            path.unlink(missing_ok=True)

    def prune_unnamed(self, newest: Path) -> None:
        """The names tell the order, but for `newest`: the clock may have been set back."""
        saves = sorted(self.path.glob(f"saved-*{_SNAPSHOT}"), key=lambda path: (path == newest, path))
        for path in saves[:-KEPT_UNNAMED]:
            path.unlink(missing_ok=True)

    def remove_drafts(self) -> None:
        """Delete what a kill left of unfinished writes: ours, and those of safetensors."""
        for path in [*self.path.glob(".draft-*"), *self.path.glob(".tmp*")]:
            path.unlink()

    def set_aside(self, path: Path) -> None:
        path.rename(path.with_name(f"{path.name}.damaged"))

    def damaged(self) -> list[str]:
        return sorted(path.name for path in self.path.glob("*.damaged"))

    def _file(self, name: str) -> Path:
        return self.path / f"{to_disk(name, 'snapshot')}{_SNAPSHOT}"

    def _names(self) -> list[str]:
        """Oldest first."""
        dated = []
        for path in self.path.glob(f"*{_SNAPSHOT}"):
            if name := from_disk(path.stem):
                with suppress(FileNotFoundError):
                    dated.append((path.stat().st_mtime_ns, name))
        return [name for _, name in sorted(dated)]

    def _generations(self, suffix: str) -> list[int]:
        matches = (_GENERATION.match(path.name) for path in self.path.glob(f"auto-*{suffix}"))
        return sorted(int(match[1]) for match in matches if match)
