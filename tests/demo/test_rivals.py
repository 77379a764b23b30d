"""A weak rival would flatter the learner, so each must do what its theory promises."""

from dataclasses import replace

import numpy as np
import pytest

from arm_demo.rivals import ComputedTorque, FeedbackOnly, Integral, LeadWithIntegral, Observer
from arm_demo.robot import load_robot
from arm_demo.simulation import Conditions
from arm_demo.trajectories import cyclic, standstill
from arm_demo.trial import Trial
from arm_demo.tuning import classical_cmac, search, tune_lead, tune_observer
from cmac_service import Model

ROBOT, CONDITIONS = load_robot("two"), Conditions(250)
TASK = Trial(ROBOT, CONDITIONS, cyclic(ROBOT.space, 0), 2)


@pytest.mark.parametrize("rival", [Integral(ROBOT, CONDITIONS, 0.1), Observer(ROBOT, CONDITIONS, 0.03, 1)])
def test_integrating_rivals_remove_the_sag_under_a_constant_load(rival):
    trial = replace(TASK, trajectory=standstill(ROBOT.space), payload_kg=0.3)
    assert trial.errors(rival)[-1] < trial.errors(FeedbackOnly())[-1] / 100


def test_the_tuned_lead_finds_the_servos_lag_and_its_integral_removes_the_sag():
    trial = replace(TASK, conditions=Conditions(50, 0.04), command="position", cycles=3)
    rival, settings = tune_lead(trial)
    kp, kd, smoothing_s = ROBOT.servos[0]
    lag_ms = 1000 * (0.04 + 0.5 / 50 + smoothing_s + kd / kp)
    assert float(settings.split()[2]) == pytest.approx(lag_ms, rel=0.1)
    assert trial.errors(rival)[-1] < trial.errors(FeedbackOnly())[-1] / 4
    still = replace(trial, trajectory=standstill(ROBOT.space))
    assert still.errors(LeadWithIntegral(np.zeros(2), 3, 50))[-1] < still.errors(FeedbackOnly())[-1] / 3


def test_computed_torque_leaves_the_share_of_error_by_which_its_masses_are_wrong():
    alone = TASK.errors(FeedbackOnly())[-1]
    assert TASK.errors(ComputedTorque(ROBOT, 1.0))[-1] < alone / 100
    assert TASK.errors(ComputedTorque(ROBOT, 0.8))[-1] == pytest.approx(0.2 * alone, rel=0.1)


def test_classical_cmac_learns_the_task_and_keeps_it_when_frozen():
    cmac, trial = classical_cmac(TASK, Model, 20), replace(TASK, cycles=3)
    learning = trial.errors(cmac)
    assert learning[-1] < min(learning[0], trial.errors(FeedbackOnly())[-1] / 10)
    cmac.freeze()
    assert TASK.errors(cmac) == TASK.errors(cmac)


def test_search_finds_an_optimum_between_the_points_of_its_grid_and_heeds_what_is_allowed():
    def cost(a, b):
        return np.log(a / 2.9) ** 2 + np.log(b / 0.37) ** 2

    axes = [1, 2, 4, 8], [0.25, 0.5, 1]
    assert search(cost, *axes) == pytest.approx((2.9, 0.37), rel=0.06)
    assert 5 <= search(cost, *axes, allowed=lambda a, b: a >= 5)[0] < 5.6


def test_observer_pays_for_its_margins_and_gets_them():
    trial = replace(TASK, conditions=Conditions(125))
    late = trial.stressed()["10 ms more delay"]
    careful, edgy = (tune_observer(trial, margins=margins).controller for margins in (True, False))
    assert trial.errors(edgy)[-1] < trial.errors(careful)[-1] < trial.errors(FeedbackOnly())[-1] / 5
    assert late.is_stable(careful)
    assert not late.is_stable(edgy)
