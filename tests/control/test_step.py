"""The promises of one call: refusals, flags, late and missing ticks, pauses and stored state."""

from dataclasses import replace

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from cmac_client.errors import BadFile, BadInput, BadSpec, NotFinite, TooLarge, Unsupported, WrongShape
from cmac_client.wire import Flag, Step
from cmac_service import Model
from cmac_service.model import from_state
from support.plants.torque_arms import still
from support.plants.torque_plant import stepper

GENERAL = {
    "inputs": [{"name": name, "min": -size, "max": size} for name, size in (("q", 2), ("v", 3), ("a", 12))],
    "outputs": [{"name": "force", "limit": 87, "rate_limit": 1000}],
    "control": {"rate_hz": 250, "kp": [600], "kd": [50], "velocities": ["v"]},
}
PLAIN = Step(0, [0.6, 0, 0], [0.0], [0.0], None, None, None, None, 0, True)


def test_a_general_spec_learns_in_a_loop(joint):
    joint = replace(joint, arm=replace(joint.arm, dry=np.zeros(1)))  # Its terms cannot hold a step.
    plant, step = joint.plant(), stepper(Model(GENERAL), position=False)
    assert [plant.run(joint.task, step) for _ in range(4)][-1].mrad < joint.alone(joint.task) / 30


@pytest.mark.parametrize(
    ("change", "named"),
    [
        ({"control": None}, "control.rate_hz; control.kp; control.kd; control.velocities"),
        ({"outputs": [{"name": "force", "limit": 1}]}, "lacks: a rate_limit for 'force'"),
    ],
)
def test_step_is_refused_with_the_settings_that_it_lacks(change, named):
    with pytest.raises(Unsupported, match=named):
        Model(GENERAL | change).step([0, 0, 0], [0], [0])


@pytest.mark.parametrize(
    "change",
    [{"kp": [1, 2]}, {"velocities": ["speed"]}, {"total_rate_limit": [1, 2]}, {"supervisor": {"proof_s": 0}}],
    ids=str,
)
def test_control_settings_are_validated(change):
    with pytest.raises(BadSpec, match=next(iter(change))):
        Model(GENERAL | {"control": GENERAL["control"] | change})


def test_a_position_needs_a_desired_one():
    with pytest.raises(BadInput, match="takes no position"):
        Model(GENERAL).step([0, 0, 0], [0], [0], position=[0])


@pytest.mark.parametrize(
    ("change", "error", "named"),
    [
        ({"desired": [0, np.nan, 0]}, NotFinite, "'j0.velocity' in desired"),
        ({"desired": [[0, 0, 0]] * 2}, WrongShape, "one row of desired"),
        ({"feedback": [np.inf], "elapsed": 1000}, NotFinite, "in feedback"),
        ({"feedback": [1, 2]}, WrongShape, "feedback takes 1 values"),
        ({"feedback": None}, BadInput, "needs feedback and velocity"),
        ({"velocity": [1e13]}, TooLarge, "in velocity"),
        ({"velocity": ["fast"]}, BadInput, "velocity must hold numbers"),
        ({"position": [np.nan]}, NotFinite, "in position"),
        ({"applied": [np.nan]}, NotFinite, "in applied"),
        ({"used": [np.nan]}, NotFinite, "in used"),
        ({"ahead": [0, 0, np.nan], "lead": 1}, NotFinite, "in ahead"),
        ({"lead": -1}, BadInput, "lead"),
        ({"elapsed": 0}, BadInput, "elapsed"),
        ({"elapsed": 1.5}, BadInput, "elapsed"),
        ({"payload": 1.0}, BadInput, "geometry"),
    ],
)
def test_a_refused_tick_leaves_no_trace(joint, change, error, named):
    model, task = joint.model(), joint.task[:60]
    plain = stepper(model)

    def step(*tick):
        for call in (model.engine.tick, model.engine.check_step):
            with pytest.raises(error, match=named):
                call(PLAIN._replace(**change))
        model.engine.check_step(PLAIN)
        return plain(*tick)

    assert_array_equal(joint.plant().run(task, step).output, joint.trained(task, 1)[3][0].output)


def test_flags_say_what_happened(joint):
    model = joint.model()
    model.update([[0.6, 0, 0]] * 20, [[50]] * 20)
    assert model.engine.tick(PLAIN).flags == Flag.LIMITED | Flag.NOT_LEARNED
    assert model.engine.tick(PLAIN._replace(desired=[9, 0, 0])).flags & Flag.CLAMPED
    assert not model.engine.tick(PLAIN._replace(desired=[1.59, 2.7, 0], lead=10)).flags & Flag.CLAMPED


@pytest.mark.parametrize("how", ["freeze", "learn=False"])
@pytest.mark.parametrize("position", [False, True])
def test_without_learning_the_output_is_the_prediction_for_when_it_acts(blind, position, how):
    blind = replace(blind, position=position).changed(velocity_lag_s=0.008)
    model, plant, _, _ = blind.trained(blind.task, 2)
    before = model.predict(blind.task, dt=1 / 250)
    if how == "freeze":
        model.freeze()
    trace = plant.run(blind.task, stepper(model, position, learn=how == "freeze"))
    assert_array_equal(model.predict(blind.task, dt=1 / 250), before)
    ticks = np.arange(len(before))
    later = ticks + 250 * model.status()["delay_s"] + 0.5
    ahead = np.column_stack([np.interp(later, ticks, column) for column in blind.task.T])
    assert np.median(np.abs(trace.output - model.predict(ahead, dt=1 / 250))) < 3e-3


