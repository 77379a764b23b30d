"""Position commands. The oracle is a servo of a few lines, whose inverse is known."""

import math

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal

from arm_demo.pacing import Paced
from arm_demo.rivals import FeedbackOnly
from arm_demo.trajectories import cyclic, moves, wandering
from arm_demo.tuning import tune_lead
from cmac_client import Client
from cmac_client.errors import BadInput, BadSpec
from cmac_service import Model
from cmac_service.control.position.log import learn_commands, servo_rows
from cmac_service.model import from_state
from cmac_service.storage import modelfile
from support.plants.servos import random_trial, servo_trial
from support.rigs.delayed_servo import RATE, SOFT, drive, path, rms, spec, taught
from support.rigs.servo_contact import long_run


def test_it_learns_the_taylor_series_of_a_delay_and_the_sag():
    lag = 3 / RATE
    for v, a in (1, 0), (-0.5, 0), (0.5, 3), (-1, 3):
        offset = taught().predict([0.2, 0.2, v, v, a, a])
        assert_allclose(offset, 0.02 + lag * v + lag**2 / 2 * a, atol=0.001)


@pytest.mark.parametrize("geometry", [True, False])
def test_new_moves_beat_the_servo_alone_and_the_best_lead_with_an_integral(geometry):
    model = Model(SOFT.spec(geometry))
    ours, alone = (rms(SOFT.errors(controller)[5:]) for controller in (model, FeedbackOnly()))
    assert ours < alone / 30
    assert ours < rms(SOFT.errors(tune_lead(SOFT, 5).controller)[5:]) / 3 or not geometry
    status = model.status()
    assert (status["command"], status["trips"], status["contacts"]) == ("position", 0, 0)
    assert rms(status["tracking_error"]) == pytest.approx(np.hypot(ours / 1000, 0.0015 / 12**0.5), rel=0.3)


@pytest.mark.parametrize("seed", range(12))
def test_no_cycle_is_worse_than_the_servo_alone(seed):
    trial = random_trial(seed, ["two"], [moves, wandering], 2)
    model = Model(trial.spec(seed % 2 == 0))
    assert (np.array(trial.errors(model)) <= trial.errors(FeedbackOnly())).all()
    assert model.mode == "learning"


@pytest.mark.parametrize("stands", [1, 2])
def test_a_reading_that_stands_still_trips_unless_one_blocked_joint_explains_it(stands):
    model = taught()
    _, offsets = drive(model, path(5, seed=2), sag=0.02, read=lambda q: np.r_[np.zeros(stands), q[stands:]])
    assert model.mode == ("tripped" if stands == 2 else "learning")
    if stands == 2:
        assert "no joint's reading changes" in model.reason
        assert not offsets[-1].any()


@pytest.mark.parametrize(
    "servo",
    [
        {"tuning": (20, 0.7), "ki": 0.7, "lead": 0.9},
        {"tuning": (40, 1.0), "ki": 2.5, "lead": 1.0},
        {"tuning": (40, 0.03)},
    ],
    ids=["soft with an integral", "stiff with an integral", "ringing"],
)
def test_a_servo_that_the_network_cannot_express_is_still_helped(servo):
    trial = servo_trial("two", 125, 0.008, seed=3, cycles=5, **servo)
    model = Model(trial.spec(False))
    shares = np.divide(trial.errors(model), trial.errors(FeedbackOnly()))
    assert shares.max() < 1
    assert rms(shares[2:]) < 0.3


@pytest.mark.parametrize("ki", [1.5, 4])
def test_the_lag_that_a_servos_own_integral_takes_back_is_learned(ki):
    class Integrating:
        total = 0.0

        def __call__(self, command):
            self.total += ki / RATE * (command - sent[-3])
            sent.append(command + self.total)
            return sent[-1]

    errors = []
    for controller in Model(spec()), FeedbackOnly():
        sent = [np.zeros(2)] * 3
        errors.append(rms(drive(controller, path(24), limit=Integrating())[0][16 * RATE :]))
    assert errors[0] < errors[1] / 7


def test_a_prediction_that_does_not_come_true_loses_its_authority_and_a_file_keeps_that():
    model, desired = Model(spec()), path(4, seed=1, motion=wandering)
    rows = path(20, motion=wandering)
    model.update(rows, -0.06 * rows[:, 2:4], dt=1 / RATE)  # The lag, with the wrong sign.
    drive(model, desired[: 2 * RATE])
    stored = from_state(*model.engine.state())
    stored.freeze()
    assert rms(stored.predict(desired)) > 0.005
    assert rms(drive(stored, desired)[1]) < rms(stored.predict(desired)) / 10


def test_the_error_does_not_grow_in_an_hour():
    trial = servo_trial("two", 20, 0.02, seed=2, motion=wandering, tuning=(20, 0.8), encoder=0.0015)
    errors, status = long_run(trial, trial.spec(False), 60)
    assert errors[2:].max() < 2 * errors[1]
    assert status["trips"] == 0


