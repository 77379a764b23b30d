"""Faults of the wiring, the sensors and the arm."""

import numpy as np
import pytest

from cmac_service import Model
from tests.control.rig import RATE, Rig, arm_spec, needed, rms, sines, swing

FAULTS = {
    "feedforward subtracted": (lambda step, d, f, v: -step(d, f, v), "wrong sign"),
    "feedback negated": (lambda step, d, f, v: step(d, -f, v), "wrong sign"),
    "velocity negated": (lambda step, d, f, v: step(d, f, -v), "sensor"),
    "velocity dead": (lambda step, d, f, v: step(d, f, v * [1, 0]), "dead sensor"),
    "joints swapped": (lambda step, d, f, v: step(d, f, v[::-1]), "sensor"),
}


@pytest.mark.parametrize("healthy_cycles", [0, 2])
@pytest.mark.parametrize("fault", FAULTS)
def test_a_fault_stops_learning_fades_the_output_and_is_named(fault, healthy_cycles):
    rig, (wiring, named) = Rig(), FAULTS[fault]
    rig.errors(healthy_cycles)
    first = rig.run(lambda *row: wiring(rig.model.step, *row))
    status = rig.model.status()
    assert status["mode"] == "tripped"
    assert named in status["reason"]
    assert first.rms_mrad < 1.1 * Rig().alone(1)[0]
    assert (np.abs(np.diff(first.feedforward, axis=0)) <= 20 * rig.robot.torque / RATE + 1e-9).all()
    assert not rig.run(lambda *row: wiring(rig.model.step, *row)).feedforward.any()
    assert rig.model.status()["samples"] == status["samples"]


def test_only_resume_ends_a_trip_for_a_wrong_sign():
    rig = Rig()
    rig.run(lambda *row: -rig.model.step(*row))
    rig.model.freeze()
    rig.model.loop.begin()
    assert not rig.run().feedforward.any()
    rig.model.resume()
    assert rig.errors(2)[1] < Rig().alone(1)[0] / 50
    assert rig.model.status()["reason"] is None


def test_learning_goes_on_when_a_dead_sensor_comes_back():
    rig = Rig()
    rig.run(lambda d, f, v: rig.model.step(d, f, 0 * v))
    assert rig.model.status()["mode"] == "tripped"
    assert rig.errors(3)[2] < Rig().alone(1)[0] / 50


def test_an_oscillation_that_no_caution_cures_trips():
    rig = Rig("six", delay_s=0.02)
    rig.errors(2)
    assert rig.model.status()["mode"] == "tripped"
    assert not rig.run().feedforward.any()


def test_a_feedforward_that_the_feedback_has_to_cancel_trips():
    model, desired = Model(arm_spec()), sines(1, 4)
    model.update(desired, -15 * desired[:, 2:])
    arrays, meta = model.state()
    model = Model.from_state({**arrays, "loop.slowdown": np.array([32.0])}, meta)
    outputs = swing(model.step, desired)[1]
    assert model.status()["reason"].startswith("worse than feedback alone")
    assert not outputs[-1].any()


def test_a_feedback_that_keeps_ringing_is_named_as_an_oscillation():
    model = Model(arm_spec())
    for tick in range(5 * RATE):
        velocity = 0.25 * np.sin(90 * tick / RATE)
        model.step([0, 0, 0], [-80 * velocity], [velocity])
    assert model.status()["reason"].startswith("oscillation")


@pytest.mark.parametrize("arm", ["two", "six"])
def test_a_blocked_joint_winds_up_neither_the_output_nor_the_model(arm):
    rig = Rig(arm)
    settled, before = rig.errors(3)[-1], rig.model.predict(rig.task)
    rig.run(reference=rig.task[:300])
    data, outputs = rig.simulation.data, []
    held = data.qpos[1]
    for row in rig.task[300:]:
        data.qpos[1], data.qvel[1] = held, 0
        outputs.append(rig.run(reference=row[None]).feedforward[0, 1])
    assert rig.model.status()["blocked"] == [rig.robot.joints[1]]
    assert np.abs(outputs[RATE // 4 :]).max() < np.abs(before[:, 1]).max() + 0.1 * rig.robot.torque[1]
    assert (np.abs(rig.model.predict(rig.task) - before) < 0.02 * rig.robot.torque).all()
    assert rig.errors(2)[1] < 2 * settled


def test_a_pose_just_inside_a_wall_is_pushed_with_a_tenth_of_the_limit():
    model, noise = Model(arm_spec()), np.random.default_rng(0).normal(0, 2e-3, (20 * RATE, 1))
    outputs = [model.step([0, 0, 0], 2 - 80 * velocity, velocity) for velocity in noise]
    assert 5 < np.max(outputs[RATE:]) < 12
    assert abs(model.predict([0, 0, 0])[0]) < 2


def test_a_limit_below_the_load_still_helps():
    model, desired = Model(arm_spec(torque=10)), sines(1, 6)
    errors, outputs = swing(model.step, desired)
    assert np.abs(outputs).max() == 10
    assert rms(errors[-500:]) < 0.7 * rms(swing(lambda *_: 0, desired)[0][-500:])


def test_torque_that_was_never_applied_is_not_learned():
    def learned_peak(reports):
        model, desired, sent = Model(arm_spec()), sines(1, 8), [None]

        def step(row, feedback, velocity):
            output = model.step(row, feedback, velocity, applied=sent[0] if reports else None)
            sent[0] = np.clip(feedback + output, -26, 26)
            return output

        return swing(step, desired, most=26)[1].max() / needed(desired).max()

    assert learned_peak(reports=True) < 1.1
    assert learned_peak(reports=False) > 1.5


@pytest.mark.parametrize("column", ["feedback", "velocity"])
def test_one_wild_reading_passes_without_harm(column):
    rig = Rig()
    settled, ticks = rig.errors(3)[-1], iter(range(len(rig.task)))

    def step(desired, feedback, velocity):
        given = {"feedback": feedback, "velocity": velocity}
        if next(ticks) == 100:
            given[column] = [1e9, -1e9]
        return rig.model.step(desired, **given)

    assert rig.run(step).rms_mrad < 3 * settled
    assert rig.model.status()["trips"] == 0