@pytest.mark.parametrize("contact", ["yield", "resist"])
@pytest.mark.parametrize("how", [{"elapsed": 100}, {"tick": 0}, "restart"], ids=str)
def test_after_a_stop_in_contact_the_output_starts_from_zero_and_the_push_is_gone(joint, contact, how):
    model, plant = Model(joint.arm.spec(250, contact=contact)), joint.plant()
    hold, step = still(joint.arm.home, 250, 1), stepper(model)
    plant.run(np.tile(joint.task, (3, 1)), step)
    plant.run(hold, step, push=-30)
    if how == "restart":
        model.restart()
    first = model.engine.tick(PLAIN._replace(**{} if how == "restart" else how))
    assert abs(first.output[0]) <= 4
    assert not first.outside_torque.any()
    assert np.abs(joint.plant().run(hold, step).error).max() < 0.003


@pytest.mark.parametrize(("late", "kept"), [(1, 1.0), (4, 1.0), (2, 0.7)])
def test_late_replies_and_lost_ticks_cost_little(joint, late, kept):
    model, plant, replies, random = joint.model(), joint.plant(), {}, np.random.default_rng(0)
    used = np.zeros(1)

    def step(k, desired, feedback, velocity, position):
        nonlocal used
        used = replies.pop(k, used)
        if random.random() < kept:
            tick = Step(0, desired, feedback, velocity, k, None, used, None, late, True, position)
            replies[k + late] = model.engine.tick(tick).output
        if k % 5 == 0 and (samples := model.engine.take_samples()) is not None:
            model.network.learn(samples)
        return used, 0, 0

    trace = plant.run(np.tile(joint.task, (4, 1)), step)
    assert trace[-1000:].mrad < joint.alone(joint.task) / 30


@pytest.mark.parametrize(
    ("mode", "used", "first"), [("learning", 30, 26), ("learning", 1e3, 83), ("shadow", 30, 0)]
)
def test_a_new_run_goes_on_from_the_output_that_its_caller_has_kept_up(mode, used, first):
    output = Model(GENERAL, mode=mode).engine.tick(PLAIN._replace(used=[used])).output
    assert output == pytest.approx([first], rel=0.01)


def test_a_repeated_tick_is_not_learned(joint):
    model = joint.model()
    for _ in range(50):
        assert model.engine.tick(PLAIN._replace(tick=7)).flags & Flag.NOT_LEARNED
    assert model.engine.take_samples() is None
    assert "repeat" in model.status()["not_learning"]


def test_the_torque_that_really_acted_is_learned(joint):
    model, rows = Model(joint.arm.spec(250), mode="shadow"), still(joint.arm.home, 250, 2)
    for row in rows:
        model.step(row, [30.0], [0.0], applied=[10.0])
    assert_allclose(model.predict(rows[0]), 10, atol=1)


def test_a_loaded_model_starts_from_zero_and_goes_on_like_the_saved_one(joint):
    model = joint.trained(joint.task, 2)[0]
    loaded = from_state(*model.engine.state())
    model.restart()
    ours, theirs = (joint.plant().run(joint.task, stepper(each)).output for each in (loaded, model))
    assert abs(ours[0, 0]) <= 4
    assert_allclose(ours, theirs, atol=0.1)


def test_a_rollback_brings_the_adapted_state_and_keeps_the_output_and_the_mode(joint):
    running = joint.trained(joint.task, 3)[0]
    good, plant = running.engine.state(), joint.changed(noise=100).plant()
    last = plant.run(np.tile(joint.task, (2, 1))[:1300], stepper(running)).output[-1]
    assert running.engine.state()[0]["control.usual"] != good[0]["control.usual"]
    running.freeze()
    restored = from_state(*good)
    restored.engine.take_over(running.engine)
    assert restored.engine.state()[0]["control.usual"] == good[0]["control.usual"]
    assert (restored.mode, restored.status()["ticks"]) == ("frozen", running.status()["ticks"])
    assert abs(restored.step(joint.task[300], [0.0], [0.0]) - last) <= 4 + 1e-12


@pytest.mark.parametrize("value", [-1.0, np.nan])
def test_a_stored_state_that_is_out_of_range_is_refused(joint, value):
    arrays, meta = joint.model().engine.state()
    with pytest.raises(BadFile, match="usual"):
        from_state({**arrays, "control.usual": np.array([value])}, meta)


def test_recent_holds_the_last_tick(joint):
    model = joint.model()
    model.step([0.6, 0, 0], [1.0], [0.5], position=[0.5])
    fields = {name: model.engine.recent()[place] for name, place in model.engine.recent_fields.items()}
    assert_allclose([*fields["desired"], *fields["feedback"], *fields["error"]], [0.6, 0, 0, 1, 0.1])
    assert np.isnan(fields["applied"]).all()
