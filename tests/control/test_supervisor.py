"""What trips, what does not, and what a trip leaves."""

from dataclasses import replace

import numpy as np
import pytest

from cmac_client.wire import Flag, Step
from cmac_service import Model
from cmac_service.model import from_state
from cmac_service.spec import load_spec
from support.plants.soft_arm import trained
from support.plants.torque_arms import arm_from, still
from support.plants.torque_plant import Loop, Plant, stepper
from support.rigs import contact_trials
from support.rigs import torque_trials as trials
from support.rigs.outages import Rider, local

BLAMED = {
    "feedforward subtracted": "wrong sign",
    "feedback negated": "dead or wrong sensor",
    "position dead": "dead or wrong sensor: the position",
}


@pytest.mark.parametrize("mode", trials.WIRED)
@pytest.mark.parametrize("fault", trials.FAULTS)
def test_every_wiring_fault_trips(joint, fault, mode):
    for position in {True, "position" in fault}:
        reason = trials.miswired(replace(joint, position=position), fault, mode)
        assert reason
        assert mode == "new" or reason.startswith(BLAMED.get(fault, "dead or wrong sensor: the velocity"))


@pytest.mark.parametrize("how", ["learning", "frozen", "learn=False", "repeated tick"])
def test_a_wrong_model_trips_whenever_its_output_is_on(joint, how, tmp_path):
    model, plant = joint.model(), joint.plant()
    model.update(
        np.tile(joint.task, (3, 1)), np.tile(-3 * joint.arm.needed(joint.task[::10]).repeat(10, 0), (3, 1))
    )
    if how == "frozen":
        model.freeze()

    def step(_, desired, feedback, velocity, __):
        number = 7 if how == "repeated tick" else None
        return model.engine.tick(
            Step(0, desired, feedback, velocity, number, None, None, None, 0, how != "learn=False")
        )

    assert not plant.run(joint.task, step).output[-100:].any()
    reason = model.reason
    assert (model.mode, model.status()["trips"]) == ("tripped", 1)
    assert reason.startswith("worse than feedback alone")
    for call in (model.freeze, model.restart, model.reset, model.shadow, model.freeze):
        call()
        assert not plant.run(joint.task[:100], stepper(model)).output.any()
        model.save(tmp_path / "model")
        assert model.reason == Model.load(tmp_path / "model").reason == reason
    model.resume()
    plant.run(joint.task, stepper(model))
    assert (model.mode, model.reason) == ("learning", None)


@pytest.mark.parametrize("mode", ["learning", "frozen"])
@pytest.mark.parametrize("position", [True, False])
def test_a_dead_sensor_leaves_gravity_on_and_the_weights_as_they_were(mode, position):
    rig = trials.Rig(arm_from("six"), geometry=position, position=position).softened()
    model, plant, step, _ = rig.trained(rig.task, 4)
    if mode == "frozen":
        model.freeze()
    path, seen = still(rig.arm.home, 250, 4), np.arange(6) > 0
    # Only the upright first joint moves, and not so far that it flings the others outwards.
    path[:, ::6] = (path + rig.task)[:, ::6] / 2
    healthy = [plant.run(path, step) for _ in range(2)][-1]
    before = model.predict(path[0])
    trace = plant.run(path, lambda k, desired, f, v, q: step(k, desired, f, v * seen, q))
    assert (model.mode, model.status()["holding"], model.status()["trips"]) == ("tripped", True, 1)
    assert trace.flags[-1] & (Flag.TRIPPED | Flag.SHADOW) == Flag.TRIPPED
    assert (healthy.height - trace.height).max() < 0.01
    assert np.abs(model.predict(path[0]) - before).max() < 0.002 * rig.arm.limit.max()
    assert np.abs(np.diff(trace.output, axis=0)).max() <= 16 + 1e-9
    assert from_state(*model.engine.state()).status()["holding"]
    model.shadow()
    assert not plant.run(path, step).output[-1].any()


