import numpy as np
import pytest
from numpy.testing import assert_allclose

from arm_demo.robot import load_robot
from arm_demo.trajectories import CYCLE_S, TRAJECTORIES, cyclic, wandering

ROBOT = load_robot("seven")
AT_REST = np.concatenate([ROBOT.space.home, np.zeros(14)])
TIMES = np.linspace(0.001, 60, 3000)

every_motion = pytest.mark.parametrize(
    "motion", [make(ROBOT.space, seed) for make in TRAJECTORIES.values() for seed in (0, 1)]
)


@every_motion
def test_velocities_and_accelerations_are_the_derivatives(motion):
    slopes = (motion(TIMES + 1e-6) - motion(TIMES - 1e-6)) / 2e-6
    assert_allclose(motion(TIMES)[:, 7:], slopes[:, :14], atol=1e-5)


@every_motion
def test_motion_starts_at_rest_and_stays_within_the_spec(motion):
    assert_allclose(motion(np.zeros(1))[0], AT_REST, atol=1e-12)
    states = motion(TIMES).reshape(-1, 3, 7)
    for j, joint in enumerate(ROBOT.spec(1000)["arm"]["joints"]):
        position, velocity, acceleration = states[:, :, j].T
        assert joint["position"][0] < position.min() <= position.max() < joint["position"][1]
        assert np.abs(velocity).max() <= joint["velocity"]
        assert np.abs(acceleration).max() <= joint["acceleration"]


def test_tasks_differ_but_can_follow_each_other_without_a_jump():
    a, b = cyclic(ROBOT.space, 0), cyclic(ROBOT.space, 1)
    assert np.abs(a(TIMES) - b(TIMES))[:, :7].max() > 0.5
    assert_allclose(a(np.array([CYCLE_S, 5 * CYCLE_S])), b(np.zeros(2)), atol=1e-12)


def test_wandering_never_comes_back_to_a_state():
    states = wandering(ROBOT.space, 0)(np.arange(2, 120, 0.05))[:, :14]
    assert min(np.linalg.norm(states[k + 20 :] - states[k], axis=1).min() for k in range(0, 2000, 20)) > 0.3
