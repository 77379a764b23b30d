"""Bad samples and bad specs get an error that names the cause, and change nothing."""

import subprocess
import sys

import numpy as np
import pytest
from numpy.testing import assert_array_equal

from cmac_client.errors import BadFile, BadInput, BadSpec, Frozen, NotFinite, TooLarge, WrongShape
from cmac_service import Model
from cmac_service.model import from_state
from support.oracles.closed_form import paper_spec, wave_samples

SPEC = paper_spec(2)
ROWS = [
    ([0.1], WrongShape, r"takes 2 values \(x0, x1\), got 1"),
    ([], WrongShape, "got 0"),
    ([[0, 0], [0]], WrongShape, "differ in length"),
    ([[[0, 0]]], WrongShape, r"shape \(1, 1, 2\)"),
    ([0, np.nan], NotFinite, "'x1' in x is nan"),
    ([[0, 0], [-np.inf, 0]], NotFinite, "'x0' in x, row 1, is -inf"),
    (np.array([0, np.nan], np.float32), NotFinite, "x1"),
    ([0, 2e12], TooLarge, "past the limit"),
    ([0, 10**400], TooLarge, "past the limit"),
    (["0", "nan"], BadInput, "must hold numbers"),
    ([0, None], BadInput, "got None"),
    ([0, 1j], BadInput, "must hold numbers"),
    (np.ma.array([0.0, 1.0], mask=[False, True]), BadInput, "masked entries"),
]


@pytest.fixture
def model():
    trained = Model(SPEC)
    trained.update(*wave_samples(SPEC, 30))
    return trained


@pytest.mark.parametrize(("x", "error", "message"), ROWS)
def test_a_refused_input_names_its_fault_and_leaves_no_trace(model, x, error, message):
    before = model.engine.state()[0]
    with pytest.raises(error, match=message):
        model.predict(x)
    with pytest.raises(error, match=message):
        model.update(x, [[1]] * 2 if len(x) == 2 and isinstance(x[0], list) else [1])
    for name, array in model.engine.state()[0].items():
        assert_array_equal(array, before[name])


def test_a_bad_last_target_refuses_the_whole_batch(model):
    x, y = wave_samples(SPEC, 3000)
    y[-1] = np.inf
    with pytest.raises(NotFinite, match="'y0' in y, row 2999"):
        model.update(x, y)
    with pytest.raises(WrongShape, match="x has 3000 rows and y has 5"):
        model.update(x, y[:5])
    assert model.status()["samples"] == 30


def test_any_array_of_numbers_is_taken(model):
    x = np.array([[0.5, -0.25], [0.0, 1.0]])
    unaligned = np.frombuffer(b"\0" + x.tobytes(), offset=1).reshape(2, 2)
    for same in x.tolist(), x.astype(np.float32), x.astype(">f8"), np.asfortranarray(x), unaligned:
        assert_array_equal(model.predict(same), model.predict(x))
    assert model.predict(np.empty((0, 2))).shape == (0, 1)


def test_a_frozen_model_refuses_updates_until_resumed(model):
    model.freeze()
    with pytest.raises(Frozen):
        model.update([0, 0], [1])
    model.resume()
    model.update([0, 0], [1])
    assert model.status()["samples"] == 31


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"inputs": [{"name": "x0", "min": 1, "max": 1}]}, "min below max"),
        ({"inputs": [{"name": "x0", "min": 0, "max": float("inf")}]}, "inputs.*max"),
        ({"outputs": [{"name": "y"}, {"name": "y"}]}, "2 outputs are named 'y'"),
        ({"terms": [{"inputs": ["x9"]}]}, "names 'x9', but the model has only 'x0', 'x1'"),
        ({"terms": [{"times": [["x0", "z"]]}]}, "names 'z'"),
        ({"terms": [{"inputs": ["x0", "x1"], "basis": "tent", "layers": 2}]}, "at least 3 layers"),
        ({"terms": [{"inputs": ["x0"], "resolution": [4, 4]}]}, "got 2 resolutions"),
        ({"capacity": 3}, "touches 4 weights, but the capacity is 3"),
        ({"colour": "red"}, "colour"),
    ],
)
def test_a_bad_spec_names_its_fault(change, message):
    with pytest.raises(BadSpec, match=message):
        Model(SPEC | change)


@pytest.mark.parametrize("name", ["following", "boxes", "slots.term", "tally.panels", "learner.diagonal"])
@pytest.mark.parametrize("value", [-7, 10**6])
def test_a_stored_table_that_points_astray_is_refused(model, name, value):
    arrays, meta = model.engine.state()
    arrays[name][:] = value
    with pytest.raises(BadFile):
        from_state(arrays, meta)


def test_a_model_loads_no_web_stack():
    code = "import sys, cmac_service; cmac_service.Model; print(*sys.modules)"
    loaded = subprocess.run(
        [sys.executable, "-c", code], capture_output=True, text=True, check=True
    ).stdout.split()
    assert "numba" in loaded
    assert not {"fastapi", "starlette", "uvicorn", "websockets"} & set(loaded)
