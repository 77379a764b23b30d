"""Bare targets with position commands. Every error is from the targets, and the rival is the bare servo."""

import sys
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from scipy.signal import butter, filtfilt

import cmac_client
import cmac_service
from arm_demo.robot import BUILT_IN
from arm_demo.trajectories import moves, wandering
from cmac_client import Smoother
from cmac_client.errors import BadInput, NotFinite, WrongShape
from cmac_service import Model
from cmac_service.model import from_state
from support.plants.servos import random_trial, servo_trial
from support.rigs.targets import Chunks, follow, kinds_of_targets

SPEED, ACCELERATION = 4, 40


def arm(rate_hz=30, **more):
    joint = {"name": "elbow", "position": [-1, 2], "velocity": SPEED, "acceleration": ACCELERATION} | more
    return {"arm": {"command": "position", "rate_hz": rate_hz, "joints": [joint]}}


def waves(times):
    return (0.35 * np.sin(1.3 * times) + 0.17 * np.sin(3.1 * times))[:, None]


def hand(seed, seconds=20):
    """Sweeps with strokes within them, through a coarse encoder, at 30 Hz."""
    noise = np.random.default_rng(seed).standard_normal((2, 30 * seconds + 200, 2))
    sweeps, strokes = (
        filtfilt(*butter(3, hz, fs=30), x, axis=0) for hz, x in zip((0.4, 2), noise, strict=True)
    )
    return np.round((1.5 * sweeps + 0.06 * strokes)[100:-100] / 0.0015) * 0.0015


def soft(rate_hz=30):
    trial = servo_trial("two", rate_hz, 0.03, seed=1, tuning=(25, 0.8), encoder=0.0015)
    spec = trial.spec(False)
    for joint in spec["arm"]["joints"]:
        joint |= {"velocity": SPEED, "acceleration": ACCELERATION}
    return trial, spec


@pytest.mark.parametrize(("rate_hz", "target_hz"), [(30, 30), (50, 30), (500, 30), (100, 10), (100, 100)])
@pytest.mark.parametrize("is_repeated", [True, False])
def test_targets_pass_as_they_came_and_their_speed_is_found(rate_hz, target_hz, is_repeated, monkeypatch):
    monkeypatch.setitem(sys.modules, "ruckig", None)
    numbers = np.arange(12 * rate_hz) * target_hz // rate_hz
    targets, smoother = waves(numbers / target_hz), Smoother(arm(rate_hz), [0.0], target_hz)
    is_new = np.diff(numbers, prepend=-1) > 0
    desired = np.array(
        [smoother.step(x if new or is_repeated else None) for x, new in zip(targets, is_new, strict=True)]
    )
    assert_array_equal(desired[:, :1], targets)
    times = numbers[-4 * rate_hz :] / target_hz
    coming = (waves(times + 0.1) - waves(times))[:, 0] / 0.1
    assert np.std(desired[-4 * rate_hz :, 1] - coming) < 0.25 * np.std(coming)


