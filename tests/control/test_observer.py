"""The observer's design, against a simulation; and the plant, against MuJoCo."""

from dataclasses import replace

import mujoco
import numpy as np
import pytest
from numpy.testing import assert_allclose

from arm_demo.robot import load_robot
from cmac_service import Model
from support.plants.torque_arms import arm_from, rods
from support.plants.torque_plant import stepper
from support.rigs import torque_trials as trials


def grows(kp, kd, mass, time_s, own, roll_off_s, delay_s, dt=1e-4):
    """Whether a knock grows on a mass under PD and the observer's equation, both `delay_s` late."""
    q, v, d, a, sent, errors = 0.0, 1.0, 0.0, 0.0, [0.0] * (1 + round(delay_s / dt)), []
    for _ in range(15_000):
        feedback, acceleration = -kp * q - kd * v, sent.pop(0) / mass
        a += (-acceleration - a) * dt / roll_off_s
        d += (feedback + own * a) * dt / time_s
        sent.append(feedback + d)
        q, v = q + v * dt, v + acceleration * dt
        errors.append(abs(q))
    return max(errors[-3000:]) > max(errors[3000:6000])


@pytest.mark.parametrize(
    ("contact", "observer"), [("yield", (0.02, 0.5, 0.05)), ("resist", (0.012, 0.6, 0.01))]
)
@pytest.mark.parametrize("rotor", [0.0, -1.5])
def test_the_stated_delay_margin_is_where_the_loop_turns_unstable(joint, contact, observer, rotor):
    rig = replace(joint, arm=replace(joint.arm, rotor=joint.arm.rotor + rotor), contact=contact)
    assert rig.model().status()["delay_margin_s"] == [None]
    (margin,) = rig.trained(rig.task, 2)[0].status()["delay_margin_s"]
    loop = 600, 50, rig.plant().inertia[0], *observer
    assert not grows(*loop, 0.9 * margin)
    assert grows(*loop, 1.1 * margin)


@pytest.mark.parametrize("contact", ["yield", "resist"])
def test_the_stated_acceleration_does_not_time_the_observer(joint, contact):
    rig, errors = replace(joint, arm=replace(joint.arm, kd=np.array([20.0]))), []
    for acceleration in (11, 300):
        spec = rig.arm.spec(250, contact=contact)
        spec["arm"]["joints"][0]["acceleration"] = acceleration
        plant, step = rig.plant(), stepper(Model(spec))
        errors.append([plant.run(rig.task, step).mrad for _ in range(3)][-1])
    assert errors[1] < 2 * errors[0] < rig.alone(rig.task) / 10


def test_the_plant_has_mujocos_dynamics():
    arm, model = arm_from("seven"), load_robot("seven").arm.compile()
    data, mass = mujoco.MjData(model), np.empty((7, 7))
    data.qpos[:], data.qvel[:] = np.random.default_rng(0).normal(size=(2, 7))
    mujoco.mj_forward(model, data)
    mujoco.mj_fullM(model, data, mass)
    ours = arm.terms(data.qpos, data.qvel)
    assert_allclose(ours[0], mass, atol=1e-5)
    assert_allclose(ours[1], data.qfrc_bias, atol=1e-4)


def test_an_acceleration_far_past_its_range_does_not_hide_the_learned_inertia():
    rig = trials.Rig(rods(headroom=100))
    model, plant, step, _ = rig.trained(rig.task, 3)
    observers, least = model.engine.controller._law.parts.observers, []
    learned, shaking = observers["inertia"][0], np.sin(np.arange(125) / 5)[:, None]
    push = 150 * learned * shaking  # The spec's range ends at 11 rad/s².
    plant.run(rig.task[:125], lambda *tick: least.append(observers["inertia"][0]) or step(*tick), push=push)
    assert min(least) > learned / 2