def test_a_precise_servo_does_not_learn_its_noise_on_a_repeating_task():
    trial = servo_trial("six", 125, 0.016, seed=2, motion=cyclic, tuning=(150, 1), smoothing_s=0.03)
    errors, _ = long_run(trial, trial.spec(False), 10)
    assert errors[-1] < 1.07 * errors[1]


def test_a_rollback_keeps_the_offset():
    running, desired = taught(), path(8, motion=wandering)
    offsets = drive(running, desired[:300], sag=0.02)[1]
    model = from_state(*running.engine.state())
    model.engine.take_over(running.engine)
    assert_allclose(
        model.step(desired[300], position=desired[300, :2]), 2 * offsets[-1] - offsets[-2], atol=2e-3
    )


@pytest.mark.parametrize("idle", [{"control": {"memory_s": 5}}, spec(arm={"supervisor": {"proof_s": 1}})])
def test_a_setting_that_does_nothing_is_refused_but_an_old_file_with_it_opens(idle, tmp_path, monkeypatch):
    with pytest.raises(BadSpec, match="does nothing with position commands"):
        Model(spec() | idle)
    arrays, meta = Model(spec()).engine.state()
    for key, table in idle.items():
        meta["spec"][key] |= {name: table[name] for name in table.keys() & {"memory_s", "supervisor"}}
    with monkeypatch.context() as patch:
        patch.setattr(modelfile, "VERSION", 2)
        modelfile.write(tmp_path / "old", arrays, meta)
    assert Model.load(tmp_path / "old").spec == Model(spec()).spec


def test_a_model_that_was_stored_with_fewer_products_keeps_its_own(tmp_path, monkeypatch):
    with monkeypatch.context() as patch:
        patch.setattr("cmac_service.arm.position_preset.LED_PRODUCTS", 1)
        drive(model := Model(spec()), path(8), sag=0.02)
        model.save(tmp_path / "old.model")
    loaded = Model.load(tmp_path / "old.model")
    assert_allclose(loaded.predict(path(4)), model.predict(path(4)), rtol=0, atol=0)
    assert rms(drive(loaded, path(8, seed=1), sag=0.02)[0][-2 * RATE :]) < 0.002


def test_a_told_payload_is_carried_at_once_the_second_time():
    plant, model, errors = SOFT.plant(), Model(SOFT.spec(True)), []

    class Told:
        def step(self, *given, position):
            return model.step(*given, position=position, payload=kg)

    for cycle, kg in enumerate([0, 0, 0.3, 0.3, 0, 0, 0.3]):
        plant.set_payload(kg)
        errors.append(plant.run(Told(), plant.reference(SOFT.trajectory, cycle)).error[RATE:])
    assert rms(errors[-1]) < 0.003


@settings(max_examples=25, deadline=None, derandomize=True)
@given(st.lists(st.lists(st.floats(-30, 30), min_size=8, max_size=8), min_size=2, max_size=40))
def test_whatever_comes_the_offset_keeps_its_limits_and_the_command_its_range(ticks):
    model, last = taught(), np.zeros(2)
    for tick in np.array(ticks) * [0.07, 0.07, 1, 1, 1, 1, 1, 1]:
        offset = model.step(tick[:6], position=tick[6:])
        command = tick[:2] + offset
        assert (np.abs(command) <= np.maximum(np.abs(tick[:2]), 2)).all()
        assert (np.abs(offset) <= 0.5).all()
        assert ((np.abs(offset - last) <= 3 / RATE + 1e-12) | (np.abs(command) > 2 - 1e-9)).all()
        last = offset


def test_shadow_mode_learns_as_well_and_adds_nothing():
    model = Model(spec(), mode="shadow")
    alone, offsets = drive(model, path(16))
    assert not offsets.any()
    model.resume()
    model.restart()
    assert rms(drive(model, path(4, seed=1))[0]) < rms(alone) / 30
    assert rms(model.status()["tracking_error_off"]) == pytest.approx(rms(alone), rel=0.4)


@pytest.mark.parametrize("how", ["frozen", "learn=False"])
def test_without_learning_the_offset_stays_on_and_the_weights_stay(how):
    model = taught()
    before = model.predict(path(2))
    if how == "frozen":
        model.freeze()
    errors, _ = drive(model, path(4, seed=1), sag=0.02, learn=how == "frozen")
    assert rms(errors[RATE:]) < 0.001
    assert_array_equal(model.predict(path(2)), before)


@pytest.mark.parametrize("frozen", [False, True])
@pytest.mark.parametrize("read", [np.negative, np.flip, np.degrees])
def test_a_wrong_sign_order_or_unit_trips(read, frozen):
    model = taught()
    if frozen:
        model.freeze()
    _, offsets = drive(model, path(20, seed=2), read=read)
    assert model.mode == "tripped"
    assert "sign, order and unit" in model.reason
    assert not offsets[-1].any()


