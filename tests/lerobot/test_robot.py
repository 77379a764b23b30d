"""The robot as a user's own program drives it: pauses, odd actions and faults."""

import time
from contextlib import contextmanager

import numpy as np
import pytest
from numpy.testing import assert_allclose

from cmac_client import Client
from cmac_client.errors import BadFile, ConnectionLost
from cmac_service import Model
from lerobot_robot_cmac import CmacSOFollower, CmacSOFollowerConfig, Settings
from support.plants.serial_servos import HIGH, LOW
from support.rigs.teleoperation import JOINTS, Bench, operator

MIDDLE = (LOW + HIGH) / 2


def action_of(counts):
    degrees = (counts - MIDDLE) * 360 / 4095
    return {f"{name}.pos": float(value) for name, value in zip(JOINTS[:5], degrees, strict=False)}


def make(arms, **settings):
    config = CmacSOFollowerConfig(
        arms.follower.port, id="arm", calibration_dir=arms.folder, cmac=Settings(**settings)
    )
    return CmacSOFollower(config)


def drive(arms, robot, seconds, periods=(1 / 30,)):
    """It never asks for an observation, as a policy's interpolation does not. Ends just after an action."""
    end, tick = arms.now + seconds, 0
    while arms.now < end:
        arms.sleep(periods[tick % len(periods)])
        sent, tick = robot.send_action(action_of(arms.hand(arms.now))), tick + 1
    return sent


@contextmanager
def trained(folder):
    """In the middle of a stroke."""
    with Bench(folder, operator(1)) as arms, make(arms) as robot:
        drive(arms, robot, 10)
        assert abs(arms.follower.goal - arms.hand(arms.now))[:5].max() > 40
        yield arms, robot


def test_the_lead_is_taken_back_when_the_actions_stop(tmp_path):
    with trained(tmp_path) as (arms, _):
        last, writes, deadline = arms.hand(arms.now), len(arms.follower.writes), time.monotonic() + 60
        arms.sleep(0.1)
        while len(arms.follower.writes) == writes and time.monotonic() < deadline:
            time.sleep(0.01)
        assert_allclose(arms.follower.goal[:5], last[:5], atol=1)


def test_the_lead_is_taken_back_at_the_end(tmp_path):
    with trained(tmp_path) as (arms, robot):
        robot.disconnect()
        assert_allclose(arms.follower.goal[:5], arms.hand(arms.now)[:5], atol=1)
        robot.connect()


def test_sending_the_returned_action_again_holds_the_pose(tmp_path):
    with trained(tmp_path) as (arms, robot):
        sent, last = drive(arms, robot, 0.01), arms.hand(arms.now)
        assert sent == pytest.approx(action_of(last))
        for _ in range(90):
            arms.sleep(1 / 30)
            sent = robot.send_action(sent)
        assert_allclose(arms.follower.arm.position[:5], last[:5], atol=15)


def test_an_action_for_some_joints_leaves_no_offset_on_the_others(tmp_path):
    with trained(tmp_path) as (arms, robot):
        before = arms.follower.goal
        assert robot.send_action({"gripper.pos": 50.0}) == {"gripper.pos": 50.0}
        assert_allclose(arms.follower.goal, [*before[:5], MIDDLE[5]])
        robot.send_action({"shoulder_pan.pos": 0.0})
        assert_allclose(arms.follower.goal[:5], [MIDDLE[0], *arms.hand(arms.now)[1:5]], atol=1)


def test_actions_keep_to_the_calibrated_range_before_the_model_starts(tmp_path):
    with Bench(tmp_path, operator(1)) as arms, make(arms) as robot:
        robot.send_action(action_of(MIDDLE) | {"elbow_flex.pos": 170.0})
        assert arms.follower.goal[2] == pytest.approx(HIGH[2], abs=1)


def test_a_target_that_is_no_number_moves_nothing(tmp_path):
    with trained(tmp_path) as (arms, robot):
        with pytest.raises(ValueError, match="NaN"):
            robot.send_action(action_of(MIDDLE) | {"elbow_flex.pos": np.nan})
        assert_allclose(arms.follower.goal[:5], arms.hand(arms.now)[:5], atol=1)


