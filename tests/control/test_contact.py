"""Hands, tables and loads."""

from dataclasses import replace

import numpy as np
import pytest
from numpy.testing import assert_allclose

from cmac_client.errors import Frozen
from support.plants.torque_arms import arm_from, rods, still
from support.plants.torque_plant import HARSH, Loop, stepper
from support.rigs import contact_trials
from support.rigs import torque_trials as trials


@pytest.mark.parametrize("moving", [False, True])
def test_a_hand_is_neither_fought_nor_learned(pair, moving):
    force, overshoot, after, reason = trials.hand(pair, moving)
    assert (force < 1.25, overshoot < 10, after < 1.5, reason) == (True, True, True, None)


@pytest.mark.parametrize("geometry", [False, True])
@pytest.mark.parametrize(("moving", "speed"), [(False, 7), (False, 11), (True, 11)])
def test_a_hand_that_shakes_the_arm_is_no_change_of_friction(geometry, moving, speed):
    rig = trials.Rig(arm_from("two"), geometry=geometry).softened()
    moved, flagged = contact_trials.shake(rig, rig.shuttle if moving else still(rig.arm.home, 250, 4), speed)
    assert moved < 0.03 and flagged > 0.3


def test_the_force_on_a_table_does_not_grow(pair):
    growth, reason = trials.table(pair, 4)
    assert growth < 1.1
    assert reason is None


@pytest.mark.parametrize(("newtons", "is_new"), [(2, False), (8, True), (60, False)])
def test_a_trained_model_slides_along_a_surface_as_a_frozen_one_does(pair, newtons, is_new):
    pair = replace(pair, arm=arm_from("two"), position=pair.geometry)
    force, flagged, reason = contact_trials.wipe(pair, newtons, 5, is_new)
    assert (force <= 1, flagged > 0.9, reason) == (True, True, None)


def test_a_light_surface_on_a_new_path_does_not_pass_for_a_poor_model():
    force, _, reason = contact_trials.wipe(trials.Rig(arm_from("seven"), Loop(250, seed=91)), 2, 10, True)
    assert (force <= 1, reason) == (True, None)


def test_short_touches_that_recur_do_not_add_up_without_geometry():
    assert contact_trials.dabs(trials.Rig(arm_from("six"), Loop(seed=71)), 10, 12) <= 1


def test_a_cause_that_is_found_after_five_seconds_does_not_undo_gravity_without_geometry():
    rig = trials.Rig(arm_from("seven"), Loop(seed=1023), position=False)
    assert rig.trained(rig.task, 3)[3][-1].mrad < rig.alone(rig.task) / 30


@pytest.mark.parametrize("seed", [1, 5])
def test_a_push_in_the_first_seconds_does_not_undo_gravity_without_geometry(seed):
    kept, flagged, _ = contact_trials.early_push(trials.Rig(arm_from("seven"), Loop(seed=seed)), 3)
    assert kept > 0.7 and flagged == 1


def test_a_cause_that_a_new_model_finds_undoes_nothing(monkeypatch):
    rig = trials.Rig(arm_from("seven"), geometry=True)
    model, plant, step, _ = rig.trained(rig.task[:20], 1)
    plant.run(rig.task[20:75], step)
    before = model.predict(rig.task[75])
    monkeypatch.setattr(model.engine.controller._law.explanations, "see", lambda *_: True)
    plant.run(rig.task[75:78], step)
    assert_allclose(model.predict(rig.task[75]), before, atol=0.05 * abs(before).max())


def test_ten_minutes_on_a_surface_change_no_weight():
    rig = trials.Rig(arm_from("two"), geometry=True).changed(rate_hz=100).softened()
    model, plant, step, _ = rig.trained(rig.task, 5)
    before = model.predict(rig.task)
    forces, flagged = contact_trials.slide(rig, plant, step, rig.task, 3, 151)
    assert (forces.max() < 1.25 * 3 + 3, flagged) == (True, 1)
    assert np.abs(model.predict(rig.task) - before).max() < 0.01 * rig.arm.limit.min()
    assert model.status()["unexplained"]["seconds"] > 595


def test_joints_that_stand_do_not_learn_a_surface_within_their_friction(pair):
    rig = replace(pair, arm=arm_from("six")).changed(rate_hz=100).softened()
    _, plant, step, _ = rig.trained(rig.task, 4)
    path = still(rig.arm.home, 100, 4)
    path[:, ::6] = rig.task[:, ::6]  # Only the upright first joint moves.
    plant.run(np.tile(path, (2, 1)), step)
    forces, _ = contact_trials.slide(rig, plant, step, path, 3, 30)
    assert forces[-1] < 1.25 * forces[0] + 1


