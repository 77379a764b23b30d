import os

import pytest

from cmac_service.model import Model
from cmac_service.storage.folder import Folder
from tests.storage.models import SPEC


@pytest.fixture
def folder(tmp_path):
    folder = Folder(tmp_path / "data")
    yield folder
    folder.close()


@pytest.fixture
def store(folder):
    store = folder.create("arm", Model(SPEC))
    yield store
    store.close()


@pytest.fixture
def no_fsync(monkeypatch):
    """For tests that restart hundreds of times, and cut no power."""
    monkeypatch.setattr(os, "fsync", lambda descriptor: None)
