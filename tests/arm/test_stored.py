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


def test_it_keeps_the_lengths_of_its_friction_when_it_is_saved_again(tmp_path):
    Model.load(STORED / "geometry.safetensors").save(tmp_path / "again.safetensors")
    model, expected = (
        Model.load(tmp_path / "again.safetensors"),
        json.loads((STORED / "geometry.json").read_text()),
    )
    assert_allclose(model.predict(expected["x"], dt=0.01), expected["y"], atol=1e-9)
    assert_allclose(model.network.memory_lengths[:3], [2e-4, 1e-3, 5e-3])
    assert Model(model.spec).network.memory_lengths[0] < 1e-4