@pytest.mark.parametrize("rate_hz", [30, 36, 50, 125])
def test_targets_near_the_top_speed_pass_however_they_fall_on_the_ticks(rate_hz):
    targets = 0.98 * SPEED * (np.arange(rate_hz // 2) * 30 // rate_hz) / 30
    smoother = Smoother(arm(rate_hz), [0.0])
    assert_array_equal([smoother.step([target])[0] for target in targets], targets)


@pytest.mark.parametrize("rows", [30, 10])
def test_chunks_that_agree_pass_as_they_came(rows):
    targets, smoother, desired = waves(np.arange(200) / 30), Smoother(arm(), [0.0]), []
    for tick in range(150):
        if tick % 10 == 0:
            smoother.plan(targets[tick : tick + rows])
        desired.append(smoother.step())
    q, v, a = np.transpose(desired)
    assert_allclose(q, targets[:150, 0], atol=1e-12)
    if rows == 30:
        slope = np.gradient(targets[:, 0]) * 30
        assert_allclose(v[20:], slope[20:150], atol=0.01)
        assert_allclose(a[20:], (np.gradient(slope) * 30)[20:150], atol=0.05)


@pytest.mark.parametrize("rate_hz", [30, 100])
@pytest.mark.parametrize("rows", [30, 10])
def test_a_chunk_that_disagrees_comes_in_without_a_jump(rate_hz, rows):
    ramp, smoother = np.arange(60)[:, None] / 100, Smoother(arm(rate_hz), [0.0])
    smoother.plan(ramp[:rows])
    before = [smoother.step()[0] for _ in range(round(rate_hz / 3))]
    smoother.plan(ramp[10:] + 0.1)
    q = np.array(before + [smoother.step()[0] for _ in range(rate_hz)])
    assert np.abs(np.diff(q)).max() < 0.035  # Sent as it came, it would be 0.11.
    assert q[-1] == pytest.approx(0.1 + 0.1 + 0.3 * (1 - 1 / rate_hz), abs=1e-5)


def test_a_plan_ends_at_rest_on_its_last_row_and_a_target_or_a_restart_ends_it():
    smoother, ramp = Smoother(arm(), [0.0]), np.arange(20)[:, None] / 100
    smoother.plan(ramp)
    assert_allclose([smoother.step() for _ in range(30)][-1], [0.19, 0, 0])
    for end in (smoother.step, smoother.restart):
        smoother.plan(ramp + 0.19)
        smoother.step()
        end([0.19])
        assert_allclose([smoother.step() for _ in range(10)], [[0.19, 0, 0]] * 10)


@pytest.mark.parametrize("rate_hz", [30, 100])
def test_live_targets_take_over_from_a_plan_at_its_speed(rate_hz):
    ramp, smoother = np.arange(120)[:, None] / 100, Smoother(arm(rate_hz), [0.0])
    smoother.plan(ramp)
    for _ in range(2 * rate_hz):
        smoother.step()
    speeds = [smoother.step(ramp[60 + tick * 30 // rate_hz])[1] for tick in range(rate_hz // 2)]
    assert_allclose(speeds, 0.3, rtol=0.35)


@pytest.mark.parametrize("unit", ["rad", "deg"])
@pytest.mark.parametrize("is_swapped", [True, False])
def test_the_starting_pose_in_the_other_unit_is_refused_as_a_target(unit, is_swapped):
    size, spec = 57.3 if unit == "deg" else 1, arm()
    joint = {"position": [-6.3 * size, 6.3 * size], "velocity": size, "acceleration": size}
    spec["arm"] |= {"angle_unit": unit, "joints": [joint | {"name": name} for name in "abc"]}
    pose = size * np.array([5.0, -4.0, 2.0]) / (1 if unit == "rad" else 10)
    start, target = (pose, np.radians(pose) * [1.3, 1.1, 1])[:: -1 if is_swapped else 1]
    smoother = Smoother(spec, start)
    for call, targets in (smoother.step, target), (smoother.plan, [target] * 5):
        with pytest.raises(BadInput, match="degrees"):
            call(targets)
    assert_array_equal(smoother.step()[:3], start)
    smoother.step(np.flip(target))


def test_a_start_in_degrees_is_refused_if_the_limits_were_left_in_radians():
    spec = arm()
    spec["arm"]["angle_unit"] = "deg"
    with pytest.raises(BadInput, match="far outside"):
        Smoother(spec, [20.0])


@pytest.mark.parametrize("rate_hz", [30, 500])
@pytest.mark.parametrize("target", [0.7, 1.9, -4])
def test_a_far_target_is_approached_within_the_limits_and_not_led(rate_hz, target):
    smoother = Smoother(arm(rate_hz), [0.5])
    q, v, _ = np.array([smoother.step()] * 2 + [smoother.step([target]) for _ in range(rate_hz)]).T
    assert q[-1] == max(target, -1) and np.ptp(q) == abs(q[-1] - 0.5)
    assert np.abs(np.diff(q)).max() * rate_hz <= SPEED + 1e-9
    assert np.abs(np.diff(q, 2)).max() * rate_hz**2 <= ACCELERATION + 1e-6
    assert np.abs(v).max() < 0.4


@pytest.mark.parametrize("rate_hz", [30, 200])
def test_a_leader_that_starts_elsewhere_and_moves_away_is_caught_up_with(rate_hz):
    smoother, targets = Smoother(arm(rate_hz), [-1.0]), np.arange(1.5 * rate_hz) * 30 // rate_hz / 30 - 0.2
    q = np.array([smoother.step([target])[0] for target in targets])
    assert_array_equal(q[rate_hz:], targets[rate_hz:])


@settings(max_examples=60, deadline=None, derandomize=True)
@given(
    st.sampled_from([10, 30, 125]),
    st.lists(st.tuples(st.lists(st.floats(-5, 5), min_size=1, max_size=12), st.integers(0, 12)), max_size=12),
)
def test_any_targets_and_plans_keep_the_range_and_the_speed(rate_hz, calls):
    smoother, desired, last = Smoother(arm(rate_hz), [0.5]), [[0.5, 0, 0]], 0.5
    for rows, ticks in calls:
        smoother.plan(np.c_[rows])
        desired, last = desired + [smoother.step() for _ in range(ticks)], rows[-1]
    q, v, a = np.transpose(desired + [smoother.step() for _ in range(3 * rate_hz)])
    period = rate_hz / 30 + 1 if rate_hz > 30 else 1
    assert q.min() >= -1 and q.max() <= 2
    assert np.abs(np.diff(q)).max() <= SPEED * period / rate_hz + 1e-9
    assert np.abs(q[10:] - q[:-10]).max() <= SPEED * (9 + period) / rate_hz + 1e-9
    assert np.abs(v).max() <= SPEED and np.abs(a).max() <= ACCELERATION
    assert_allclose([q[-1], v[-1], a[-1]], [np.clip(last, -1, 2), 0, 0], atol=1e-7)


def test_a_periodic_joint_takes_the_shorter_way_through_a_plan():
    smoother, path = Smoother(arm(position=[-np.pi, np.pi], periodic=True), [3.0]), 3 + np.arange(30) / 30
    smoother.plan(np.c_[(path + np.pi) % (2 * np.pi) - np.pi])
    assert_allclose([smoother.step()[0] for _ in path], path)


@pytest.mark.parametrize(
    ("bad", "error"),
    [
        ([[0], [np.nan]], NotFinite),
        ([0, 1], WrongShape),
        (np.zeros((0, 1)), WrongShape),
        ([[0], [57]], BadInput),
        (np.zeros((10_001, 1)), BadInput),
    ],
)
def test_neither_a_refused_plan_nor_a_changed_array_changes_anything(bad, error):
    refusing, other, ramp = Smoother(arm(), [0.0]), Smoother(arm(), [0.0]), np.arange(20)[:, None] / 100
    other.plan(ramp.copy()), refusing.plan(ramp), other.step()
    ramp[:] = refusing.step()[:] = 1.5
    with pytest.raises(error):
        refusing.plan(bad)
    assert_array_equal(refusing.step(), other.step())


@pytest.mark.parametrize("rate_hz", [30, 100])
def test_no_kind_of_targets_is_followed_worse_than_by_the_bare_servo(rate_hz):
    trial, spec = soft(rate_hz)
    trained = Model(spec)
    follow(trial, spec, hand(0), 30, trained)
    for kind, targets in kinds_of_targets(trial, 30, 6).items():
        bare = follow(trial, spec, targets, 30)
        for model in Model(spec), from_state(*trained.engine.state()):
            so_far = np.cumsum(follow(trial, spec, targets, 30, model).errors ** 2)
            assert (so_far < 1.02 * np.cumsum(bare.errors**2)).all(), kind
            assert so_far[-1] < np.sum(bare.errors**2), kind
        assert_array_equal(follow(trial, spec, targets, 30, Model(spec, mode="shadow")).errors, bare.errors)


@pytest.mark.parametrize("seed", [1, 50, 73], ids=["late reading", "slow targets", "backlash"])
def test_what_cannot_be_foretold_costs_a_trained_model_next_to_nothing(seed):
    """These servos have an integral of their own, and little sag to gain from."""
    trial = random_trial(seed, ["two", "six"], [moves, wandering], 2)
    target_hz, spec = 10 if seed == 50 else 30, trial.spec(seed % 2 == 0)
    trained, kinds = Model(spec), kinds_of_targets(trial, target_hz, 8)
    follow(trial, spec, kinds_of_targets(trial, target_hz, 24)["smooth"][8 * target_hz :], target_hz, trained)
    for kind in "jitter alone", "a random walk", "small steps":
        models = None, from_state(*trained.engine.state())
        bare, ours = (follow(trial, spec, kinds[kind], target_hz, model).error() for model in models)
        assert ours < 1.025 * bare, kind


def test_a_motion_that_turns_into_jitter_soon_loses_its_lead():
    trial, spec = soft()
    model, moving = Model(spec), hand(0, 12) / 2
    targets = np.vstack([moving, moving[-1] + 0.02 * np.random.default_rng(0).standard_normal((150, 2))])
    bare, ours = (follow(trial, spec, targets, 30, each).errors ** 2 for each in (None, model))
    assert (ours.sum(axis=1).cumsum() <= bare.sum(axis=1).cumsum()).all()
    assert ours[-120:].mean() < bare[-120:].mean()


@pytest.mark.parametrize(("rate_hz", "real_hz"), [(50, 50), (200, 200), (60, 12)])
def test_targets_that_come_at_another_rate_than_stated_still_gain(rate_hz, real_hz):
    targets = waves(np.arange(15 * rate_hz) * real_hz // rate_hz / real_hz)
    model, smoother, late = Model(arm(rate_hz)), Smoother(arm(rate_hz), [0.0], 30), rate_hz // 10
    sent = [np.zeros(1)] * late
    for target in targets:
        desired = smoother.step(target)
        sent.append(desired[:1] + model.step(desired, position=sent[-late]))
    errors, bare = np.array(sent[:-late]) - targets, targets[late:] - targets[:-late]
    assert np.std(errors[-5 * rate_hz :]) < (0.2 if real_hz == rate_hz else 0.7) * np.std(bare)


def test_a_hand_is_followed_twice_as_well_live_and_ten_times_in_chunks_and_smoothness_trades():
    trial, spec = soft()
    model, bare = Model(spec), follow(trial, spec, hand(1), 30)
    follow(trial, spec, hand(0), 30, model)
    eager, usual, calm = (follow(trial, spec, hand(1), 30, model, smoothness=s) for s in (0.3, 1, 3))
    assert eager.error() < usual.error() < calm.error() < bare.error()
    assert eager.roughness() > usual.roughness() > calm.roughness()
    assert usual.error() < bare.error() / 2
    assert follow(trial, spec, hand(1), 30, model, Chunks()).error() < bare.error() / 10
    assert model.mode == "learning"


def test_the_manuals_loops_run(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("so101.xml").write_text(BUILT_IN["two"].read_text())
    page = (Path(__file__).parents[2] / "docs" / "position.md").read_text(encoding="utf-8")
    live, chunks = (part.split("```")[0] for part in page.split("```python")[1:])
    sent, targets = [np.zeros(2)] * 3, waves(np.arange(900) / 30).repeat(2, axis=1)
    names = {"cmac_service": cmac_service, "cmac_client": cmac_client, "targets": targets[:450]}
    names["robot"] = SimpleNamespace(read=lambda: sent[-3], write=sent.append)
    exec(live, names)
    exec(chunks, names | {"ticks": 300, "policy": lambda _: targets[len(sent) - 3 :][:30]})
    errors, bare = np.array(sent[:750]) - targets[:750], np.std(targets[3:] - targets[:-3])
    assert np.std(errors[300:450]) < bare / 5
    assert np.std(errors[600:]) < bare / 50
