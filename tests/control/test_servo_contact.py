"""Position commands while a hand, a surface or a load acts on the arm."""

import math
from dataclasses import replace

import numpy as np
import pytest
from numpy.testing import assert_allclose

from arm_demo.trajectories import cyclic, moves, wandering
from cmac_service import Model
from cmac_service.control.position.log import learn_commands
from support.plants.servos import disturbed, servo_trial
from support.rigs.delayed_servo import RATE, SOFT, drive, path, rms, spec, taught
from support.rigs.servo_contact import carry, first_wipe, lean, path_of, wipe


@pytest.mark.parametrize("kind", ["blocked", "pushed"])
def test_contact_is_flagged_and_leaves_the_offset_as_it_would_have_been(kind):
    model, trial = Model(SOFT.spec(True)), replace(SOFT, cycles=5)
    errors, offsets = disturbed(trial, model, kind, 12, 14)
    _, free_offsets = disturbed(trial, Model(SOFT.spec(True)), "free", 12, 14)
    assert np.abs(errors[12 * RATE : 14 * RATE]).max() > 0.03
    assert np.abs(offsets - free_offsets).max() < 0.005
    assert model.status()["contacts"] >= 1
    assert (model.mode, model.status()["contact"]) == ("learning", False)


def test_a_joint_that_is_held_or_moved_by_hand_is_named_and_teaches_nothing():
    model, still = taught(), np.zeros((10 * RATE, 6))
    samples = model.samples
    for tick, row in enumerate(still):
        model.step(row, position=[0.1 * math.sin(tick / 20) + 0.2, -0.02])
    assert model.status()["outside_torque"][0] > 0.1
    for tick, row in enumerate(path(3, motion=wandering)):
        model.step(row, position=[1.0, 1.0 + 1e-5 * (tick % 2)])
    assert model.status()["blocked"] == ["a", "b"]
    assert (model.samples, model.mode) == (samples, "learning")


def test_a_push_too_small_to_be_contact_leaves_no_trace():
    trial = servo_trial("two", 125, 0.016, seed=1, cycles=5, tuning=(100, 1))
    share = 0.0012 * trial.robot.servos[0].kp / trial.robot.torque[0]
    pushed, free = (
        disturbed(trial, Model(trial.spec(True)), kind, 12, 14, share=share)[0] for kind in ("pushed", "free")
    )
    assert rms(pushed[12 * 125 : 14 * 125]) > 5 * rms(free[12 * 125 : 14 * 125])
    assert rms(pushed[16 * 125 :]) < 1.3 * rms(free[16 * 125 :])


@pytest.mark.parametrize("contact", ["yield", "resist"])
def test_a_load_that_stays_is_learned_when_resisting_or_told_to(contact):
    model = Model(spec(arm={"contact": contact}))
    drive(model, path(16))
    model.restart()
    errors, _ = drive(model, path(10, seed=1), sag=0.04)
    if contact == "yield":
        assert rms(errors[4 * RATE :]) == pytest.approx(0.04, rel=0.1)
        assert_allclose(model.status()["unexplained"]["torque"], -0.04, rtol=0.2)
        model.relearn()
        model.configure(rate_hz=RATE)  # That must not make it forget.
        errors, _ = drive(model, path(10, seed=1), sag=0.04)
    assert rms(errors[4 * RATE :]) < 0.004
    assert model.status()["load_changes"] == 0 or contact == "resist"


@pytest.mark.parametrize("is_trained", [True, False])
@pytest.mark.parametrize("depth", [0.001, 0.03])
def test_the_command_does_not_dig_into_a_rigid_stop(is_trained, depth):
    """The first joint cannot come within `depth` of its path. The force is the command's distance from it."""
    model, desired = taught() if is_trained else Model(spec()), path(120, seed=3, motion=wandering)
    sent, pressed, walls = [desired[0, :2]] * 3, [], desired[:, 0] - depth
    walls[: 2 * RATE] += np.linspace(0.2, 0, 2 * RATE)
    for row, wall in zip(desired, walls, strict=True):
        free = sent[-3] - 0.02 * is_trained
        pressed.append(max(free[0] - wall, 0))
        sent.append(row[:2] + model.step(row, position=[min(free[0], wall), free[1]]))
    alone = np.maximum(desired[:-3, 0] - walls[3:], 0).mean()
    assert np.mean(pressed[20 * RATE :]) < (1.25 * depth + 2e-4 if is_trained else 1.5 * alone)
    assert model.status()["contact" if is_trained else "contacts"]


@pytest.mark.parametrize(
    ("tuning", "seed", "axis", "hardness", "newtons"),
    [(40, 1, 2, 5, 2), (40, 1, 2, 1, 5), (40, 4, 2, 10, 10), (15, 4, 0, 3, 20), (40, 5, 0, 1, 60)],
)
def test_a_trained_model_presses_on_a_table_no_harder_than_a_frozen_one(
    tuning, seed, axis, hardness, newtons
):
    trial = servo_trial("six", 125, 0.016, seed=seed, motion=cyclic, tuning=(tuning, 1))
    force, frozen, flagged, mode = wipe(trial, trial.spec(newtons > 10), axis, hardness, newtons, 16)
    assert frozen == pytest.approx(newtons, rel=0.3)
    assert force < 1.25 * frozen + 3
    assert flagged > 0.5
    assert mode == "learning"


