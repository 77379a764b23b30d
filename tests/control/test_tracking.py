"""Short versions of the closed-loop benchmark, with default settings."""

import numpy as np
import pytest

from arm_demo.rivals import Observer
from arm_demo.trajectories import cyclic, standstill, wandering
from arm_demo.trial import Trial
from arm_demo.tuning import classical_cmac
from cmac_service import Model
from tests.control.rig import ARMS, RATE, Rig, arm_spec, needed, rms, sines, swing


@pytest.mark.parametrize(("arm", "rate_hz"), [*((arm, RATE) for arm in ARMS), ("two", 1000)])
def test_beats_feedback_and_an_observer_before_and_after_a_payload(arm, rate_hz):
    ours, plain, observed = (Rig(arm, rate_hz=rate_hz) for _ in range(3))
    errors, alone = ours.errors(5), plain.alone(1)[0]
    rival = observed.errors(2, Observer(observed.robot, observed.simulation.conditions, 0.03, 1).step)
    assert errors[0] < rival[0]
    assert errors[2] < alone / 50
    assert errors[4] < rival[1] / 8

    ours.pick_up()
    loaded = ours.errors(6)
    assert loaded[2] < alone / 50
    assert loaded[3:].max() < 1.25 * loaded[2]
    assert ours.model.status()["load_changes"] == 1
    assert ours.model.status()["trips"] == 0


@pytest.mark.parametrize("arm", ["two", "six"])
def test_a_second_task_does_not_erase_the_first(arm):
    rig = Rig(arm)
    settled = rig.errors(4)[-1]
    rig.errors(4, reference=rig.simulation.reference(cyclic(rig.robot.space, 1)))
    assert rig.errors(1)[0] < 3 * settled
    assert rig.model.status()["load_changes"] == 0


def test_soft_gains_with_large_errors_do_not_mislead_it():
    ours, alone = (Rig(kp=0.011, kd=0.105, rate_hz=100) for _ in range(2))
    assert (ours.errors(5) < alone.alone(5) / 3).all()


def test_frozen_on_a_motion_that_never_repeats_it_halves_the_error_of_lms():
    def frozen_error(make):
        rig = Rig()
        motion = wandering(rig.robot.space, 0)
        controller = make(Trial(rig.robot, rig.simulation.conditions, motion, 1), rig)
        for cycle in range(6):
            if cycle == 5:
                controller.freeze()
            error = rig.run(controller.step, rig.simulation.reference(motion, cycle)).rms_mrad
        return error

    lms = min(frozen_error(lambda trial, _, r=rate: classical_cmac(trial, Model, r)) for rate in (0.5, 2, 8))
    assert frozen_error(lambda _, rig: rig.model) < lms / 2


def test_neither_a_long_run_nor_a_long_standstill_does_harm():
    rig = Rig()
    errors = rig.errors(30)
    settled = errors[10:15].mean()
    assert errors[15:].reshape(-1, 5).mean(axis=1).max() < 1.25 * settled
    rig.errors(30, reference=rig.simulation.reference(standstill(rig.robot.space)))
    assert rig.errors(1)[0] < 2 * settled
    assert rig.model.status()["trips"] == 0


@pytest.mark.parametrize("arm", ARMS)
@pytest.mark.parametrize("stress", [{"gains": 0.5}, {"gains": 2}, {"noise": 5}, {"delay_s": 0.012}], ids=str)
def test_no_cycle_is_worse_than_feedback_alone_in_a_loop_unlike_its_spec(arm, stress):
    rig = Rig(arm, **stress)
    assert (rig.errors(2) < Rig(arm, **stress).alone(1)).all()
    assert rig.model.status()["trips"] == 0


@pytest.mark.parametrize(("kp", "kd"), [(1, 0.35), (1 / 16, 1 / 4), (0.5, 2), (5, 1.6)])
def test_gains_that_are_underdamped_soft_overdamped_or_stiff_need_no_tuning(kp, kd):
    errors, alone = Rig(kp=kp, kd=kd).errors(3), Rig(kp=kp, kd=kd).alone(1)[0]
    assert errors[0] < alone / 2
    assert errors[2] < alone / 50


def test_a_motion_at_the_rate_limit_is_not_taken_for_ringing():
    rig = Rig("six", rate_hz=1000, seed=1)
    errors = rig.errors(3, reference=rig.simulation.reference(cyclic(rig.robot.space, 1)))
    assert errors[2] < errors[0] / 4
    assert rig.model.status()["slowdown"] == 1


def test_heavy_friction_is_not_taken_for_a_block():
    ours, plain = Rig(), Rig()
    for rig in (ours, plain):
        rig.simulation.model.dof_frictionloss[:] = 0.15 * rig.robot.torque
    assert ours.errors(3)[2] < plain.alone(1)[0] / 50


@pytest.mark.parametrize("count", [1, 12])
def test_the_model_itself_learns_the_true_dynamics(count):
    model, desired = Model(arm_spec(count), threads=1), sines(count, 8)
    swing(model.step, desired)
    assert rms(model.predict(desired) - needed(desired)) < 0.01 * rms(needed(desired))


def test_a_lagging_velocity_leaves_no_position_error():
    desired = sines(1, 16)
    errors, _ = swing(Model(arm_spec()).step, desired, velocity_lag=1)
    if_feedback_were_zeroed = 80 / 800 * rms(desired[:, 2]) / RATE
    assert rms(errors[-2 * RATE :]) < if_feedback_were_zeroed / 10


def test_steps_of_the_reference_are_not_taken_for_loads():
    desired = np.zeros((8 * RATE, 3))
    desired[:, 0] = 0.2 * (np.arange(len(desired)) // RATE % 2)
    model = Model(arm_spec())
    errors, _ = swing(model.step, desired, most=100)
    assert rms(errors) < rms(swing(lambda *_: 0, desired, most=100)[0])
    assert model.status()["trips"] == 0