@pytest.mark.parametrize("newtons", [5, 40])
def test_a_fresh_model_presses_little_harder_than_the_feedback_alone(pair, newtons):
    force, reason = contact_trials.first_wipe(
        contact_trials.weightless(replace(pair, arm=arm_from("two"))), newtons, 4
    )
    assert (force < 1.5, reason) == (True, None)


def test_what_a_surface_teaches_while_it_still_lies_on_the_path_is_undone_too():
    rig = trials.Rig(arm_from("seven"), Loop(seed=51))
    assert contact_trials.first_wipe(contact_trials.weightless(rig), 5, 3)[0] < 1.5
    assert contact_trials.wipe(rig, 2, 3, is_new=True)[0] <= 1


def test_someone_who_leans_keeps_the_same_give_and_is_reported(pair):
    pair = replace(pair, arm=arm_from("seven"))
    give, overshoot, status = contact_trials.lean(pair)
    assert 0.8 < give < 1.25
    assert overshoot < 0.25
    assert (status["contact"], status["load_changes"]) == (True, 0)
    weight = pytest.approx(pair.arm.payload_kg, rel=0.1) if pair.geometry else None
    assert status["unexplained"]["load_kg"] == weight


def test_friction_that_rises_is_learned(pair):
    rig = replace(pair, arm=rods(2, speed=20, damping=0.9, friction=0.1))
    model, plant, step, _ = rig.trained(rig.task, 4)
    plant.joints["dry"] *= 2
    assert [plant.run(rig.task, step).mrad for _ in range(3)][-1] < rig.alone(rig.task) / 100
    assert not model.status()["contact"]


def test_a_push_is_flagged_in_time(pair):
    assert trials.flag_delay(pair) <= 50


@pytest.mark.parametrize("drive", [{}, HARSH], ids=["rigid", "flexible"])
def test_free_motion_is_no_contact(pair, drive):
    assert trials.false_flags(pair.changed(**drive), 20) == (0, None)


@pytest.mark.parametrize("is_soft", [False, True])
def test_a_second_task_is_no_contact_on_an_arm_that_the_model_cannot_fit(pair, is_soft):
    rig = replace(pair, arm=arm_from("seven")).changed(seed=2, **HARSH)
    gain, flagged, reason = trials.new_task(rig.softened() if is_soft else rig)
    assert (gain > 30, flagged < 0.05, reason) == (True, True, None)


@pytest.mark.parametrize("seed", [497, 502, 515])
def test_repeating_one_task_does_not_spoil_the_model_for_the_next(pair, seed):
    gain, flagged, reason = trials.new_task(replace(pair, arm=arm_from("two")).changed(seed=seed, **HARSH))
    assert (gain > 30, flagged < 0.05, reason) == (True, True, None)


def test_minutes_of_new_moves_leave_a_model_without_geometry_no_worse():
    growth, contacts, reason = trials.long_run(trials.Rig(arm_from("seven"), Loop(100, seed=2)), 300, False)
    assert (growth < 1.5, contacts < 3, reason) == (True, True, None)


@pytest.mark.parametrize("moves_first", [False, True])
def test_a_new_model_that_waits_does_not_take_friction_for_a_contact(pair, moves_first):
    rig = replace(pair, arm=arm_from("seven")).changed(seed=5)
    first, rest = np.split(rig.shuttle, [500 * moves_first])
    path = np.vstack([first, still(rest[0, :7], 250, 5), rest, rig.shuttle])
    trace = rig.trained(path, 1)[3][0]
    assert trace[250:].mrad < rig.alone(path, 1) / 10
    assert not trace[-len(rig.shuttle) :].contact.any()


def test_an_error_at_rest_is_learned_and_not_taken_for_a_contact():
    assert trials.false_flags(trials.Rig(arm_from("six"), Loop(250, seed=81)), 30) == (0, None)


@pytest.mark.parametrize("contact", ["yield", "resist"])
def test_a_push_is_reported_and_resisted_only_if_asked(joint, contact):
    model, plant, step, _ = replace(joint, contact=contact).trained(joint.task, 3)
    hold = still(joint.arm.home, 250, 1)
    trace, status = plant.run(hold, step, push=20), model.status()
    assert_allclose(trace.reported[-50:].mean(), 20, atol=4)  # Friction may turn from −1.9 to 1.9 Nm.
    assert (status["contact"], status["contacts"], status["blocked"]) == (True, 1, ["j0"])
    assert_allclose(trace.error[-1], -20 / 600 * (contact == "yield"), atol=0.005)
    plant.run(joint.task[:400], step)
    assert not model.status()["contact"]


