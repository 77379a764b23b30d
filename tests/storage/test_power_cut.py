"""A kill spares the page cache and a power cut does not. Here only what was passed to fsync survives."""

import os
import stat
from pathlib import Path

import pytest

from cmac_service.model import Model
from cmac_service.storage.folder import Folder
from tests.storage.models import SPEC, assert_same, never_stored, restarted, teach

pytestmark = pytest.mark.skipif(not Path("/proc/self/fd").exists(), reason="reads descriptors through /proc")


class Disk:
    def __init__(self):
        self.synced = {}  # Inode -> a file's bytes, or a folder's names.
        self.held = []  # Open descriptors, so that no inode's number is used again.

    def fsync(self, descriptor):
        status = os.fstat(descriptor)
        self.held.append(os.open(f"/proc/self/fd/{descriptor}", os.O_RDONLY))
        if stat.S_ISDIR(status.st_mode):
            content = {entry.name: (entry.inode(), entry.is_dir()) for entry in os.scandir(descriptor)}
        else:
            content = os.pread(self.held[-1], status.st_size, 0)
        self.synced[status.st_ino] = content

    def cut(self, inode, target):
        target.mkdir()
        for name, (child, is_folder) in self.synced.get(inode, {}).items():
            if is_folder:
                self.cut(child, target / name)
            else:
                (target / name).write_bytes(self.synced.get(child, b""))
        return target


@pytest.fixture
def disk(monkeypatch):
    disk = Disk()
    monkeypatch.setattr(os, "fsync", disk.fsync)
    yield disk
    for descriptor in disk.held:
        os.close(descriptor)


def test_whatever_was_acknowledged_survives(disk, tmp_path):
    folder = Folder(tmp_path / "data")

    def cut(moment):
        return disk.cut(folder.path.stat().st_ino, tmp_path / moment)

    store = folder.create("arm", Model(SPEC))
    expected = {cut("created"): []}
    teach(store, range(3))
    store.flush()
    expected[cut("flushed")] = range(3)
    teach(store, range(3, 6))
    store.save("good").result()
    expected[cut("saved")] = range(6)
    teach(store, range(6, 9))
    store.flush()
    store.replace(store.load("good"))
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
