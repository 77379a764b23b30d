"""LeRobot's dataset folders, laid out by hand. `tests/lerobot` has LeRobot itself write one."""

import json
from pathlib import Path

import numpy as np
import polars as pl
import pytest

from cmac_service import Model
from support.plants.arm_log import arm_motion, write_urdf
from tests.logs.test_servo import gain, servo

JOINTS = ["shoulder_pan", "elbow_flex", "gripper"]
NAMES = [f"{joint}.pos" for joint in JOINTS]
DEGREES = 180 / np.pi


def write_dataset(version="v3.0", names=NAMES, fps=25, change=lambda frame: frame, units=DEGREES, **info):
    time, episodes = np.arange(300) / fps, []
    for number in range(4):
        commands = np.degrees(arm_motion(time + 50 * number, 3)[0])
        columns = {"action": commands, "observation.state": servo(commands, 1 / fps).round(1)}
        frame = pl.DataFrame({key: np.float32(values * units / DEGREES) for key, values in columns.items()})
        frame = frame.with_columns(
            timestamp=time.astype(np.float32), frame_index=np.arange(300), episode_index=number
        )
        episodes.append(change(frame.with_columns(wrist=pl.struct(bytes=pl.lit(b"PNG"), path=pl.lit("a")))))
    files = {f"chunk-00{n // 3}/episode_00000{n}": frame for n, frame in enumerate(episodes)}
    if version == "v3.0":
        files = {f"chunk-000/file-00{n}": pl.concat(episodes[2 * n : 2 * n + 2]) for n in range(2)}
    for name, frame in files.items():
        frame.write_parquet(f"set/data/{name}.parquet", mkdir=True)
    vector = {"dtype": "float32", "shape": [3], "names": names}
    features = {"action": vector, "observation.state": vector}
    features["wrist"] = {"dtype": "image", "shape": [48, 64, 3], "names": ["height", "width", "channels"]}
    features["timestamp"] = {"dtype": "float32", "shape": [1], "names": None}
    info = {"codebase_version": version, "robot_type": "so_follower", "fps": fps, "features": features} | info
    Path("set/meta").mkdir()
    Path("set/meta/info.json").write_text(json.dumps(info))


@pytest.mark.parametrize(
    ("version", "names", "joints"),
    [
        ("v3.0", NAMES, JOINTS),
        ("v2.1", NAMES, JOINTS),
        ("v2.1", {"motors": JOINTS}, JOINTS),
        ("v3.0", {"b": 1, "a": 0, "c": 2}, ["a", "b", "c"]),
        ("v2.1", None, ["joint_0", "joint_1", "joint_2"]),
    ],
)
def test_a_dataset_gives_the_joints_and_the_rate(run, version, names, joints):
    write_dataset(version, names)
    assert run(["fit", "set", "--save", "arm.model"])["failures"] == []
    arm = Model.load("arm.model").spec.arm
    assert ([joint.name for joint in arm.joints], arm.rate_hz, arm.command) == (joints, 25, "position")
    assert gain(1 / 25, 180 / np.pi) > 10
    assert run(["evaluate", "arm.model", "set"])["nmse"] < 0.01


def test_actions_go_to_joints_by_name_and_speeds_are_left_out(run):
    vector = {"dtype": "float32", "shape": [3], "names": ["b.pos", "a.pos", "x.vel"]}
    features = {"observation.state": vector | {"names": ["a.pos", "b.pos", "x.vel"]}, "action": vector}
    swapped = pl.col("action").arr.to_list().list.gather([1, 0, 2])
    write_dataset(change=lambda frame: frame.with_columns(swapped), features=features)
    assert run(["fit", "set", "--save", "arm.model"])["holdout_nmse"] < 0.01
    assert [joint.name for joint in Model.load("arm.model").spec.arm.joints] == ["a", "b"]


def test_short_episodes_keep_their_rate_even_if_the_motion_goes_on_between_them(run):
    def split(frame):
        number, place = pl.col("episode_index"), pl.col("frame_index")
        return frame.with_columns(episode_index=5 * number + place // 60, frame_index=place % 60)

    write_dataset(change=split)
    run(["fit", "set", "--save", "arm.model"])
    assert Model.load("arm.model").spec.arm.rate_hz == 25
    assert gain(1 / 25, DEGREES) > 10


def test_a_gripper_in_percent_goes_with_an_arm_in_radians(run):
    write_dataset(units=np.array([1, 1, 50]))
    run(["fit", "set", "--save", "arm.model"])
    assert Model.load("arm.model").spec.arm.units == ["rad", "rad", "percent"]


def test_ticks_are_not_taken_for_degrees(run):
    write_dataset(units=2048)
    assert "ticks" in run(["fit", "set"])


def test_radians_are_not_taken_for_normalized_values(run):
    write_dataset(units=1)
    joints = [{"name": n, "position": [-100, 100], "velocity": 240, "acceleration": 2400} for n in JOINTS]
    arm = {"command": "position", "rate_hz": 25, "angle_unit": "normalized", "joints": joints}
    Path("arm.json").write_text(json.dumps({"arm": arm}))
    assert "as radians do" in run(["fit", "set", "--spec", "arm.json"])


def test_normalized_values_stay_so(run, tmp_path):
    write_dataset()
    run(["fit", "set", "--position-unit", "normalized", "--save", "arm.model", "--save-spec", "arm.json"])
    assert Model.load("arm.model").spec.arm.units == ["normalized"] * 3
    assert gain(1 / 25, 180 / np.pi) > 10
    assert run(["fit", "set", "--spec", "arm.json"])["holdout_nmse"] < 0.01
    write_urdf(tmp_path / "arm.urdf", 3)
    assert "calibration" in run(["fit", "set", "--position-unit", "normalized", "--robot", "arm.urdf"])


@pytest.mark.parametrize(
    ("info", "cause"),
    [
        ({"codebase_version": "v1.6"}, "version 2 or 3: codebase_version"),
        ({"fps": "fast"}, "fps"),
        ({"robot_type": "cmac_so_follower"}, "lack the offsets"),
        ({"features": {"gone": {"dtype": "float32", "shape": [2]}}}, "gone"),
    ],
)
def test_a_dataset_that_cannot_serve_is_refused(run, info, cause):
    write_dataset()
    path = Path("set/meta/info.json")
    path.write_text(json.dumps(json.loads(path.read_text()) | info))
    assert cause in run(["fit", "set"])


def test_a_recording_that_was_cut_short_is_refused(run):
    write_dataset()
    (last := Path("set/data/chunk-000/file-001.parquet")).write_bytes(last.read_bytes()[:-500])
    assert "cannot be read as Parquet" in run(["fit", "set"])
    for file in Path("set/data/chunk-000").iterdir():
        file.unlink()
    assert "no episodes" in run(["fit", "set"])
