"""A velocity sensor fails on a soft arm's moving joint."""

import numpy as np
import pytest

from cmac_service.model import from_state
from support.plants.soft_arm import trained
from support.plants.torque_arms import random_loop
from support.plants.torque_plant import Plant, stepper
from support.rigs import torque_trials as trials
from support.rigs.outages import Rider, local

FAILS, SHOULDER = 625, 1


def copy_of(*source):
    return from_state(*trained(*source).engine.state())


def ride(rider, changes):
    """`changes` has the factors on the measured velocities, from some ticks on."""
    for k in range(2000):
        rider.seen = changes.get(k, rider.seen)
        rider.tick()
    return rider


def but(joint, factor=0.0):
    return np.where(np.arange(7) == joint, factor, 1.0)


@pytest.mark.parametrize("is_frozen", [False, True])
@pytest.mark.parametrize(("joint", "geometry"), [(0, True), (SHOULDER, True), (SHOULDER, False), (3, True)])
def test_the_arm_stays_up_before_and_after_the_trip(joint, geometry, is_frozen):
    model = copy_of("seven", geometry)
    if is_frozen:
        model.freeze()
    rider = ride(Rider("seven", local(model.step), seed=2), {FAILS: but(joint)})
    assert model.status()["holding"] and model.reason.startswith("dead or wrong sensor: the velocity")
    assert rider.drop(FAILS) < 0.01 and rider.farthest(FAILS) < 0.025
    exact = rider.replayed(lambda desired, *_, **__: rider.arm.torque(desired))
    assert exact.farthest(FAILS) > 0.05


def test_a_sensor_that_returns_keeps_the_arm_on_its_path_and_is_believed_again():
    model = copy_of("seven")
    rider = ride(Rider("seven", local(model.step), seed=2), {FAILS: but(SHOULDER), 1100: 1.0})
    assert model.status()["holding"] and rider.farthest(1100) < 0.01
    tick, twin = rider.ticks[-1], copy_of("seven")
    twin.freeze()
    sound = ride(Rider("seven", local(twin.step), seed=2), {}).ticks[-1]
    assert tick.feedforward == pytest.approx(sound.feedforward, abs=0.3)


@pytest.mark.parametrize("reading", ["dead", "stuck"])
def test_no_push_is_cancelled_where_the_loop_has_a_sensor_of_its_own(reading):
    model, read = copy_of("seven"), []

    def step(desired, feedback, velocity, position):
        read.append(velocity[SHOULDER] * (reading == "stuck"))
        if len(read) > FAILS:
            velocity[SHOULDER] = read[FAILS]
        return model.step(desired, feedback, velocity, position=position)

    rider = ride(Rider("seven", local(step), seed=2), {})
    assert model.status()["holding"] and rider.farthest(FAILS) < 0.01


@pytest.mark.parametrize("factor", [0, -1])
def test_a_push_that_only_the_feedback_shows_is_not_cancelled_for_long(factor):
    """As where a drive closes the loop, and the host works its torque out from a misread velocity."""
    model = copy_of("seven")

    def step(desired, feedback, velocity, position):
        read = velocity * (but(SHOULDER, factor) if len(rider.ticks) > FAILS else 1)
        shown = feedback + rider.arm.robot.kd * (velocity - read)
        return model.step(desired, shown, read, position=position)

    rider = Rider("seven", local(step), seed=2)
    ride(rider, {})
    assert model.status()["holding"] and rider.farthest(FAILS + 500) < 0.02


@pytest.mark.parametrize("fault", ["jumps", "sticks"])
def test_a_position_that_fails_does_not_stand_in(fault):
    model, outputs = copy_of("seven"), []
    model.freeze()
    rider = Rider("seven", None, seed=2)
    rows = rider.rows[FAILS - 350 : FAILS - 150].reshape(-1, 3, 7)
    kp, wrong = rider.arm.robot.kp, rows[:, 0].copy()
    wrong[100:] = wrong[100:] + 0.05 * np.sign(rows[100, 1]) if fault == "jumps" else wrong[100]
    for positions in rows[:, 0], wrong:
        model.restart()
        steps = zip(rows, positions, strict=True)
        outputs.append([model.step(row.ravel(), kp * (row[0] - q), row[1], position=q) for row, q in steps])
    assert model.reason is None and np.allclose(outputs[0][-90:], outputs[1][-90:], atol=1e-9)


@pytest.mark.parametrize("seed", [200045, 400089])
def test_a_velocity_that_lags_in_a_loop_that_swings_has_not_failed(seed):
    arm, loop, task, start = random_loop(seed)
    model, plant = trials.Rig(arm, loop).model(), Plant(arm, loop, start)
    standins, step = model.engine.controller._law.parts.standins, stepper(model)
    for rows in np.array_split(np.tile(task, (2, 1)), 200):
        plant.run(rows, step)
        assert standins["doubt_s"].max() < 0.03
    assert loop.velocity_lag_s and model.reason is None


def test_a_rollback_after_the_trip_leaves_the_output_as_it_would_have_been():
    def outputs(rolls_back):
        models = [copy_of("seven")]
        rider = Rider("seven", local(lambda *tick, **more: models[-1].step(*tick, **more)), seed=2)
        for k in range(1400):
            rider.seen = but(SHOULDER) if k >= FAILS else 1.0
            if k == 1200 and rolls_back:
                models.append(from_state(*models[0].engine.state()))
                models[1].engine.take_over(models[0].engine)
            rider.tick()
        assert models[-1].status()["holding"]
        return np.array([tick.feedforward for tick in rider.ticks[1200:]])

    assert outputs(True) == pytest.approx(outputs(False), abs=0.05)