def test_an_arm_that_is_held_while_its_path_moves_learns_nothing(joint):
    model, plant, step, _ = joint.trained(joint.task, 3)
    before, height = model.predict(joint.task), joint.arm.heights([joint.arm.home])[0]
    plant.run(np.tile(joint.task, (2, 1)), step, spring=(2e4, 200, height, 0))
    assert np.abs(model.predict(joint.task) - before).max() < 1
    assert model.status()["load_changes"] == 0


def test_a_load_that_stays_is_learned(pair):
    gain, reason = trials.lasting_load(pair, pair.task)
    assert gain > (100 if pair.geometry else 20)
    assert reason is None


def test_without_geometry_a_load_waits_for_relearn(joint):
    model, plant, step, _ = joint.trained(joint.task, 3)
    waiting = [plant.run(joint.task, step, load=2.0).mrad for _ in range(4)][-1]
    assert np.abs(model.status()["unexplained"]["torque"]).max() > 1
    model.freeze()
    with pytest.raises(Frozen, match="relearn"):
        model.relearn()
    model.resume()
    model.relearn()
    assert [plant.run(joint.task, step, load=2.0).mrad for _ in range(2)][-1] < waiting / 50
    assert model.status()["unexplained"] is None


def test_going_live_from_shadow_mode_is_no_contact(pair):
    rig = pair.softened()
    model, plant = rig.model(), rig.plant()
    model.shadow()
    plant.run(np.tile(rig.task, (3, 1)), stepper(model))
    model.resume()
    assert not plant.run(rig.task, stepper(model)).contact.any()
    assert model.status()["contacts"] == 0


def test_an_unannounced_load_is_weighed():
    rig = trials.Rig(arm_from("seven"), geometry=True)
    model, plant, step, _ = rig.trained(rig.task, 3)
    plant.run(rig.task, step, load=2.0)
    assert model.status()["load_changes"] == 1
    assert model.status()["payload_kg"] == pytest.approx(2, rel=0.15)


@pytest.mark.parametrize("nm", [-3.0, -1.5, 1.5, 3.0])
def test_a_steady_torque_on_the_shoulder_is_no_load_at_the_elbow(nm):
    """In this swing, such a mass's inertia makes up for the change of its weight."""
    rig, speeds = trials.Rig(arm_from("two"), geometry=True), np.array([2.0, 3.1])
    phases = np.arange(25 * 250)[:, None] / 250 * speeds
    path = 0.3 * np.hstack([1 - np.cos(phases), speeds * np.sin(phases), speeds**2 * np.cos(phases)])
    model, plant, step, _ = rig.trained(path[:4000], 1)
    plant.run(path[4000:], step, push=[nm, 0])
    assert (model.status()["load_changes"], model.status()["contact"]) == (0, True)


@pytest.mark.parametrize(("told", "least"), [(True, 6), (False, 1.8)])
def test_pick_and_place_beats_the_observer(told, least):
    assert trials.pick_and_place(trials.Rig(arm_from("two"), geometry=True), told) > least


def test_a_payload_holds_until_another_is_given_or_the_run_restarts(joint):
    model = replace(joint, geometry=True).model()
    joint.plant().run(joint.task[:3], stepper(model, payload=[2.0, None, None]))
    assert model.status()["payload_kg"] == pytest.approx(2, abs=1e-3)
    model.restart()
    assert model.status()["payload_kg"] == pytest.approx(0, abs=1e-3)


def test_a_drag_that_comes_with_a_force_on_a_standing_joint_is_no_friction(pair):
    model, plant, step, _ = pair.trained(pair.task, 3)
    path, before = np.tile(pair.task, (3, 1)), model.dynamics().friction([0.5, 0.5])
    path[:, 1::2] = pair.arm.home[1], 0, 0
    push = 0.04 * pair.arm.limit * np.c_[-np.sign(path[:, 2]), np.ones(len(path))]
    assert plant.run(path, step, push=push)[-1000:].contact.mean() > 0.9
    assert_allclose(model.dynamics().friction([0.5, 0.5]), before, rtol=0.3)


@pytest.mark.parametrize("seed", range(3))
def test_a_new_model_learns_a_heavy_tool_that_its_file_leaves_out(seed):
    rig = trials.Rig(arm_from("seven"), Loop(seed=seed), geometry=True)
    trace = rig.plant().run(np.tile(rig.task, (2, 1)), stepper(rig.model()), load=2.5 * rig.arm.payload_kg)
    assert not trace[250:].contact.any()
