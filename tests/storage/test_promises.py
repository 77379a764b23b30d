"""Random lives of a stored model, with kills, power cuts and full disks, against a model of the promises.

A model's content is the tuple of the batches that it has learned. A crash strikes at any `fsync` inside an
operation, or after its reply. The restart must then match the promises from before it or after it, whole.
"""

import dataclasses
import os
import random
import shutil
import threading
from contextlib import nullcontext, suppress
from functools import cache
from pathlib import Path

import pytest

from cmac_client.errors import StorageError, UnknownModel, UnknownSnapshot
from cmac_service.model import Model
from cmac_service.storage import journal
from cmac_service.storage import store as store_module
from cmac_service.storage.folder import Folder
from tests.storage.disks import Disk, after_kill, full_disk, unpack
from tests.storage.models import PROBES, SPEC, finish_saving, load, never_stored, replace, save, teach

pytestmark = pytest.mark.skipif(not Path("/proc/self/fd").exists(), reason="reads descriptors through /proc")

LIVES = int(os.environ.get("STORAGE_TEST_LIVES", 4))
STEPS = 150
NEXT_MODE = {
    "shadow": lambda mode: "shadow",
    "resume": lambda mode: "learning",
    "freeze": lambda mode: "frozen, off" if mode in ("shadow", "frozen, off") else "frozen",
}


@dataclasses.dataclass(frozen=True)
class Promises:
    learned: tuple = ()
    durable: int = 0  # So many of the batches survive any crash.
    mode: str = "learning"
    checkpoints: tuple = ()  # Pairs of a name and its content, oldest first.
    undo: frozenset = frozenset([None])  # What `undo` may hold.

    def survivors(self):
        return {self.learned[:count] for count in range(self.durable, len(self.learned) + 1)}

    def keeping(self, name, content):
        others = tuple(pair for pair in self.checkpoints if pair[0] != name)
        return dataclasses.replace(self, checkpoints=(*others, (name, content)))

    def replaced_by(self, content, is_behind):
        undo = self.survivors() if is_behind else {self.learned}
        if content == self.learned:  # Repeating a rollback may keep `undo`, and repeating a reset must.
            undo = self.undo | undo if content else self.undo
        return dataclasses.replace(self, learned=content, durable=len(content), undo=frozenset(undo))


@cache
def fingerprint_of(content):
    return None if content is None else fingerprint(never_stored(content))


def fingerprint(model):
    return model.samples, *(part.tobytes() for part in model.predict(PROBES[:8], confidence=True))


def mode_of(model):
    return "frozen, off" if model.mode == "frozen" and not model.output_on else model.mode


