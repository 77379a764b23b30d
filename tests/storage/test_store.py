import time

import numpy as np
import pytest

from cmac_client.errors import BadFile, BadName, LimitExceeded, NotFinite, UnknownSnapshot
from cmac_service.model import Model
from cmac_service.storage import layout
from cmac_service.storage import store as store_module
from cmac_service.storage.folder import Folder
from tests.storage.models import SPEC, assert_same, left_by_a_kill, never_stored, restarted, teach


def test_killed_and_trained_further_equals_never_stopped(folder, store, tmp_path):
    teach(store, range(10))
    store.snapshot().result()
    teach(store, range(10, 20))
    with restarted(left_by_a_kill(store, folder, tmp_path / "copy")) as again:
        assert again.status()["recovery"] == []
        teach(again, range(20, 30))
    with restarted(tmp_path / "copy") as again:
        assert_same(again.model, never_stored(range(30)))


def test_records_reach_the_file_with_nobody_asking(folder, store):
    for seed in (0, 1):  # The second time, the journal's thread has gone back to sleep.
        teach(store, [seed])
        deadline = time.monotonic() + 30
        while store.status()["journal_lag_s"] and time.monotonic() < deadline:
            time.sleep(0.02)
        journal = max(folder.path.rglob("*.journal"))
        assert journal.stat().st_size > store.status()["journal_bytes"] > 0


def test_a_clean_stop_leaves_nothing_to_replay_and_a_restart_writes_nothing(folder):
    store = folder.create("arm", Model(SPEC))
    teach(store, range(5))
    store.close()
    files = sorted(folder.path.rglob("auto-*"))
    assert files[-1].suffix == ".safetensors"
    again = folder.open("arm")
    assert again.maintain() is None
    again.close()
    assert_same(again.model, never_stored(range(5)))
    assert sorted(folder.path.rglob("auto-*")) == files


def test_a_refused_sample_is_not_journaled(store):
    with pytest.raises(NotFinite):
        store.update([0, 0], [np.nan])
    assert store.status()["journal_bytes"] == 0


@pytest.mark.parametrize(("mode", "reason"), [("frozen", None), ("shadow", None), ("tripped", "it shook")])
def test_a_mode_survives_a_kill(folder, store, tmp_path, mode, reason):
    teach(store, range(3))
    store.model.loop.mode, store.model.loop.reason = mode, reason
    store.note_mode()
    teach(store, [4])  # Was queued before the change.
    with restarted(left_by_a_kill(store, folder, tmp_path / "copy")) as again:
        assert (again.model.loop.mode, again.model.loop.reason) == (mode, reason)
        assert_same(again.model, never_stored([0, 1, 2, 4]))


def test_rollback_is_exact_survives_a_kill_and_can_be_undone(folder, store, tmp_path):
    teach(store, range(5))
    saved = store.save("Good")
    teach(store, range(5, 10))  # While the file is being written.
    assert saved.result()["samples"] == never_stored(range(5)).network.samples
    store.replace(store.load("Good"))
    teach(store, range(20, 23))
    assert_same(store.load("undo"), never_stored(range(10)))
    with restarted(left_by_a_kill(store, folder, tmp_path / "copy")) as again:
        assert_same(again.model, never_stored([*range(5), *range(20, 23)]))


def test_one_damaged_snapshot_does_not_bring_back_what_was_rolled_back(folder, store, tmp_path):
    teach(store, range(5))
    store.replace(Model(SPEC))
    store.load("undo")
    copy = left_by_a_kill(store, folder, tmp_path / "copy")
    max(copy.rglob("auto-*.safetensors")).write_bytes(b"")
    with restarted(copy) as again:
        assert again.model.network.samples == 0


def test_a_stored_file_is_what_model_load_reads_and_the_reverse(store, tmp_path):
    never_stored(range(4)).save(tmp_path / "up")
    store.keep("uploaded", Model.load(tmp_path / "up"))
    with store.open_file("latest") as file:
        store.remove("uploaded")
        (tmp_path / "down").write_bytes(file.read())
    assert_same(Model.load(tmp_path / "down"), never_stored(range(4)))
    assert store.model.network.samples == 0
    with pytest.raises(UnknownSnapshot, match="uploaded"):
        store.load("uploaded")


def test_a_damaged_checkpoint_is_listed_and_refused(folder, store):
    store.save("good").result()
    next(folder.path.rglob("good.*")).write_bytes(b"rubbish")
    assert [entry["samples"] for entry in store.snapshots() if entry["name"] == "good"] == [None]
    with pytest.raises(BadFile):
        store.load("good")


@pytest.mark.parametrize("name", ["latest", "auto-000009", "saved-1", "../up", ""])
def test_reserved_and_unsafe_checkpoint_names_are_refused(store, name):
    with pytest.raises(BadName):
        store.save(name)


def test_the_snapshots_that_a_restart_needs_cannot_be_removed(store):
    with pytest.raises(BadName, match="automatic"):
        store.remove("latest")


def test_disk_use_is_bounded_and_named_checkpoints_stay(folder, store, no_fsync, monkeypatch):
    monkeypatch.setattr(layout, "MAX_CHECKPOINTS", 2)
    for name in ("first", "second", "second"):
        store.save(name).result()
    with pytest.raises(LimitExceeded):
        store.save("third")
    for seed in range(25):
        teach(store, [seed])
        store.save().result()
    names = [entry["name"].split("-")[0] for entry in store.snapshots()]
    assert sorted(names) == ["auto"] * 3 + ["first"] + ["saved"] * 10 + ["second"]
    assert len(list(folder.path.rglob("*.journal"))) <= 3


@pytest.mark.parametrize("limit", ["timer", "MAX_REPLAY_S", "MAX_JOURNAL_BYTES", None])
def test_each_limit_on_the_journal_brings_a_snapshot(tmp_path, monkeypatch, limit):
    if limit and limit.isupper():
        monkeypatch.setattr(store_module, limit, 0)
    folder = Folder(tmp_path, snapshot_s=1e-9 if limit == "timer" else 1e9)
    store = folder.create("arm", Model(SPEC))
    teach(store, [0])
    store.maintain()
    assert store.load("latest").network.samples == (1 if limit else 0)
    store.close()
    folder.close()


def test_a_save_is_kept_though_the_clock_was_set_back(folder, store):
    for number in range(10):
        (folder.path / f"models/arm/saved-2999010{number}.safetensors").touch()
    assert store.load(store.save().result()["name"]).network.samples == 0
