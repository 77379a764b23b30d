"""Arms as format 2 stores them. A change to the features that breaks this needs a migration."""

import json
from pathlib import Path

import pytest
from numpy.testing import assert_allclose

from cmac_service import Model

STORED = Path(__file__).parents[1] / "storage/formats/arms-2"


@pytest.mark.parametrize("name", ["geometry", "waves"])
def test_a_stored_arm_predicts_and_learns_as_it_did(name):
    model, expected = (
        Model.load(STORED / f"{name}.safetensors"),
        json.loads((STORED / f"{name}.json").read_text()),
    )
    assert_allclose(model.predict(expected["x"], dt=0.01), expected["y"], atol=1e-9)
    model.update(expected["x"][0], [1.0, 2.0])
    assert_allclose(model.predict(expected["x"]), expected["y_after_a_sample"], atol=1e-9)
