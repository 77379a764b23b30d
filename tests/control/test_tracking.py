"""How well it tracks: on repeating and new tasks, under other feedback laws, and in loops of every kind."""

from dataclasses import replace

import numpy as np
import pytest

from arm_demo.cogging import run_model, run_rival
from cmac_service import Model
from cmac_service.spec import load_spec
from support.plants.axes import random_axis
from support.plants.torque_arms import arm_from, rods, there_and_back
from support.plants.torque_plant import HARSH, Loop, stepper
from support.rigs import torque_trials as trials


def test_the_third_cycle_is_far_better_than_pd(pair):
    assert pair.trained(pair.task, 3)[3][-1].mrad < pair.alone(pair.task) / 300


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize("joints", [2, 3, 7])
def test_a_new_model_without_geometry_does_not_take_new_poses_for_contact(joints, seed):
    arm = (
        arm_from("seven") if joints == 7 else rods(joints, speed=20, damping=0.9, friction=0.02, headroom=1.5)
    )
    share, is_tripped = trials.roam(trials.Rig(arm, Loop(seed=seed)))
    assert share < 0.1 and not is_tripped


def test_new_targets_and_flexible_joints(pair):
    assert trials.new_targets(pair, 5) > 100
    assert trials.new_targets(pair.changed(**HARSH), 5) > 8


@pytest.mark.parametrize("position", [True, False])
@pytest.mark.parametrize("law", [law for law in trials.LAWS if "Cartesian" not in law])
def test_other_feedback_laws(joint, law, position):
    rig = replace(joint, position=position, arm=replace(joint.arm, limit=np.array([150.0])))
    gain, drift = trials.other_law(rig, law, 20)
    assert gain > 20
    assert drift < 1.5  # At the sensors' noise, single cycles of a steady loop differ twofold.


def test_cartesian_impedance():
    rig = trials.Rig(arm_from("seven"), geometry=True, position=False).changed(cartesian=True)
    assert rig.trained(rig.task, 3)[3][-1].mrad < rig.alone(rig.task) / 20


def test_gains_may_change_while_it_runs(joint):
    model, plant, step, _ = joint.trained(joint.task, 3)
    for gains in (0.2, 2.0, 0.5):
        assert plant.run(joint.task, step, gains=gains).mrad < joint.alone(joint.task, gains=gains) / 50
    assert model.status()["contacts"] == 0


@pytest.mark.parametrize(
    ("damping", "loop"), [(0.12, {}), (0.6, {"torque_lag_s": 0.01, "velocity_lag_s": 0.016})]
)
def test_the_first_cycle_is_no_worse_with_little_margin(damping, loop):
    rig = trials.Rig(rods(damping=damping, compensated=True), position=False).changed(**loop)
    assert rig.trained(rig.shuttle, 1)[3][0].mrad < rig.alone(rig.shuttle, 1)


def test_a_loop_that_only_friction_keeps_quiet_is_not_set_ringing(joint):
    """The encoder is on the link, behind a 24 Hz spring, so PD is unstable whenever the motor slides."""
    model, task = Model(joint.arm.spec(1000)), np.tile(there_and_back(joint.arm, 1000), (8, 1))
    link = motor = task[0, 0]
    link_speed = motor_speed = 0.0
    sent, errors, h = [0.0, 0.0], [], 2.5e-4
    for desired in task:
        errors.append(desired[0] - link)
        feedback = 600 * errors[-1] + 50 * (desired[1] - link_speed)
        sent.append(min(max(feedback + model.step(desired, [feedback], [link_speed])[0], -87), 87))
        for _ in range(4):
            spring = 15_200 * (motor - link) + 6.3 * (motor_speed - link_speed)
            link_speed += h * spring / 2
            motor_speed += h * (sent[-3] - spring - 2 * motor_speed)
            motor_speed -= min(max(motor_speed, -2 * h), 2 * h)
            link, motor = link + h * link_speed, motor + h * motor_speed
    assert model.mode == "learning"
    assert np.std(errors[-4000:]) < 2e-3  # Ringing reaches ten times that.


def test_random_loops_are_no_worse_than_pd_and_do_not_trip():
    loops = list(filter(None, (trials.any_loop(seed, 2) for seed in range(3000, 3024))))
    assert len(loops) > 10
    assert [loop for loop in loops if loop[0] > 1.02 or loop[2]] == []


@pytest.mark.parametrize("seed", [200487, 201083, 201768, 400847, 400973])
def test_a_first_guess_that_is_larger_than_a_light_task_needs_is_withheld_and_does_not_trip(seed):
    def unrestrained(law):
        law.parts.joints["restrained"] = 0

    assert trials.any_loop(seed, 2)[2] is None
    assert trials.any_loop(seed, 2, unrestrained)[2].startswith("worse than feedback alone")


@pytest.mark.parametrize("seed", [201944, 401134])
def test_an_arm_that_starts_with_a_swing_and_settles_slowly_does_not_trip(seed):
    _, last, reason = trials.any_loop(seed)
    assert reason is None and last < 0.5


def test_the_learned_mass_matrix_is_the_arms(pair):
    stepped, updated = trials.learned_inertia(pair.changed(noise=0))
    # One sine hardly tells inertia from free-form gravity.
    assert stepped < max(1.5 * updated, 0.05 if pair.geometry else 0.1)


@pytest.mark.parametrize(
    "seed",
    [4, 403, 509],
    ids=["a linear motor", "a table whose torque goes into its inertia", "one whose goes into cogging"],
)
def test_cogging_is_learned_for_new_moves_too(seed):
    axis = random_axis(seed)
    ours, rival = run_model(axis, Model(axis.spec())).errors, run_rival(axis).errors
    assert ours[-2] < 2 * rival[-2]
    assert ours[-1] < rival[-1] / 10


def test_cogging_that_makes_the_loop_swing_is_learned_within_four_cycles():
    axis = random_axis(601)
    errors = run_model(axis, Model(axis.spec())).errors
    assert errors[3] < errors[0] / 30


@pytest.mark.parametrize("seed", [102, 103])
def test_a_general_spec_with_default_terms_settles_far_below_pd(seed):
    axis = random_axis(seed)
    arm = load_spec(axis.spec()).model_dump(mode="json")
    model = Model({key: arm[key] for key in ("inputs", "outputs", "control")})
    errors = run_model(axis, model).errors
    alone = run_model(axis, Model(model.spec, mode="shadow")).errors
    assert errors[-2] < min(1.1 * min(errors), alone[-2] / 20)
    assert errors[-1] < alone[-1] / 5
    assert model.mode == "learning"


def test_a_periodic_joint_has_no_seam(joint):
    spec = joint.arm.spec(250)
    spec["arm"]["joints"][0] |= {"position": [-np.pi, np.pi], "periodic": True}
    model, task = Model(spec), joint.task + np.array([np.pi - 0.6, 0, 0])
    plant, step = joint.plant(), stepper(model)
    plant.state[0] = np.pi

    def wrapped(k, desired, feedback, velocity, position):
        desired = np.r_[(desired[0] + np.pi) % (2 * np.pi) - np.pi, desired[1:]]
        return step(k, desired, feedback, velocity, position % (2 * np.pi))

    assert [plant.run(task, wrapped) for _ in range(3)][-1].mrad < joint.alone(joint.task) / 50
    assert model.status()["tracking_error"][0] < 1e-3