@pytest.mark.parametrize("periods", [(1 / 27,), (1 / 100,), (0.03, 0.04, 0.025, 0.066, 0.033, 0.036)])
def test_a_loop_that_changes_its_pace_is_still_helped(tmp_path, periods):
    with trained(tmp_path) as (arms, robot):
        drive(arms, robot, 8, periods)
        assert arms.trace().error(13) < 30  # The plain arm's is 70.


def test_a_blocked_joint_is_pushed_little_harder_than_by_its_servo(tmp_path):
    with trained(tmp_path) as (arms, robot):
        last = arms.hand(arms.now)
        arms.follower.arm.is_blocked[2], arms.hand = True, lambda now: last + 200
        drive(arms, robot, 10)
        assert abs(arms.follower.goal[2] - last[2] - 200) < 40  # It sags by up to 28.


def test_a_trip_leaves_the_plain_servo_and_the_next_run_starts_afresh(tmp_path, caplog):
    with trained(tmp_path) as (arms, robot):
        arms.follower.arm.is_blocked[:] = True  # As without power.
        drive(arms, robot, 5)
        assert_allclose(arms.follower.goal[:5], arms.hand(arms.now)[:5], atol=1)
    assert caplog.text.count("no joint's reading changes") == 1
    with trained(tmp_path):
        assert "switched off" in caplog.text
    assert Model.load(next(tmp_path.glob("*.model"))).mode == "learning"


def test_a_lasting_load_is_reported_and_learned_once_the_user_says_so(tmp_path, caplog):
    with trained(tmp_path) as (arms, robot):
        drive(arms, robot, 20)
    for relearn in False, True:
        caplog.clear()
        with Bench(tmp_path, operator(2)) as arms, make(arms, relearn=relearn) as robot:
            step = arms.follower.arm.step
            arms.follower.arm.step = lambda goal, step=step: step(goal + np.array([0, 60, 0, 0, 0, 0]))
            drive(arms, robot, 25)
        assert ("relearn=true" in caplog.text) != relearn


def test_a_server_that_fails_at_the_first_actions_is_tried_again(tmp_path, start_server, monkeypatch):
    def fail_once(*_, **__):
        monkeypatch.undo()
        raise ConnectionLost("no answer")

    url, deadline = start_server().url, time.monotonic() + 300
    monkeypatch.setattr(Client, "realtime", fail_once)
    with Bench(tmp_path, operator(1)) as arms, make(arms, server=url) as robot, Client(url) as client:
        while not client.status(client.models()[0]["name"])["ticks"]:
            drive(arms, robot, 0.1)
            assert time.monotonic() < deadline


def test_what_cannot_work_is_refused_at_connecting(tmp_path, start_server):
    (server := start_server()).stop()
    with Bench(tmp_path, operator(1)) as arms:
        for settings, error in (({"frozen": True}, BadFile), ({"server": server.url}, ConnectionLost)):
            with pytest.raises(error):
                (robot := make(arms, **settings)).connect()
            assert not robot.is_connected
        with make(arms) as robot:
            drive(arms, robot, 2)
        (path := next(tmp_path.glob("*.model"))).write_bytes(b"damaged")
        with pytest.raises(BadFile, match="to learn afresh"):
            make(arms).connect()
        assert path.read_bytes() == b"damaged"
        joint = {"name": "other", "position": [-1, 1], "velocity": 1, "acceleration": 1}
        Model({"arm": {"command": "position", "joints": [joint]}}).save(path)
        with pytest.raises(BadFile, match="another arm"):
            make(arms).connect()
    with pytest.raises(ValueError, match="smoothness"):
        Settings(smoothness=0)


def test_a_servers_model_follows_the_loop_to_another_rate(tmp_path, start_server):
    url, deadline = start_server().url, time.monotonic() + 300
    with Bench(tmp_path, operator(1)) as arms, make(arms, server=url) as robot, Client(url) as client:
        (name,) = (model["name"] for model in client.models())
        for rate_hz in (30, 100):
            while client.spec(name)["arm"]["rate_hz"] != rate_hz:
                drive(arms, robot, 0.1, [1 / rate_hz])
                assert time.monotonic() < deadline
            ticks = client.status(name)["ticks"]
            while client.status(name)["ticks"] < ticks + 20:
                drive(arms, robot, 0.1, [1 / rate_hz])
                assert time.monotonic() < deadline
