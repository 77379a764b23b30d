"""A kill spares the page cache and a power cut does not. Here only what was passed to fsync survives."""

import os
from pathlib import Path

import pytest

from cmac_service.model import Model
from cmac_service.storage.folder import Folder
from tests.storage.disks import Disk, unpack
from tests.storage.models import (
    SPEC,
    assert_same,
    never_stored,
    replace,
    restarted,
    save,
    teach,
)

pytestmark = pytest.mark.skipif(not Path("/proc/self/fd").exists(), reason="reads descriptors through /proc")


@pytest.fixture
def disk(monkeypatch):
    disk = Disk()
    monkeypatch.setattr(os, "fsync", disk.fsync)
    yield disk
    disk.close()


def test_whatever_was_acknowledged_survives(disk, tmp_path):
    folder = Folder(tmp_path / "data")

    def cut(moment):
        return unpack(disk.after_power_cut(folder.path), tmp_path / moment)

    store = folder.create("arm", Model(SPEC))
    expected = {cut("created"): []}
    teach(store, range(3))
    store.flush()
    expected[cut("flushed")] = range(3)
    teach(store, range(3, 6))
    save(store, "good")
    expected[cut("saved")] = range(6)
    teach(store, range(6, 9))
    store.flush()
    replace(store, "good")
    expected[cut("restored")] = range(6)
    teach(store, [6])
    store.close()
    expected[cut("stopped")] = range(7)
    folder.delete("arm")
    assert not list((cut("deleted") / "models").iterdir())
    folder.recover("arm").close()
    expected[cut("recovered")] = range(7)
    folder.close()

    for path, seeds in expected.items():
        with restarted(path) as again:
            assert_same(again.model, never_stored(seeds))
    assert_same(Model.load(tmp_path / "saved/models/arm/good.safetensors"), never_stored(range(6)))
