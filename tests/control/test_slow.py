"""Motion that is far slower than the joints can go, as in welding or gluing."""

import numpy as np
import pytest

from arm_demo.rivals import FeedbackOnly
from arm_demo.trajectories import wandering
from cmac_service import Model
from support.plants.servos import servo_trial
from support.plants.torque_arms import arm_from, moves, targets
from support.plants.torque_plant import HARSH, Loop
from support.rigs.torque_trials import Rig


def slowly(rig, times, count=2, share=1.0):
    """So many trapezoidal moves, each of which takes `times` seconds and goes a `share` of the usual way."""
    arm, rate_hz = rig.arm, rig.loop.rate_hz
    poses = arm.home + share * (targets(arm, count, rig.loop.seed) - arm.home)
    path = moves(poses, rate_hz * times, trapezoid=True) / np.repeat([1, times, times**2], len(arm.home))
    return path[path[:, len(arm.home) :].any(axis=1)]


@pytest.mark.parametrize("geometry", [True, False])
@pytest.mark.parametrize("seed", range(3))
def test_a_trained_model_goes_on_learning_from_joints_that_creep(geometry, seed):
    rig = Rig(arm_from("six"), Loop(noise=0.1, seed=seed), geometry)
    _, plant, step, _ = rig.trained(rig.task, 3)
    path = slowly(rig, 15, share=0.15)
    trace = plant.run(path, step)
    assert trace.mrad < rig.plant().run(path).mrad / 7 and not trace.contact.any()


@pytest.mark.parametrize(("name", "drive"), [("six", {}), ("six", HARSH), ("seven", {})])
def test_a_lean_is_no_load_where_the_motion_could_not_show_an_inertia(name, drive):
    rig = Rig(arm_from(name), Loop(**drive), geometry=True)
    model, plant, step, _ = rig.trained(rig.task, 3)
    plant.run(slowly(rig, 20, 1), step, spring=(0.01, 0, -1000 * rig.arm.payload_kg, 0))
    assert model.status()["load_changes"] == 0


@pytest.mark.parametrize("name", ["two", "six"])
@pytest.mark.parametrize("seed", [1, 3, 8])
def test_a_new_position_model_follows_no_worse_than_stiff_servos_alone(name, seed):
    def motion(space, seed):
        path = wandering(space, seed)
        return lambda times: path(0.03 * times) * np.repeat([1, 0.03, 0.03**2], len(space.home))

    trial = servo_trial(name, 30, 0, seed=seed, cycles=25, motion=motion, tuning=(100, 1), encoder=0.0015)
    errors = trial.errors(Model(trial.spec(False)))
    assert np.max(np.divide(errors, trial.errors(FeedbackOnly()))) < 1.1
