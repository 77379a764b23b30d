"""The promises of one call: limits, modes, refusals and stored state."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal

from cmac_client.errors import (
    BadFile,
    BadInput,
    BadSpec,
    Frozen,
    NotFinite,
    TooLarge,
    Unsupported,
    WrongShape,
)
from cmac_client.wire import Flag
from cmac_service import Model
from tests.control.rig import RATE, arm_spec, joint, needed, rms, sines, swing

GENERAL = {
    "inputs": [{"name": name, "min": -size, "max": size} for name, size in (("q", 1), ("v", 2), ("a", 5))],
    "outputs": [{"name": "force", "limit": 100, "rate_limit": 1000}],
    "control": {"rate_hz": RATE, "kp": [800], "kd": [80], "velocities": ["v"]},
}


def trained():
    model = Model(arm_spec())
    swing(model.step, sines(1))
    return model


def test_rate_limits_default_to_a_thousand_and_less_for_a_small_joint():
    joints = [joint("large", torque=300), joint("small", torque=12), joint("own", torque_rate=5000)]
    outputs = Model({"arm": {"joints": joints}}).spec.outputs
    assert [(output.limit, output.rate_limit) for output in outputs] == [(300, 1000), (12, 240), (100, 5000)]


def test_a_general_spec_with_the_settings_learns_in_a_loop():
    errors, _ = swing(Model(GENERAL).step, sines(1, 8))
    assert rms(errors[-500:]) < rms(swing(lambda *_: 0, sines(1))[0]) / 50


@pytest.mark.parametrize(
    ("spec", "named"),
    [
        ({**GENERAL, "control": None}, "control.rate_hz; control.kp; control.kd; control.velocities"),
        ({**GENERAL, "outputs": [{"name": "force", "limit": 1}]}, "lacks: a rate_limit for 'force'"),
        (arm_spec(kd=None), "lacks: control.kd"),
    ],
)
def test_step_is_refused_with_the_settings_that_it_lacks(spec, named):
    with pytest.raises(Unsupported, match=named):
        Model(spec).step([0, 0, 0], [0], [0])


@pytest.mark.parametrize("change", [{"kp": [1, 2]}, {"velocities": ["speed"]}, {"positions": ["v"]}], ids=str)
def test_control_lists_must_match_the_model(change):
    with pytest.raises(BadSpec, match=r"control\.(kp|velocities)"):
        Model({**GENERAL, "control": {**GENERAL["control"], **change}})


@pytest.mark.parametrize(
    ("change", "error", "named"),
    [
        ({"desired": [0, np.nan, 0]}, NotFinite, "'j0.velocity' in desired"),
        ({"desired": [[0, 0, 0]] * 2}, WrongShape, "one row of desired"),
        ({"feedback": [np.inf]}, NotFinite, "in feedback"),
        ({"feedback": [1, 2]}, WrongShape, "feedback takes 1 values"),
        ({"velocity": [1e13]}, TooLarge, "in velocity"),
        ({"velocity": ["fast"]}, BadInput, "velocity must hold numbers"),
        ({"applied": [np.nan]}, NotFinite, "in applied"),
        ({"used": [np.nan]}, NotFinite, "in used"),
        ({"ahead": [0, 0, np.nan], "lead": 1}, NotFinite, "in ahead"),
        ({"lead": -1}, BadInput, "lead"),
    ],
)
def test_a_refused_tick_leaves_no_trace(change, error, named):
    model, desired = Model(arm_spec()), sines(1, 0.4)

    def step(*row):
        with pytest.raises(error, match=named):
            model.loop.tick(**{"desired": [1, 1, 1], "feedback": [9], "velocity": [2], **change})
        return model.step(*row)

    assert_array_equal(swing(step, desired)[1], swing(Model(arm_spec()).step, desired)[1])


NUMBERS = st.floats(-1e12, 1e12) | st.floats(-50, 50)
ACTIONS = st.sampled_from(["freeze", "shadow", "resume", "reset", "update", None, None, None])


@settings(max_examples=25, deadline=None, derandomize=True)
@given(st.lists(st.tuples(ACTIONS, st.tuples(*[NUMBERS] * 6), st.integers(1, 20)), min_size=5, max_size=25))
def test_limits_hold_whatever_comes(script):
    model, outputs = Model(arm_spec()), [np.zeros(1)]
    for action, (q, v, a, feedback, velocity, applied), repeats in script:
        if action == "update":
            model.network.update([q, v, a], [np.clip(feedback, -300, 300)])
        elif action:
            getattr(model, action)()
        outputs += [model.step([q, v, a], [feedback], [velocity], applied=[applied]) for _ in range(repeats)]
    assert np.abs(outputs).max() <= 100
    assert np.abs(np.diff(outputs, axis=0)).max() <= 1000 / RATE + 1e-9
    Model.from_state(*model.state())


def test_flags_say_what_happened():
    model = Model(arm_spec())
    model.update([1, 0, 0], [50])
    assert model.loop.tick([1, 0, 0], [0], [0]).flags == Flag.LIMITED | Flag.NOT_LEARNED
    assert model.loop.tick([9, 0, 0], [0], [0]).flags & Flag.CLAMPED
    assert not model.loop.tick([1.5, 3, 0], [0], [3], lead=5).flags & Flag.CLAMPED
    model.shadow()
    assert model.loop.tick([1, 0, 0], [0], [0]).flags & Flag.SHADOW


@pytest.mark.parametrize("how", ["freeze", "learn=False"])
def test_without_learning_the_output_is_the_prediction(how):
    model, desired = trained(), sines(1, 2)
    before = model.predict(desired)
    if how == "freeze":
        model.freeze()
    outputs = [model.step(row, [30], [0], learn=how == "freeze") for row in desired]
    assert_array_equal(model.predict(desired), before)
    assert_allclose(outputs[20:], before[20:])


def test_shadow_learns_and_outputs_nothing():
    model, desired = Model(arm_spec()), sines(1, 8)
    model.shadow()
    assert not swing(model.step, desired)[1].any()
    assert rms(model.predict(desired) - needed(desired)) < 0.03 * rms(needed(desired))


def test_frozen_in_shadow_mode_it_stays_silent_until_resumed(tmp_path):
    model = trained()
    model.shadow()
    swing(model.step, sines(1, 1))
    model.freeze()
    model.freeze()
    model.save(tmp_path / "model")
    for frozen in (model, Model.load(tmp_path / "model")):
        samples = frozen.status()["samples"]
        assert not swing(frozen.step, sines(1, 1))[1].any()
        assert frozen.loop.tick([0, 0, 0], [0], [0]).flags == Flag.FROZEN | Flag.SHADOW | Flag.NOT_LEARNED
        assert (frozen.status()["mode"], frozen.status()["samples"]) == ("frozen", samples)
        with pytest.raises(Frozen):
            frozen.update([0, 0, 0], [1])
        frozen.resume()
        frozen.freeze()
        assert swing(frozen.step, sines(1, 1))[1].any()


def test_a_loaded_model_starts_from_zero_and_goes_on_like_the_saved_one():
    model = trained()
    loaded = Model.from_state(*model.state())
    model.loop.begin()
    outputs = swing(loaded.step, sines(1))[1]
    assert abs(outputs[0, 0]) <= 1000 / RATE
    assert_allclose(outputs, swing(model.step, sines(1))[1], atol=1e-8)


@pytest.mark.parametrize(("name", "value"), [("slowdown", 0.0), ("time_s", -1.0), ("lag_s", np.nan)])
def test_a_stored_loop_that_is_out_of_range_is_refused(name, value):
    arrays, meta = Model(arm_spec()).state()
    with pytest.raises(BadFile, match=name):
        Model.from_state({**arrays, f"loop.{name}": np.array([value])}, meta)
