"""Rebuild a model from its folder: the newest good starting point, then the journals that follow from it."""

import math
from pathlib import Path

from cmac_client.errors import BadFile, BadInput, Conflict, NewerFormat, Unsupported
from cmac_service.model import Model, from_state
from cmac_service.spec import Spec
from cmac_service.spec.reading import stored_spec
from cmac_service.storage import modelfile
from cmac_service.storage.catalog import id_of, origin_of
from cmac_service.storage.files import JOURNAL, RESTORED, SNAPSHOT, ModelFiles
from cmac_service.storage.records import Kind, TornTail, read_records
from cmac_service.storage.replay import apply_record


class Recovery:
    """Reads only. If no snapshot is usable, or a file is of a newer format, it raises `BadFile`.

    With `before`, it gives the model as it was before that generation.
    """

    def __init__(self, files: ModelFiles, before: float = math.inf) -> None:
        self.damaged: dict[Path, str] = {}  # The files to set aside, and why.
        self._spec = self._read_settings(files.settings)
        starts = {number: path for number, path in files.find(SNAPSHOT, RESTORED).items() if number < before}
        self.model, self.generation = self._load_newest(starts)
        self.source = starts[self.generation]
        summary, is_snapshot = modelfile.read_summary(self.source), self.source.suffix == SNAPSHOT
        self.origin = origin_of(summary) if is_snapshot else id_of(summary)  # As in `Snapshots`.
        journals = {
            number: path for number, path in files.find(JOURNAL).items() if self.generation <= number < before
        }
        end = self.generation
        while end in journals and self._replay(journals[end], end):
            end += 1
        self.damaged |= {journals[n]: "what came before it is missing" for n in journals if n > end}
        if journals and modelfile.first_not_finite(self.model.engine.state()[0]):
            del self.model
            self.model, end = self._load(self.source), self.generation
            self.damaged |= dict.fromkeys(journals.values(), "its replay overflows")
        # Otherwise damage has left only an older model, perhaps one that was rolled back since.
        self.is_current = end >= max(starts)
        self.is_version_1 = is_snapshot and summary.version == 1
        # Just as a clean stop leaves it.
        self.is_clean = (
            is_snapshot and not (journals or self.damaged) and self.generation == files.last_generation()
        )

    def _read_settings(self, path: Path) -> Spec | None:
        try:
            return stored_spec(modelfile.read(path)[1]) if path.exists() else None
        except NewerFormat:
            raise
        except BadFile as error:
            self.damaged[path] = str(error)
            return None

    def _load(self, path: Path) -> Model:
        return from_state(*modelfile.read(path), spec=self._spec)

    def _load_newest(self, starts: dict[int, Path]) -> tuple[Model, int]:
        for generation, path in reversed(starts.items()):
            try:
                return self._load(path), generation
            except NewerFormat:
                raise  # An older snapshot would quietly undo what the newer release learned.
            except (BadFile, Conflict) as error:
                self.damaged[path] = str(error)
        raise BadFile(f"no snapshot is usable: {'; '.join(self.damaged.values()) or 'there is none'}")

    def _replay(self, path: Path, generation: int) -> bool:
        """Apply one journal as far as it is good. True if it is sealed, so that the next follows from it."""
        try:
            for kind, content in read_records(path, generation):
                if kind == Kind.SEAL:
                    return True
                apply_record(self.model, kind, content)
                self.origin = self.origin if kind == Kind.LOOP else None
        except TornTail:
            pass
        except NewerFormat:
            raise
        except (BadInput, Unsupported) as error:
            self.damaged[path] = f"it was replayed up to the damage: {error}"
        return False
