"""The system refuses the writes."""

import pytest

from cmac_client.errors import StorageError
from cmac_service.model import Model
from cmac_service.storage import store as store_module
from tests.storage.disks import full_disk
from tests.storage.models import (
    SPEC,
    assert_same,
    finish_saving,
    left_by_a_kill,
    load,
    names,
    never_stored,
    replace,
    restarted,
    save,
    teach,
)


def test_learning_goes_on_and_is_saved_once_there_is_room(folder, store, tmp_path, monkeypatch):
    monkeypatch.setattr(store_module, "RETRY_S", 0)
    teach(store, range(4))
    store.flush()
    with full_disk():
        for seed in range(4, 12):
            teach(store, [seed])
            store.flush()
            store.maintain()
            finish_saving(store)
            assert "cannot write" in store.status()["failure"]
    assert len(list((folder.path / "models/arm").iterdir())) == 5  # Attempts leave nothing behind.
    with restarted(left_by_a_kill(store, folder, tmp_path / "during")) as again:
        assert_same(again.model, never_stored(range(4)))

    store.maintain()
    finish_saving(store)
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
            save(store, "good")
        with pytest.raises(StorageError):
            replace(store)
        with pytest.raises(StorageError):
            folder.create("other", Model(SPEC))
    assert folder.names() == ["arm"]
    assert "good" not in [entry["name"] for entry in store.archive.snapshots()]
    assert_same(store.model, never_stored(range(4)))


def test_a_model_loads_from_a_full_disk_again_and_again(folder, store, tmp_path):
    teach(store, range(4))
    copy = left_by_a_kill(store, folder, tmp_path / "copy")
    with full_disk():
        for _ in range(2):
            with restarted(copy) as again:
                assert_same(again.model, never_stored(range(4)))
                assert again.status()["failure"]


def test_a_rollback_works_and_lasts_and_its_undo_comes_once_there_is_room(
    folder, store, tmp_path, monkeypatch
):
    monkeypatch.setattr(store_module, "RETRY_S", 0)
    replace(store, save(store)["name"])  # An earlier undo, which must not stand in.
    teach(store, range(3))
    save(store, "good")
    teach(store, range(3, 8))
    store.flush()
    with full_disk():
        replace(store, "good")
        assert "undo" not in names(store)
        with pytest.raises(StorageError, match="not been written yet"):
            load(store, "undo")
    with restarted(left_by_a_kill(store, folder, tmp_path / "copy")) as again:
        assert_same(again.model, never_stored(range(3)))
        assert_same(load(again, "undo"), never_stored(range(8)))
    store.maintain()
    finish_saving(store)
    assert_same(load(store, "undo"), never_stored(range(8)))


@pytest.mark.parametrize("is_flushed", [True, False])
def test_closing_says_whether_a_restart_will_hold_everything(folder, is_flushed):
    store = folder.create("arm", Model(SPEC))
    teach(store, range(4))
    store.flush()
    with full_disk():
        teach(store, [] if is_flushed else [4])
        assert store.close() == is_flushed