@pytest.mark.parametrize(
    ("seed", "geometry", "newtons", "hardness"),
    [(0, False, 10, 10), (0, True, 30, 3), (1, False, 60, 3), (3, True, 30, 10)],
)
def test_a_new_model_lets_go_of_a_surface_whose_error_it_cannot_learn_away(seed, geometry, newtons, hardness):
    trial = servo_trial("six", 125, 0.02, seed=seed, motion=cyclic, tuning=(40, 1))
    _, last, alone = first_wipe(trial, trial.spec(geometry), 2 * (seed % 2), hardness, newtons, 10)
    assert last < 1.5 * alone


@pytest.mark.parametrize("motion", [cyclic, moves])
def test_no_time_makes_a_yielding_model_adopt_a_load(motion):
    trial = servo_trial("two", RATE, 0.02, seed=2, motion=motion, tuning=(30, 0.8), encoder=0.0015)
    shares, status = carry(trial, trial.spec(True), trial.robot.payload_kg, 45)
    assert np.median(shares[-15:]) == pytest.approx(1, abs=0.05)
    assert status["unexplained"]


@pytest.mark.parametrize("give", [0.0022, 0.008])
@pytest.mark.parametrize("geometry", [True, False])
def test_a_lean_keeps_its_give_and_leaves_no_overshoot(give, geometry):
    trial = servo_trial("two", 125, 0.016, seed=2, motion=cyclic, tuning=(80, 1))
    kept, overshoot, flagged = lean(trial, trial.spec(geometry), 0, give)
    assert kept > 0.8
    assert overshoot < 0.25
    assert flagged > 0.8


@pytest.mark.parametrize("sag", [0.02, 0.1])
@pytest.mark.parametrize("motion", [moves, wandering])
def test_a_new_model_does_not_take_a_large_sag_for_a_surface(sag, motion):
    errors, _ = drive(Model(spec()), path(20, motion=motion), late=1, sag=sag)
    assert rms(errors[-4 * RATE :]) < sag / 20


@pytest.mark.parametrize("sag", [0.02, 0.1])
@pytest.mark.parametrize("rest_s", [0, 8])
def test_the_sag_of_a_joint_that_has_not_moved_is_no_contact_and_the_others_learn(sag, rest_s):
    model, desired = Model(spec()), path(20, motion=wandering) * [1, 0, 1, 0, 1, 0]
    errors, _ = drive(model, np.vstack([desired[:1].repeat(rest_s * RATE, axis=0), desired]), sag=sag)
    assert rms(errors[-4 * RATE :, 0]) < 0.002
    assert not model.status()["contact"]


@pytest.mark.parametrize("friction", [0.003, 0.01])
def test_friction_that_first_shows_at_a_late_reversal_is_learned_and_no_contact(friction):
    phases = np.arange(45 * RATE)[:, None] / RATE * [0.2, 0.25]
    desired = np.hstack([-np.cos(phases), [0.2, 0.25] * np.sin(phases), [0.04, 0.0625] * np.cos(phases)])
    model, position, errors = Model(spec()), desired[0, :2], []
    for row in desired:
        command = row[:2] + model.step(row, position=position)
        errors.append(row[:2] - position)
        position = position + (command - position - np.clip(command - position, -friction, friction)) / 3
    assert rms(errors[20 * RATE : 24 * RATE]) < friction / 5
    assert not model.status()["unexplained"]


@pytest.mark.parametrize("is_frozen", [True, False])
def test_a_model_from_a_log_flags_a_push_before_its_first_move(is_frozen):
    model, commanded = Model(spec()), path(20)[:, :2]
    learn_commands(model.network, [(commanded, commanded - 0.02)], 1 / RATE)
    if is_frozen:
        model.freeze()
    drive(model, np.zeros((5 * RATE, 6)), sag=0.06)
    assert model.status()["contact"]


def test_resuming_from_shadow_mode_in_mid_motion_is_no_contact():
    model, plant, desired = Model(SOFT.spec(False), mode="shadow"), SOFT.plant(), path_of(SOFT, 17)
    plant.run(model, desired[: 13 * RATE])
    model.resume()
    plant.run(model, desired[13 * RATE :])
    assert (model.status()["contacts"], model.mode) == (0, "learning")


def test_a_floor_that_carries_the_arm_is_contact_and_no_trip():
    """It holds the first joint above its path by the sag, so the servo alone would seem to be exact."""
    model, desired = taught(), path(8, seed=1, motion=wandering) / 20
    sent, floors = [desired[0, :2]] * 3, desired[:, 0] + 0.02
    floors[: 2 * RATE] -= np.linspace(0.1, 0, 2 * RATE)
    for row, floor in zip(desired, floors, strict=True):
        free = sent[-3] - 0.02
        sent.append(row[:2] + model.step(row, position=[max(free[0], floor), free[1]]))
    assert (model.mode, model.status()["contact"]) == ("learning", True)
    assert_allclose(sent[-1] - desired[-1, :2], model.predict(desired[-1]), atol=0.002)


@pytest.mark.parametrize("seed", [1, 2])
def test_a_lean_of_two_encoder_steps_keeps_its_give(seed):
    trial = servo_trial("two", RATE, 0.02, seed=seed, motion=wandering, tuning=(30, 0.8), encoder=0.0015)
    kept, overshoot, _ = lean(trial, trial.spec(True), 0, 0.003)
    assert kept > 0.8
    assert overshoot < 0.25
