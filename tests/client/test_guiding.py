"""`Dynamics.guide` on simulated arms that have no gains."""

import numpy as np
import pytest

from cmac_client.errors import Unsupported
from cmac_service import Model
from support.plants.soft_arm import SoftArm, poses, trained
from support.rigs.guiding import file_gravity, hand_share, release, sweep, worst_pose

NOISY = 2e-5, 0.01  # Five times the usual noise of a measured velocity.


@pytest.fixture(params=["step", "fit"])
def model(request):
    return trained("seven", through=request.param)


def test_a_hand_needs_a_third_of_what_it_needs_with_the_files_gravity(model):
    rival = file_gravity("seven", model.spec)
    assert hand_share("seven", model.dynamics().guide, rival, sweep("seven", seed=0)) < 1 / 3


def test_a_released_arm_stays_and_is_quiet_with_less_friction_and_a_noisy_velocity(model):
    for pose in poses("seven", 2, seed=0, share=1.25):
        drift, _, buzz = release("seven", model.dynamics().guide, pose, friction=1 / 1.3, noise=NOISY)
        assert drift < 0.002 and buzz < 0.05


def test_a_thrown_arm_never_speeds_up_and_comes_to_rest_when_friction_is_overestimated(model):
    pose, guide = poses("seven", 1, seed=1, share=0.3)[0], model.dynamics().guide
    energies = release("seven", guide, pose, speed=0.1, friction=1 / 1.3, noise=NOISY, seconds=7)[1]
    assert np.max(energies) < 1.05 * energies[0] and energies[-1] < 1e-3 * energies[0]


@pytest.mark.parametrize(
    ("source", "geometry", "seconds", "payload"),
    [("seven", False, 30, 0), ("two", False, 10, 0), ("seven", True, 1, 0), ("seven", True, 30, 3.0)],
)
def test_guiding_is_refused_where_the_learned_gravity_would_let_the_arm_run_away(
    evaluator, source, geometry, seconds, payload
):
    robot = trained(source, geometry, seconds=seconds).dynamics()
    pose = worst_pose(source, robot, seed=0, payload=payload)
    assert release(source, lambda q, v: robot.gravity(q, payload), pose, payload=payload)[0] > 0.02
    assert not robot.can_guide(payload)
    with pytest.raises(Unsupported, match="run away.*learn" + ".*geometry" * (not geometry)):
        evaluator(robot.numbers).guide(pose, 0 * pose, payload)


def test_guiding_is_refused_while_a_priors_guess_is_two_deviations_off():
    robot = trained("seven", seconds=5, seed=96).dynamics()
    assert release("seven", lambda q, v: robot.gravity(q), worst_pose("seven", robot, seed=96))[0] > 0.02
    assert not robot.can_guide()


@pytest.mark.parametrize("frictions", [0.2, 1.5])
def test_guiding_is_refused_if_a_cable_would_pull_the_arm_away(monkeypatch, frictions):
    def apply(arm, torque, healthy=SoftArm.apply):
        home, reach = arm.robot.space
        healthy(arm, torque, -frictions * arm.model.dof_frictionloss * ((arm.data.qpos - home) / reach) ** 3)

    monkeypatch.setattr(SoftArm, "apply", apply)
    robot = trained.__wrapped__("two", seconds=60).dynamics()
    drifts = [release("two", lambda q, v: robot.gravity(q), q)[0] for q in poses("two", 8, 0, 1.25)]
    assert robot.can_guide() == (max(drifts) < 0.002) == (frictions < 1)


def test_a_gears_friction_is_learned_with_its_load_and_not_cancelled_where_it_bears_none(monkeypatch):
    def apply(arm, torque, healthy=SoftArm.apply):
        arm.model.dof_frictionloss = unloaded + 0.15 * np.abs(arm.gravity(arm.data.qpos))
        healthy(arm, torque)

    arm = SoftArm("two")
    unloaded, speed = arm.model.dof_frictionloss.copy(), np.array([0.5, 0.5])
    monkeypatch.setattr(SoftArm, "apply", apply)
    model = trained.__wrapped__("two", seconds=60)
    robot = model.dynamics()
    for q in poses("two", 8, seed=0):
        forth, back = model.predict([[*q, *way, 0, 0] for way in (speed, -speed)])
        true = arm.friction(speed) + 0.15 * np.abs(arm.gravity(q))
        assert (forth - back) / 2 == pytest.approx(true, rel=0.1)
        assert (np.abs(robot.gravity(q) - arm.gravity(q)) < 0.1 * unloaded).all()
        assert robot.guide(q, speed) - robot.gravity(q) == pytest.approx(0.7 * arm.friction(speed), rel=0.3)
    assert robot.friction(speed)[0] > 1.5 * arm.friction(speed)[0]


def test_a_model_that_has_learned_nothing_does_not_guide():
    assert not Model(trained("seven").spec).dynamics().can_guide()


def test_two_joints_need_no_geometry_once_they_have_learned_enough():
    robot = trained("two", geometry=False, seconds=150).dynamics()
    assert release("two", robot.guide, worst_pose("two", robot, seed=0))[0] < 0.002