@pytest.mark.parametrize("seed", [173, 203])
def test_a_dead_velocity_that_the_feedback_uses_is_no_wrong_sign_without_position(seed):
    rig = trials.Rig(arm_from("two"), Loop(seed=seed), position=False).softened()
    (model, plant, step, _), seen = rig.trained(rig.task, 2), np.array([1, 0])

    def dead(k, desired, feedback, velocity, position):
        push = rig.arm.kd * velocity * (1 - seen)
        return step(k, desired, feedback + push, velocity * seen, position).output + push, 0, 0

    plant.run(np.tile(rig.task, (4, 1)), dead)
    assert model.reason.startswith("dead or wrong sensor: the velocity") and model.status()["holding"]


def test_what_a_reversed_sensor_has_taught_is_not_in_the_gravity_after_its_trip():
    model, signs = from_state(*trained("two", False).engine.state()), np.ones(2)
    rider = Rider("two", local(lambda *tick, position: model.step(*tick, position=signs * position)), seed=2)
    at_rest = rider.rows[::100] * np.repeat([1, 0, 0], 2)
    for k in range(1500):
        if k == 625:
            before, signs[1] = model.predict(at_rest), -1
        rider.tick()
    assert model.status()["holding"] and rider.drop(625) < 0.01
    assert (np.abs(model.predict(at_rest) - before) / rider.arm.robot.kp).max() < 0.002  # rad