@pytest.mark.parametrize("size", [0.4, 1])
@pytest.mark.parametrize("scale", [np.pi / 180, 0.01])
def test_a_reading_in_a_larger_unit_never_moves_the_arm_and_trips(scale, size):
    model = Model(spec(57.3, {"angle_unit": "deg"}))
    _, offsets = drive(model, 57.3 * size * path(40, motion=wandering), read=lambda q: scale * q)
    assert not offsets.any()
    assert "the command's unit" in model.reason


def test_one_joint_that_starts_on_a_stop_which_gives_a_little_is_no_trip():
    model, desired = taught(), path(20, motion=wandering) * [1, 0, 1, 0, 1, 0]
    drive(model, desired, read=lambda q: 0.03 * q)
    assert model.mode == "learning"


def test_a_model_of_a_slower_servo_trips():
    model = Model(spec())
    drive(model, path(12), late=8)
    model.freeze()
    model.restart()
    drive(model, path(4, seed=1), late=1)
    assert "tracks worse with the offset" in model.reason


def test_degrees_give_the_same_offsets_as_radians():
    per_radian = math.degrees(1)
    in_degrees = drive(Model(spec(per_radian, {"angle_unit": "deg"})), per_radian * path(6))[1]
    assert_allclose(in_degrees / per_radian, drive(Model(spec()), path(6))[1], atol=1e-6)


def test_a_periodic_joint_may_wrap_its_reading_and_has_no_end():
    model, desired = Model(spec(position=[-np.pi, np.pi], periodic=True)), path(16)
    desired[:, :2] += 3
    errors, _ = drive(model, desired, read=lambda q: (q + np.pi) % (2 * np.pi) - np.pi)
    assert rms(errors[-4 * RATE :]) < 0.001


def test_a_command_that_the_caller_changed_is_learned_from_applied():
    model, desired, sent = Model(spec()), path(16), [np.zeros(2)] * 3
    for row in desired:
        offset = model.step(row, position=sent[-3], applied=sent[-1])
        sent.append(row[:2] + offset / 2)
    assert_allclose(model.predict([0, 0, 1, 1, 0, 0]), 3 / RATE, atol=0.002)


def test_a_log_teaches_what_the_loop_would():
    commanded, model = path(20)[:, :2], Model(spec())
    measured = np.vstack([commanded[:1]] * 3 + [commanded[:-3]])
    learn_commands(model.network, [(commanded, measured)], 1 / RATE)
    rows = servo_rows(model.spec.arm, commanded, measured, 1 / RATE)
    assert rms((model.predict(rows.x, dt=1 / RATE) - rows.y)[rows.moving]) < rms(rows.y) / 100
    assert rms(drive(model, path(4, seed=1))[0]) < 0.001


def test_a_log_teaches_the_same_in_any_order_and_not_a_push():
    """The sag differs a little between the two stretches, so their mean is the best that a model can say."""
    noise = 1e-3 * np.random.default_rng(0).standard_normal((30 * RATE, 2))
    commanded = path(30, motion=wandering)[:, :2]
    stretches = [(commanded, commanded + noise - sag) for sag in (0.02, 0.0204)]
    stretches[0][1][15 * RATE : 17 * RATE] -= 0.05
    rows = servo_rows(Model(spec()).spec.arm, *stretches[1], 1 / RATE)
    for order in (1, -1):
        learn_commands((model := Model(spec())).network, stretches[::order], 1 / RATE)
        learned = model.predict(rows.x, dt=1 / RATE)[rows.moving]
        assert learned.mean() == pytest.approx(0.0202, abs=6e-5)
        assert learned.max() < 0.022


def test_what_belongs_to_torque_commands_is_refused():
    with pytest.raises(BadInput, match="needs position, and takes no feedback"):
        Model(spec()).step(np.zeros(6), np.zeros(2), np.zeros(2))
    general = {"inputs": [{"name": "x", "min": 0, "max": 1}], "outputs": [{"name": "y"}]}
    with pytest.raises(BadSpec, match="only the arm form"):
        Model(general | {"control": {"rate_hz": 50, "command": "position"}})


def test_a_server_learns_it_keeps_it_through_a_kill_and_serves_the_real_time_client(start_server):
    server, alone = start_server(), rms(drive(FeedbackOnly(), path(3, seed=1))[0])
    with Client(server.url) as client:
        client.create("servo", spec())
        with client.stream("servo") as stream:
            drive(stream, path(12))
        client.freeze("servo")
        before = client.predict("servo", path(2))
    server.kill()
    with Client(start_server().url) as client:
        assert_allclose(client.predict("servo", path(2)), before, atol=0.002)
        with client.realtime("servo") as model:
            assert rms(drive(Paced(model, RATE), path(3, seed=1))[0]) < alone / 2
