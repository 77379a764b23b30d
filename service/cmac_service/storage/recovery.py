"""Rebuild a model from its folder: the newest good snapshot, then the journals that follow from it."""

from pathlib import Path

from cmac_client.errors import BadFile, BadInput, NewerFormat
from cmac_service.model import Model
from cmac_service.storage.layout import Layout
from cmac_service.storage.modelfile import first_not_finite
from cmac_service.storage.records import Kind, TornTail, read_records
from cmac_service.storage.replay import apply_record


class Recovery:
    """Reads only. If no snapshot is usable, or a file is of a newer format, it raises `BadFile`."""

    def __init__(self, files: Layout) -> None:
        self.damaged: dict[Path, str] = {}  # The files to set aside, and why.
        self._files = files
        self.model, start = self._load_newest()
        journals = [number for number in files.journals() if number >= start]
        self.clean = not journals and start == files.last_generation()  # Just as a clean stop leaves it.
        end = start
        while end in journals and self._replay(end):
            end += 1
        for number in journals:
            if number > end:
                self.damaged[files.journal(number)] = "what came before it is missing"
        if journals and first_not_finite(self.model.state()[0]):
            self.model = Model.load(files.snapshot(start))
            self.damaged |= {files.journal(number): "its replay overflows" for number in journals}

    def _load_newest(self) -> tuple[Model, int]:
        for generation in reversed(self._files.snapshots()):
            path = self._files.snapshot(generation)
            try:
                return Model.load(path), generation
            except NewerFormat:
                raise  # An older snapshot would quietly undo what the newer release learned.
            except BadFile as error:
                self.damaged[path] = str(error)
        raise BadFile(f"no snapshot is usable: {'; '.join(self.damaged.values()) or 'there is none'}")

    def _replay(self, generation: int) -> bool:
        """Apply one journal as far as it is good. True if it is sealed, so that the next follows from it."""
        path = self._files.journal(generation)
        try:
            for kind, payload in read_records(path, generation):
                if kind == Kind.SEAL:
                    return True
                apply_record(self.model, kind, payload)
        except TornTail:
            pass
        except NewerFormat:
            raise
        except BadInput as error:
            self.damaged[path] = f"it was replayed up to the damage: {error}"
        return False