class Life:
    def __init__(self, scratch, seed):
        self.scratch, self.random = scratch, random.Random(seed)
        self.disk, self.images, self.crash = Disk(), [], None
        self.promises, self.batches = Promises(), 0
        self.room = None  # The most bytes that a file may take, if the disk is full.
        self.is_behind = False  # Whether the disk has been full since all was last durable.

    def run(self):
        self.folder = Folder(self.scratch / "data")
        self.store = self.folder.create("arm", Model(SPEC))
        actions = [self.learn, self.learn, self.learn, self.let_time_pass, self.save, self.upload]
        actions += [self.replace, self.replace, self.change_mode, self.change_room, self.stop_and_start]
        try:
            for _ in range(STEPS):
                action = self.random.choice(actions)
                print(action.__name__, self.room, self.promises)  # Shown if the test fails.
                action()
                assert fingerprint(self.store.model) == fingerprint_of(self.promises.learned)
                assert mode_of(self.store.model) == self.promises.mode
        finally:
            self.stop()

    def learn(self):
        self.batches += 1
        teach(self.store, [self.batches])
        self.promises = dataclasses.replace(self.promises, learned=(*self.promises.learned, self.batches))

    def let_time_pass(self):
        def timers():
            self.store.flush()
            self.store.maintain()
            finish_saving(self.store)

        self.attempt(timers, self.promises if self.room is not None else self.all_durable())
        self.is_behind &= self.room is not None or self.promises.durable < len(self.promises.learned)

    def save(self):
        name = self.random.choice("ab")
        after = self.all_durable().keeping(name, self.promises.learned)
        self.attempt(lambda: save(self.store, name), after, needs_room=True)

    def upload(self):
        name, content = self.random.choice("ab"), (1000 + self.random.randrange(3),)
        file, after = self.scratch / "upload", self.promises.keeping(name, content)
        never_stored(content).save(file)
        self.attempt(lambda: self.store.archive.keep(name, file), after, needs_room=True)

    def replace(self):
        """A rollback, or with no name a reset."""
        contents = {**dict(self.promises.checkpoints), None: ()}
        if self.promises.checkpoints:
            contents["latest"] = self.promises.checkpoints[-1][1]
        if undo := self.stored("undo"):
            contents["undo"] = next(each for each in self.promises.undo if fingerprint_of(each) == undo)
        name = self.random.choice(list(contents))
        after = self.promises.replaced_by(contents[name], self.is_behind or self.room is not None)
        gate = threading.Event()  # What is written in the background comes only after the reply.
        self.store.archive.submit(lambda: gate.wait(60))
        self.attempt(lambda: replace(self.store, name), after, needs_room=name is None, then=gate.set)

    def change_mode(self):
        action = self.random.choice(list(NEXT_MODE))
        getattr(self.store.model, action)()
        after = dataclasses.replace(self.promises, mode=NEXT_MODE[action](self.promises.mode))
        self.attempt(lambda: self.store.store_mode(self.store.model).result(), after)

    def change_room(self):
        """300 bytes take a few records and no snapshot."""
        self.room = self.random.choice([0, 300]) if self.room is None else None

    def stop_and_start(self):
        with self.disk_as_it_is():
            is_saved = self.store.close()
        assert is_saved or self.room is not None
        image = self.disk.after_power_cut(self.folder.path)
        self.restart(image, [self.all_durable() if is_saved else self.promises])

    def all_durable(self):
        return dataclasses.replace(self.promises, durable=len(self.promises.learned))

    def attempt(self, operation, after, needs_room=False, then=lambda: None):
        before, self.images = self.promises, []
        self.crash = self.random.choice([None, None, None, after_kill, self.disk.after_power_cut])
        with self.disk_as_it_is():
            try:
                operation()
                self.promises = after
            except StorageError:
                assert needs_room and self.room is not None
            finally:
                replied = len(self.images)
                self.note_image()
                then()
                finish_saving(self.store)
        if self.crash:
            moment = self.random.choice([replied, self.random.randrange(len(self.images))])
            self.restart(self.images[moment], [before, after] if moment < replied else [self.promises])

    def restart(self, image, candidates):
        self.stop()
        shutil.rmtree(self.folder.path)
        unpack(image, self.folder.path)
        for path in [self.folder.path, *self.folder.path.rglob("*")]:
            descriptor = os.open(path, os.O_RDONLY)
            self.disk.fsync(descriptor)
            os.close(descriptor)
        self.is_behind = False
        with self.disk_as_it_is():
            self.folder = Folder(self.folder.path)
            self.store = self.folder.open("arm")
        matches = [match for promises in candidates if (match := self.match(promises))]
        assert matches, f"the restart keeps none of {candidates}"
        undo = frozenset().union(*(match.undo for match in matches))
        self.promises = dataclasses.replace(matches[0], undo=undo)

    def match(self, promises):
        """The promises from here on, if the restart has kept these."""
        running = fingerprint(self.store.model)
        learned = [each for each in promises.survivors() if fingerprint_of(each) == running]
        checkpoints = dict(promises.checkpoints)
        is_owed = self.room is not None and self.store.archive.files.owed_undos()
        if (
            learned
            and mode_of(self.store.model) == promises.mode
            and all(self.stored(name) == fingerprint_of(checkpoints.get(name)) for name in "ab")
            and (is_owed or self.stored("undo") in map(fingerprint_of, promises.undo))
            and (not checkpoints or self.stored("latest") == fingerprint_of(promises.checkpoints[-1][1]))
        ):
            return dataclasses.replace(promises, learned=learned[0], durable=len(learned[0]))
        return None

    def stored(self, name):
        try:
            return fingerprint(load(self.store, name))
        except (UnknownSnapshot, StorageError):
            return None

    def stop(self):
        """End the threads. What they still write is not in any image."""
        self.crash = None
        with suppress(UnknownModel):  # It was closed before.
            self.store.close()
        self.folder.close()
        self.disk.close()
        self.disk = Disk()

    def disk_as_it_is(self):
        self.is_behind |= self.room is not None
        return nullcontext() if self.room is None else full_disk(self.room)

    def fsync(self, descriptor):
        self.note_image()
        self.disk.fsync(descriptor)

    def note_image(self):
        if self.crash:
            self.images.append(self.crash(self.folder.path))


@pytest.mark.parametrize("seed", range(LIVES))
def test_nothing_acknowledged_is_lost_and_no_silent_model_comes_back_on(tmp_path, monkeypatch, seed):
    life = Life(tmp_path, seed)
    monkeypatch.setattr(os, "fsync", life.fsync)
    monkeypatch.setattr(journal, "FLUSH_S", 1e6)  # `let_time_pass` stands for the timers.
    monkeypatch.setattr(store_module, "RETRY_S", 0)
    life.run()
