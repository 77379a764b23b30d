"""Settings change, and what was learned stays."""

import numpy as np
import pytest
from numpy.testing import assert_array_equal

from cmac_client.errors import BadInput, BadSpec, Busy, Conflict
from cmac_service import Model
from cmac_service.spec import parse_spec
from support.plants.traffic import Plant, arm_spec
from tests.spec.test_read_back import LINE, arm

ROWS = np.random.default_rng(0).uniform(-1, 1, (60, 6))
TORQUE = {"torque": [3, 900], "kp": 20, "kd": {"b": 9}, "rate_hz": 250, "contact": "resist"}


@pytest.mark.parametrize(
    ("written", "changes"),
    [
        (arm(), TORQUE),
        (arm({"link": {"mass": 2, "axis": [0, 1, 0], "center": [0.2, 0, 0]}}), TORQUE),
        (arm() | {"learner": {"kind": "lms"}}, TORQUE),
        (arm({"kp": None, "kd": None}), {"kp": 9, "kd": 1, "memory_s": 5, "supervisor": {"proof_s": 1}}),
        (arm(command="position"), {"offset": 0.01, "offset_rate": [1, 2], "rate_hz": 30}),
        (parse_spec(arm() | {"capacity": 999}).model_dump() | {"arm": None}, {"limit": 3, "kp": {"a": 5}}),
    ],
)
def test_a_model_predicts_and_learns_as_before_to_the_last_bit(written, changes, tmp_path):
    model, control = Model(written), Model(written)
    for each in (model, control):
        each.update(ROWS[:30], ROWS[:30, :2] / 50)
    model.shadow()
    model.configure(**changes)
    model.save(tmp_path / "model")
    loaded = Model.load(tmp_path / "model")
    assert loaded.spec == model.spec != control.spec and loaded.mode == "shadow"
    assert parse_spec(loaded.spec.written()) == model.spec
    for each in (model, loaded, control):
        each.update(ROWS[30:], ROWS[30:, :2] / 50)
    for each in (model, loaded):
        assert_array_equal(each.predict(ROWS), control.predict(ROWS))


def test_single_settings_and_the_edited_spec_give_what_a_new_model_would_have():
    edited = arm({"torque": 5}, contact="resist", supervisor={"large": 0.5, "proof_s": 1})
    by_name, whole = Model(arm({"torque_rate": 9}, supervisor={"large": 0.5})), Model(arm())
    by_name.configure(torque=np.array([5, 5]), torque_rate=None, contact="resist", supervisor={"proof_s": 1})
    whole.configure(edited)
    assert by_name.spec == whole.spec == parse_spec(edited)
    assert whole.spec.written() == edited


def test_gains_that_would_give_a_new_model_more_cells_leave_this_one_its_own():
    model = Model(arm())
    model.configure(kd=1)
    assert model.spec.written()["arm"]["cells"] == Model(arm()).spec.arm.cells
    assert parse_spec(arm({"kd": 1})).arm.cells != model.spec.arm.cells


@pytest.mark.parametrize(
    ("written", "changes", "error", "message"),
    [
        (arm(), arm({"velocity": 4, "torque": 5}), Conflict, r"`arm.joints\[0\].velocity`"),
        (arm(), arm(cells=50), Conflict, "`arm.cells`"),
        (arm(), arm(command="position"), Conflict, "`arm.command`"),
        (arm(), arm(angle_unit="deg"), Conflict, "`arm.angle_unit`"),
        (arm(), arm() | {"learner": {"kind": "lms"}}, Conflict, "`terms`"),
        (LINE, LINE | {"control": {"rate_hz": 10}}, Conflict, "`control`"),
        (arm(), {"contact": "resist", "velocity": 4}, BadSpec, "`velocity` cannot be configured"),
        (arm(), {"offset": 1}, BadSpec, "`offset` cannot be configured"),
        (arm(command="position"), {"torque": 1}, BadSpec, "`torque` cannot be configured"),
        (LINE, {"kp": 1}, BadSpec, "are limit, rate_limit$"),
        (arm(), {"torque": [1, 2, 3]}, BadSpec, "one for each of a, b"),
        (arm(), {"torque": {"c": 1}}, BadSpec, "names 'c'"),
        (arm(), {"contact": "resist", "torque": -1}, BadSpec, "torque"),
        (arm(), {"torque": float("nan")}, BadSpec, "finite"),
        (arm(), {"contact": "fight"}, BadSpec, "'yield' or 'resist', got 'fight'$"),
        (arm(), {"kp": None, "kd": None}, BadSpec, "unable to step"),
        (arm(), {}, BadSpec, "no setting was given"),
    ],
)
def test_anything_else_is_refused_by_its_name_and_changes_nothing(written, changes, error, message):
    model = Model(written)
    with pytest.raises(error, match=message):
        model.configure(changes)
    assert model.spec.written() == written


def test_a_spec_and_settings_together_are_refused():
    with pytest.raises(BadInput, match="not both"):
        Model(arm()).configure(arm(), torque=5)


def test_a_run_keeps_to_the_new_limits_from_the_next_tick_on():
    model, plant, outputs = Model(arm_spec(1)), Plant(1), []

    def step(*tick):
        outputs.append(model.step(*tick))
        return outputs[-1]

    plant.run(step, 1500)
    with pytest.raises(Busy, match="would jump"):
        model.configure(torque=abs(outputs[-1][0]) / 2)
    del outputs[:-1]
    model.configure(torque_rate=0.5)
    plant.run(step, 300)
    assert np.abs(np.diff(outputs, axis=0)).max() == pytest.approx(0.5 / model.spec.arm.rate_hz)
    model.restart()
    model.configure(torque=1, torque_rate=None)
    outputs.clear()
    plant.run(step, 300)
    assert np.abs(outputs).max() == 1


@pytest.mark.parametrize("torque", [400, 25_000])
def test_a_limit_that_is_never_reached_changes_nothing_of_what_a_loop_learns(torque, tmp_path):
    spec = arm({"torque": 2500, "torque_rate": 1000})
    model, control = Model(spec), Model(spec)
    model.configure(torque=torque)
    model.save(tmp_path / "model")
    errors = [Plant(2).run(each.step, 1000) for each in (control, model, Model.load(tmp_path / "model"))]
    assert errors == pytest.approx([errors[0]] * 3, rel=1e-6)