def test_an_oscillation_leaves_gravity_alone(pair):
    model = pair.changed(delay_s=0.07).trained(pair.task, 2)[0]
    assert model.reason.startswith("oscillation") and model.status()["holding"]
    moving = pair.task[len(pair.task) // 3]
    model.restart()
    outputs = [model.step(moving, [0, 0], moving[2:4]) for _ in range(50)]
    assert outputs[-1] == pytest.approx(model.predict(moving * np.repeat([1, 0, 0], 2)))


def test_gravity_that_does_harm_after_a_trip_is_taken_away(pair):
    model, plant, step, _ = pair.trained(pair.task, 2)
    plant.run(pair.task, lambda k, desired, f, v, q: step(k, desired, f, 0 * v, q))
    assert model.status()["holding"]
    trace = plant.run(np.tile(pair.task, (2, 1)), lambda *tick: (-step(*tick).output, 0, 0))
    assert "stays off" in model.reason
    assert (model.status()["holding"], trace.output[-1].any()) == (False, False)


@pytest.mark.parametrize("share", [0.8, 1.2])
def test_someone_who_carries_the_arm_does_not_take_its_gravity_away(pair, share):
    status, mrad = contact_trials.carry(pair, share)
    assert "lifts the arm" in status["reason"]
    assert (status["trips"], status["holding"], mrad < 2) == (1, True, True)


@pytest.mark.parametrize(("name", "geometry"), [("six", True), ("two", False)])
def test_gravity_stays_on_when_a_carried_arm_rests_and_shows_no_contact(name, geometry):
    status, _ = contact_trials.carry(trials.Rig(arm_from(name), Loop(seed=591), geometry), 1.0)
    assert (status["trips"], status["holding"]) == (1, True)


@pytest.mark.parametrize("wrong", ["rows", "payload"])
def test_a_model_that_is_told_something_wrong_in_mid_run_is_not_excused_by_its_past(wrong):
    rig = trials.Rig(arm_from("seven"), geometry=True)
    model, plant, _, _ = rig.trained(rig.task, 3)
    for _ in range(18 * (wrong == "rows")):
        model.update(rig.task, 4 * rig.arm.needed(rig.task))
    told = np.full(len(rig.task), 6 * rig.arm.payload_kg * (wrong == "payload"))
    trace = plant.run(rig.task, stepper(model, payload=told))
    assert model.reason.startswith("worse than feedback alone") and not trace.output[-1].any()


def test_a_sum_of_terms_has_no_payload_whose_changes_could_void_its_past(joint):
    arm = load_spec(joint.arm.spec(250)).model_dump(mode="json")
    model = Model({key: arm[key] for key in ("inputs", "outputs", "control")})
    joint.plant().run(np.tile(joint.task, (3, 1)), stepper(model))
    assert model.engine.controller._law._watch.carried_s.min() > 1


def test_a_sound_model_whose_output_is_tripled_from_the_start_loses_its_gravity():
    rig = trials.Rig(arm_from("two"))
    model, _, step, _ = rig.trained(rig.task, 3)
    model.restart()
    trace = rig.plant().run(rig.task, lambda *tick: (3 * step(*tick).output, 0, 0))
    assert model.reason.startswith("worse than feedback alone") and not trace.output[-1].any()


@pytest.mark.parametrize("cycles", [0, 3])
@pytest.mark.parametrize("extra", ["gravity", "the last output"])
def test_a_feedback_that_holds_the_whole_command_is_named(pair, extra, cycles):
    model, plant, step, _ = pair.trained(pair.task, cycles)
    last = np.zeros(2)

    def whole(k, desired, feedback, velocity, position):
        nonlocal last
        own = pair.arm.terms(desired[:2])[1] * (extra == "gravity")
        last = step(k, desired, feedback + own + last * (extra != "gravity"), velocity, position).output
        return own + last, 0, 0

    plant.run(np.tile(pair.task, (2, 1)), whole)
    assert model.reason.startswith("feedforward counted twice")
    assert not last.any()


@pytest.mark.parametrize("position", [True, False])
@pytest.mark.parametrize(("seed", "is_whole"), [(4, False), (5, False), (1, True)])
def test_a_second_feedforward_is_named_by_its_changes_alone(pair, seed, is_whole, position):
    """Gravity is a small part of these tasks' torque. Without `position`, its size does not show at all."""
    rig = replace(pair.changed(seed=seed), position=position)
    assert trials.doubled(rig, is_whole=is_whole).startswith("feedforward counted twice")


@pytest.mark.parametrize("pace", [0.9, 0.95, 1.05, 1.1])
def test_a_loop_that_runs_off_its_rate_without_position_has_no_second_gravity(pair, pace):
    rig = replace(pair, position=False).softened()
    model = Model(rig.arm.spec(250 * pace, rig.geometry), threads=1)
    rig.plant().run(np.tile(rig.shuttle, (4, 1)), stepper(model, False))
    assert model.reason is None


def test_a_second_gravity_is_named_although_it_soon_passes_for_contact():
    rig = trials.Rig(arm_from("seven"), geometry=True)
    assert trials.doubled(rig).startswith("feedforward counted twice")


@pytest.mark.parametrize("rise_s", [1, 4])
def test_a_hand_that_lifts_gains_far_softer_than_stated_is_no_second_gravity(pair, rise_s):
    """It lifts the arm just as far as a second gravity would under the stated gains."""
    rig = pair.changed(kp=0.1)
    model, plant, step, _ = rig.trained(rig.task, 3)
    path = still(rig.arm.home, 250, 12)
    share = 0.13 * np.clip(np.arange(len(path)) / (250 * rise_s), 0, 1)
    trace = plant.run(path, step, push=np.outer(share, rig.arm.terms(rig.arm.home)[1]))
    assert model.reason is None and np.abs(trace.error[-1]).max() > 0.005


@pytest.mark.parametrize("cycles", [0, 3])
def test_a_feedback_that_holds_the_last_output_is_named_on_a_stiff_arm_without_weight(cycles):
    rig = trials.Rig(arm_from("six"), geometry=True).changed(seed=1)
    (model, plant, step, _), last = rig.trained(rig.task, cycles), np.zeros(6)

    def whole(k, desired, feedback, velocity, position):
        last[:] = step(k, desired, feedback + last, velocity, position).output
        return last, 0, 0

    plant.run(rig.task, whole)
    assert model.reason.startswith("feedforward counted twice")


@pytest.mark.parametrize(("name", "integral_s"), [("seven", 1.5), ("two", 3)])
def test_an_integral_that_has_carried_the_arm_is_no_second_feedforward(name, integral_s):
    rig = trials.Rig(arm_from(name)).changed(seed=5, integral_s=integral_s)
    plant, model = rig.plant(), rig.model()
    alone = [plant.run(rig.task).mrad for _ in range(3)][-1]
    assert [plant.run(rig.task, stepper(model, True)).mrad for _ in range(4)][-1] < alone / 10
    assert model.reason is None


def test_a_load_that_triples_one_light_joints_torque_is_no_wrong_sign():
    rig = trials.Rig(arm_from("seven"))
    model, plant, step, _ = rig.trained(rig.task, 3)
    plant.run(rig.task, step, push=rig.arm.needed(rig.task) * [0, -0.3, 0, -0.5, 0, -2, 0])
    assert model.reason is None


@pytest.mark.parametrize("wrong", [4, 5, 6])
def test_one_reversed_output_of_a_trained_arm_trips_though_its_joint_is_light(wrong):
    rig, signs = trials.Rig(arm_from("seven")), np.where(np.arange(7) == wrong, -1, 1)
    model, plant, step, _ = rig.trained(rig.task, 3)
    model.restart()
    plant.run(np.tile(rig.task, (2, 1)), lambda *tick: (signs * step(*tick).output, 0, 0))
    assert model.reason.startswith("wrong sign")


def test_a_new_model_learns_once_its_wiring_is_mended(joint):
    model, plant, step, _ = joint.trained(joint.task, 0)
    plant.run(joint.task, lambda *tick: (-step(*tick).output, 0, 0))
    assert model.mode == "tripped"
    model.resume()
    assert [plant.run(joint.task, step).mrad for _ in range(3)][-1] < joint.alone(joint.task) / 30


def test_an_unstable_loop_trips_as_an_oscillation(joint):
    assert joint.changed(delay_s=0.07).trained(joint.task, 2)[0].reason.startswith("oscillation")


@pytest.mark.parametrize("seed", [60095, 60143])
def test_a_loop_that_rings_down_slowly_after_its_start_is_no_oscillation(seed):
    assert trials.any_loop(seed, 1)[2] is None


def test_a_loose_limit_does_not_hide_an_oscillation(joint):
    model = Model(replace(joint.arm, limit=np.array([8700.0])).spec(250))
    plant = Plant(replace(joint.arm, limit=np.array([250.0])), replace(joint.loop, delay_s=0.07))
    plant.run(np.tile(joint.task, (2, 1)), stepper(model))
    assert model.reason.startswith("oscillation")


def test_a_noisy_velocity_is_no_oscillation(joint):
    model, _, _, traces = joint.changed(rate_hz=1000, noise=15, differenced=True).trained(
        joint.changed(rate_hz=1000).task, 1
    )
    assert traces[0].feedback.std() > 0.2 * joint.arm.limit[0]
    assert model.reason is None


@pytest.mark.parametrize("position", [True, False])
@pytest.mark.parametrize("hold", [5, 25])
def test_held_targets_do_not_trip_and_do_no_harm(joint, hold, position):
    held = joint.task[::hold].repeat(hold, axis=0) * [1, 0, 0]
    model, _, _, traces = replace(joint, position=position).trained(held, 3)
    assert model.mode == "learning"
    assert max(trace.mrad for trace in traces) < 1.02 * joint.alone(held)


def test_a_longer_proof_trips_later(joint):
    def ticks(proof_s):
        model = Model(joint.arm.spec(250, supervisor={"proof_s": proof_s}))
        step = stepper(model)
        trace = joint.plant().run(joint.task, lambda k, d, f, v, q: step(k, d, f, -v, q))
        return np.argmax(trace.flags & 32 > 0)

    assert 0 < ticks(0.1) < ticks(0.5) - 150
