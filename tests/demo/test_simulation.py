import time

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from arm_demo.pacing import Paced
from arm_demo.rivals import FeedbackOnly
from arm_demo.robot import BUILT_IN, load_robot
from arm_demo.simulation import Conditions, Simulation
from arm_demo.trajectories import cyclic, standstill
from arm_demo.trial import Trial

TWO = load_robot("two")


class Constant:
    def __init__(self, torque):
        self.torque, self.velocities = np.array(torque, float), []

    def step(self, desired, feedback, velocity):
        self.velocities.append(velocity)
        return self.torque


def weight_torque(position, payload_kg):
    """What holds the two-joint arm: rods of 1 kg × 0.3 m and 0.6 kg × 0.25 m, with the load at the end."""
    outer = (0.6 * 0.125 + payload_kg * 0.25) * np.cos(position.sum())
    inner = (1 * 0.15 + (0.6 + payload_kg) * 0.3) * np.cos(position[0])
    return -9.81 * np.array([inner + outer, outer])


@pytest.mark.parametrize("payload_kg", [0, 0.5])
def test_pd_sags_until_it_carries_the_arm_and_its_load(payload_kg):
    trial = Trial(TWO, Conditions(250, noise=0), standstill(TWO.space), 2, payload_kg)
    trace = list(trial.traces(FeedbackOnly()))[-1]
    assert_allclose(TWO.kp * trace.error[-1], weight_torque(trace.position[-1], payload_kg), rtol=0.01)


@pytest.mark.parametrize(("rate_hz", "delay_ms", "ticks"), [(1000, 0, 0), (1000, 7, 7), (250, 12, 3)])
def test_torque_arrives_after_the_delay_and_within_the_limit(rate_hz, delay_ms, ticks):
    simulation = Simulation(TWO, Conditions(rate_hz, delay_ms / 1000))
    one_tick, torques = simulation.reference(standstill(TWO.space))[:1], []
    for _ in range(ticks + 1):
        simulation.run(Constant([1e3, -1e3]), one_tick)
        torques.append(simulation.data.qfrc_actuator.tolist())
    assert torques == [[0, 0]] * ticks + [[18, -8]]


def test_sensors_are_noisy_and_the_seed_fixes_the_noise():
    robot = load_robot("six")  # Without gravity it stays where it is, and all that is measured is noise.

    def measured(seed):
        listener = Constant(np.zeros(6))
        Trial(robot, Conditions(250, noise=5, seed=seed), standstill(robot.space), 1).errors(listener)
        return np.array(listener.velocities)

    assert measured(1).std() == pytest.approx(0.01, rel=0.1)
    assert_array_equal(measured(1), measured(1))
    assert not np.array_equal(measured(1), measured(2))


@pytest.mark.parametrize("name", BUILT_IN)
def test_pd_alone_is_stable_in_every_stress_case(name):
    robot = load_robot(name)
    trial = Trial(robot, Conditions(250), cyclic(robot.space, 0), 2, robot.payload_kg, 1)
    assert len(trial.stressed()) == 4
    assert robot.notes == []


def test_far_too_much_delay_is_seen_as_unstable():
    assert not Trial(TWO, Conditions(250, 0.05), cyclic(TWO.space, 0), 1).is_stable(FeedbackOnly())


def test_paced_ticks_keep_their_period_and_do_not_rush_after_a_stall(monkeypatch):
    clock, ticks = [0.0], []
    monkeypatch.setattr(time, "monotonic", lambda: clock[0])
    monkeypatch.setattr(time, "sleep", lambda seconds: clock.append(clock.pop() + seconds))
    paced = Paced(FeedbackOnly(), 100)
    for work_s in [0.003, 0.003, 0.5, 0.003, 0.003]:
        paced.step(None, None, None)
        ticks.append(clock[0])
        clock[0] += work_s
    assert_allclose(ticks, [0, 0.01, 0.02, 0.52, 0.53])
    assert paced.late == 1
