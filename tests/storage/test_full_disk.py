"""The system refuses the writes: a limit on file size stands in for a full disk, and needs no privilege."""

import resource
from contextlib import contextmanager

import pytest

from cmac_client.errors import StorageError, UnknownSnapshot
from cmac_service.model import Model
from cmac_service.storage import store as store_module
from tests.storage.models import SPEC, assert_same, left_by_a_kill, never_stored, restarted, teach


@contextmanager
def full_disk(room=0, pid=0):
    before = resource.prlimit(pid, resource.RLIMIT_FSIZE)
    resource.prlimit(pid, resource.RLIMIT_FSIZE, (room, before[1]))
    try:
        yield
    finally:
        resource.prlimit(pid, resource.RLIMIT_FSIZE, before)


def test_learning_goes_on_and_is_saved_once_there_is_room(folder, store, tmp_path, monkeypatch):
    monkeypatch.setattr(store_module, "RETRY_S", 0)
    teach(store, range(4))
    store.flush()
    with full_disk():
        for seed in range(4, 12):
            teach(store, [seed])
            store.flush()
            store.maintain()
            store.load("latest")  # Waits for the attempt.
            assert "cannot write" in store.status()["failure"]
    assert len(list((folder.path / "models/arm").iterdir())) == 4  # Attempts leave nothing behind.
    with restarted(left_by_a_kill(store, folder, tmp_path / "during")) as again:
        assert_same(again.model, never_stored(range(4)))

    store.maintain()
    store.load("latest")
    teach(store, range(12, 15))
    assert store.status()["failure"] is None
    with restarted(left_by_a_kill(store, folder, tmp_path / "after")) as again:
        assert_same(again.model, never_stored(range(15)))


def test_with_room_for_the_journal_alone_nothing_is_lost(folder, store, tmp_path):
    with full_disk(room=600):
        for seed in range(4):
            teach(store, [seed])
            assert isinstance(store.snapshot().exception(), StorageError)
        teach(store, [4])
        store.flush()
    with restarted(left_by_a_kill(store, folder, tmp_path / "copy")) as again:
        assert_same(again.model, never_stored(range(5)))


def test_what_cannot_be_stored_is_refused_and_changes_nothing(folder, store):
    teach(store, range(4))
    with full_disk():
        with pytest.raises(StorageError):
            store.save("good").result()
        with pytest.raises(StorageError):
            store.replace(Model(SPEC))
        with pytest.raises(StorageError):
            folder.create("other", Model(SPEC))
    assert folder.names() == ["arm"]
    assert "good" not in [entry["name"] for entry in store.snapshots()]
    assert_same(store.model, never_stored(range(4)))


def test_a_model_loads_from_a_full_disk_again_and_again(folder, store, tmp_path):
    teach(store, range(4))
    copy = left_by_a_kill(store, folder, tmp_path / "copy")
    with full_disk():
        for _ in range(2):
            with restarted(copy) as again:
                assert_same(again.model, never_stored(range(4)))
                assert again.status()["failure"]


def test_an_undo_that_cannot_be_stored_does_not_leave_the_one_before(store, caplog):
    store.replace(Model(SPEC))
    blank = store.snapshot().result()["bytes"]
    teach(store, range(12))
    with full_disk(room=blank):
        store.replace(Model(SPEC))
        with pytest.raises(UnknownSnapshot):
            store.load("undo")
    assert store.model.network.samples == 0
    assert "cannot be undone" in caplog.text
