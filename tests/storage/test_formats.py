import json
import shutil
from pathlib import Path

import pytest
from numpy.testing import assert_allclose

from cmac_service.storage import modelfile
from tests.storage.formats.make import behaviour
from tests.storage.models import restarted


@pytest.mark.parametrize("version", range(1, modelfile.VERSION + 1))
def test_a_model_stored_in_each_format_loads_and_learns_as_it_did(tmp_path, version):
    home = shutil.copytree(Path(__file__).parent / f"formats/version-{version}", tmp_path / "models/arm")
    expected = json.loads((home / "expected.json").read_text())
    with restarted(tmp_path) as store:
        assert store.status()["recovery"] == []
        found = behaviour(store.model, expected["x"])
    assert (found["samples"], found["mode"]) == (expected["samples"], expected["mode"])
    for key in ("y", "y_after_a_sample"):
        assert_allclose(found[key], expected[key], atol=1e-9)
