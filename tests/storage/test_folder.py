import time

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from cmac_client.errors import BadFile, BadName, Conflict, UnknownModel
from cmac_service.model import Model
from cmac_service.storage.folder import Folder
from cmac_service.storage.names import from_disk, to_disk
from tests.storage.models import (
    SPEC,
    assert_same,
    load,
    never_stored,
    save,
    teach,
)


@pytest.mark.parametrize(
    "name", ["", ".", "..", "../x", "a/b", "a\\b", "a.", ".a", "a\n", "a\0", "é", "+a", "a" * 65]
)
def test_a_name_that_could_leave_the_folder_or_alias_another_is_refused(folder, name):
    for call in (folder.open, folder.delete, folder.recover, lambda name: folder.create(name, Model(SPEC))):
        with pytest.raises(BadName):
            call(name)


@settings(derandomize=True, database=None, deadline=None)
@given(st.from_regex(r"[aAzZ0][aAzZ0._-]{0,20}[aA_]", fullmatch=True))
def test_names_stay_apart_where_case_is_ignored(name):
    assert from_disk(to_disk(name).casefold()) == name


def test_the_folder_has_one_owner_at_a_time(folder):
    with pytest.raises(Conflict, match="another server"):
        Folder(folder.path)
    folder.close()
    Folder(folder.path).close()


def test_creating_never_overwrites(folder, store):
    with pytest.raises(Conflict):
        folder.create("arm", never_stored(range(3)))
    assert load(store, "latest").samples == 0
    assert not list((folder.path / "incoming").iterdir())


def test_a_deleted_model_comes_back_with_its_checkpoints(folder):
    for count in (2, 6):
        store = folder.create("Arm", Model(SPEC))
        save(store, "blank")
        teach(store, range(count))
        store.close()
        folder.delete("Arm")
    assert folder.names() == []
    store = folder.recover("Arm")
    assert_same(store.model, never_stored(range(6)))
    assert load(store, "blank").samples == 0
    with pytest.raises(Conflict):
        folder.recover("Arm")
    store.close()


def test_deleted_models_are_bounded_and_expire(folder, monkeypatch, no_fsync):
    for _ in range(5):
        folder.create("arm", Model(SPEC)).close()
        folder.delete("arm")
    assert len(list((folder.path / "deleted").iterdir())) == 3
    later = time.time() + 8 * 86400
    monkeypatch.setattr(time, "time", lambda: later)
    with pytest.raises(UnknownModel):
        folder.recover("arm")
    assert not list((folder.path / "deleted").iterdir())


def test_a_ruined_model_is_left_untouched_and_the_others_load(folder):
    for name in ("bad", "good"):
        folder.create(name, Model(SPEC)).close()
    ruined = sorted((folder.path / "models/bad").iterdir())
    for path in ruined:
        path.write_bytes(b"rubbish")
    with pytest.raises(BadFile, match="no snapshot is usable"):
        folder.open("bad")
    assert sorted((folder.path / "models/bad").iterdir()) == ruined
    folder.open("good").close()
