"""Random lives of a stored model, with kills, power cuts and full disks, against a model of the promises.

A model's content is the tuple of the batches that it has learned. A crash strikes at a chosen `fsync` inside
an operation, and the restart must match the promises as they stood before it or after it, whole.
"""

import dataclasses
import os
import shutil
import tempfile
from contextlib import ExitStack, nullcontext
from functools import cache
from pathlib import Path

import pytest
from hypothesis import HealthCheck, settings
from hypothesis import strategies as st
from hypothesis.stateful import RuleBasedStateMachine, invariant, rule, run_state_machine_as_test

from cmac_client.errors import StorageError, UnknownSnapshot
from cmac_service.model import Model
from cmac_service.storage import journal
from cmac_service.storage import store as store_module
from cmac_service.storage.folder import Folder
from tests.storage.disks import Disk, after_kill, full_disk, unpack
from tests.storage.models import PROBES, SPEC, finish_saving, load, never_stored, replace, save, teach

pytestmark = pytest.mark.skipif(not Path("/proc/self/fd").exists(), reason="reads descriptors through /proc")

LIVES = int(os.environ.get("CMAC_TEST_LIVES", 25))
NAMES = st.sampled_from(["a", "b"])
CRASHES = st.none() | st.tuples(st.sampled_from(["kill", "power cut"]), st.integers(0, 9))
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

    def replaced_by(self, content, is_full):
        undo = self.survivors() if is_full or self.durable < len(self.learned) else {self.learned}
        if content == self.learned:  # Repeating a rollback may keep `undo`, and repeating a reset must.
            undo = self.undo | undo if content else self.undo
        return dataclasses.replace(self, learned=content, durable=len(content), undo=frozenset(undo))


@cache
def fingerprint_of(content):
    return None if content is None else fingerprint(never_stored(content))


def fingerprint(model):
    return model.samples, *(part.tobytes() for part in model.predict(PROBES[:8], confidence=True))


def mode_of(model):
    return "frozen, off" if model.mode == "frozen" and model.reason else model.mode


class Life(RuleBasedStateMachine):
    def __init__(self):
        super().__init__()
        self.cleanup = ExitStack()
        self.scratch = Path(self.cleanup.enter_context(tempfile.TemporaryDirectory()))
        self.disk, self.images, self.crash = Disk(), [], None
        patch = self.cleanup.enter_context(pytest.MonkeyPatch.context())
        patch.setattr(os, "fsync", self.fsync)
        patch.setattr(journal, "FLUSH_S", 1e6)  # The rule `wait` stands for the timers.
        patch.setattr(store_module, "RETRY_S", 0)
        self.folder = Folder(self.scratch / "data")
        self.store = self.folder.create("arm", Model(SPEC))
        self.promises, self.room, self.seed = Promises(), None, 0

    def teardown(self):
        with self.cleanup:
            self.stop()

    @rule(batches=st.integers(1, 2))
    def learn(self, batches):
        seeds = tuple(range(self.seed, self.seed + batches))
        self.seed += batches
        teach(self.store, seeds)
        self.promises = dataclasses.replace(self.promises, learned=self.promises.learned + seeds)

    @rule(crash=CRASHES)
    def wait(self, crash):
        def timers():
            self.store.flush()
            self.store.maintain()

        self.attempt(timers, self.promises if self.room is not None else self.all_durable(), crash)

    @rule(name=NAMES, crash=CRASHES)
    def save(self, name, crash):
        after = self.all_durable().keeping(name, self.promises.learned)
        self.attempt(lambda: save(self.store, name), after, crash)

    @rule(name=NAMES, count=st.integers(1, 2), crash=CRASHES)
    def upload(self, name, count, crash):
        content = tuple(range(1000, 1000 + count))
        never_stored(content).save(self.scratch / "upload")
        after = self.promises.keeping(name, content)
        self.attempt(lambda: self.store.archive.keep(name, self.scratch / "upload"), after, crash)

    @rule(name=st.sampled_from(["a", "b", "latest", "undo", None]), crash=CRASHES)
    def restore_or_reset(self, name, crash):
        contents = {**dict(self.promises.checkpoints), None: ()}
        if self.promises.checkpoints:
            contents["latest"] = self.promises.checkpoints[-1][1]
        if (undo := self.stored("undo")) is not None:
            contents["undo"] = next(each for each in self.promises.undo if fingerprint_of(each) == undo)
        if name in contents:
            after = self.promises.replaced_by(contents[name], self.room is not None)
            if self.room is None and contents[name] != self.promises.learned and not crash:
                after = dataclasses.replace(after, undo=frozenset([self.promises.learned]))
            self.attempt(lambda: replace(self.store, name), after, crash, may_fail=name is None)

    @rule(action=st.sampled_from(sorted(NEXT_MODE)), crash=CRASHES)
    def change_mode(self, action, crash):
        getattr(self.store.model, action)()
        after = dataclasses.replace(self.promises, mode=NEXT_MODE[action](self.promises.mode))
        self.attempt(lambda: self.store.store_mode(self.store.model).result(), after, crash, may_fail=False)

    @rule(room=st.sampled_from([None, None, 0, 300]))
    def change_room(self, room):
        """300 bytes take a few records and no snapshot."""
        self.room = room

    @rule()
    def stop_and_start(self):
        with self.disk_as_it_is():
            is_saved = self.store.close()
        assert is_saved or self.room is not None
        self.restart(after_kill(self.folder.path), [self.all_durable() if is_saved else self.promises])

    @invariant()
    def the_running_model_is_as_promised(self):
        assert fingerprint(self.store.model) == fingerprint_of(self.promises.learned)
        assert mode_of(self.store.model) == self.promises.mode

    def all_durable(self):
        return dataclasses.replace(self.promises, durable=len(self.promises.learned))

    def attempt(self, operation, after, crash, may_fail=True):
        before, self.crash, self.images = self.promises, crash, []
        try:
            with self.disk_as_it_is():
                try:
                    operation()
                finally:
                    finish_saving(self.store)
            self.promises = after
        except StorageError:
            assert self.room is not None and may_fail
        if crash:
            if crash[1] < len(self.images):
                self.restart(self.images[crash[1]], [before, after])
            else:
                self.restart(self.image(), [self.promises])

    def restart(self, image, candidates):
        self.stop()
        shutil.rmtree(self.folder.path)
        unpack(image, self.folder.path)
        for path in [self.folder.path, *self.folder.path.rglob("*")]:
            descriptor = os.open(path, os.O_RDONLY)
            self.disk.fsync(descriptor)
            os.close(descriptor)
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
        self.crash = None
        self.store.archive.close()
        self.store.modes._thread.close()
        self.store._journal.close()
        self.folder.close()
        self.disk.close()
        self.disk = Disk()

    def disk_as_it_is(self):
        return nullcontext() if self.room is None else full_disk(self.room)

    def fsync(self, descriptor):
        if self.crash:
            self.images.append(self.image() if len(self.images) == self.crash[1] else None)
        self.disk.fsync(descriptor)

    def image(self):
        return (after_kill if self.crash[0] == "kill" else self.disk.after_power_cut)(self.folder.path)


def test_nothing_acknowledged_is_lost_and_no_silent_model_comes_back_on():
    chosen = settings(
        max_examples=LIVES,
        stateful_step_count=30,
        derandomize=True,
        database=None,
        deadline=None,
        suppress_health_check=list(HealthCheck),
    )
    run_state_machine_as_test(Life, settings=chosen)
