"""Position models from logs of commanded and measured positions."""

import numpy as np
import polars as pl
import pytest
from scipy.signal import lfilter

from cmac_service import Model
from support.plants.arm_log import arm_motion, write_urdf


def servo(commands, step):
    """Late by two ticks, with a lag of 50 ms."""
    decay = np.exp(-step / 0.05)
    return commands[0] + lfilter([0, 0, 1 - decay], [1, -decay], commands - commands[0], axis=0)


def rtde(rows=3000, step=0.008):
    commands = arm_motion(time := np.arange(rows) * step, 3)[0]
    blocks = {"target_q": commands, "actual_q": servo(commands, step), "actual_current": np.sin(commands)}
    return {"timestamp": 4000 + time} | {f"{s}_{n}": b[:, n] for s, b in blocks.items() for n in range(3)}


def gain(step, size=1.0):
    """How many times the saved model's offset cuts the servo's error on another motion."""
    desired = size * np.hstack(arm_motion(300 + np.arange(1000) * step, 3))
    offset, wanted = Model.load("arm.model").predict(desired, dt=step), desired[:, :3]
    alone, helped = ((servo(wanted + each, step) - wanted)[100:].std() for each in (0, offset))
    return alone / helped


@pytest.mark.parametrize(
    "options",
    [
        ["--command", "position"],
        ["--inputs", "actual_q", "--outputs", "target_q"],
        ["--command", "position", "--robot", "arm.urdf"],
    ],
)
def test_a_log_of_commands_gives_an_offset_that_cuts_the_error(run, tmp_path, options):
    write_urdf(tmp_path / "arm.urdf", 3)
    report = run(["fit", "log.csv", *options, "--save", "arm.model"], rtde())
    assert (report["command"], report["failures"]) == ("position", [])
    assert Model.load("arm.model").spec.arm.rate_hz == 125
    assert gain(0.008) > 20
    assert run(["evaluate", "arm.model", "log.csv"])["nmse"] < 0.01


def test_lerobot_episodes_in_degrees(run, tmp_path):
    time, episodes = np.arange(300) / 30, []
    for number in range(4):
        commands = np.degrees(arm_motion(time + 50 * number, 3)[0])
        episodes.append(
            pl.DataFrame(
                {"action": commands, "observation.state": servo(commands, 1 / 30).round(1), "timestamp": time}
            )
        )
    pl.concat(episodes).cast({"timestamp": pl.Float32}).write_parquet(tmp_path / "log.parquet")
    run(["fit", "log.parquet", "--command", "position", "--save", "arm.model"])
    assert Model.load("arm.model").spec.arm.angle_unit == "deg"
    assert gain(1 / 30, 180 / np.pi) > 10


def test_a_gripper_that_closes_on_an_object_costs_no_rows(run):
    log = rtde()
    free = run(["fit", "log.csv", "--command", "position"], log)
    log["actual_q_2"] = np.maximum(log["actual_q_2"], np.quantile(log["actual_q_2"], 0.7))
    assert run(["fit", "log.csv", "--command", "position"], log)["rows"] == free["rows"]


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        (["--inputs", "target_q", "--outputs", "actual_q"], "runs ahead"),
        (["--scale", "target_q_1=-1"], "'actual_q_1' does not follow"),
        (["--scale", "target_q_1=1.5"], "'actual_q_1' does not follow"),
        (["--outputs", "target_q_0"], "as many commanded"),
    ],
)
def test_commands_that_the_positions_do_not_follow_are_refused(run, options, cause):
    assert cause in run(["fit", "log.csv", "--command", "position", *options], rtde(1000))


def test_the_setpoint_behind_servoj_is_refused(run):
    log = rtde(1000)
    for n in range(3):
        log[f"actual_q_{n}"] = np.interp(log["timestamp"] - 0.003, log["timestamp"], log[f"target_q_{n}"])
    assert "pass to `servoj`" in run(["fit", "log.csv", "--command", "position"], log)
    log = {name.replace("target_q", "sent"): values for name, values in log.items()}
    assert run(["fit", "log.csv", "--command", "position", "--outputs", "sent"], log)["failures"] == []


@pytest.mark.parametrize(("shift", "joints"), [(1, [0, 1, 2]), (0, [0, 1, 2]), (4, [2])])
def test_commands_that_are_later_positions_are_refused(run, shift, joints):
    log = rtde(1000)
    log |= {f"target_q_{n}": np.roll(log[f"actual_q_{n}"], -shift).astype(np.float32) for n in joints}
    assert "holds no real commands" in run(["fit", "log.csv", "--command", "position"], log)


@pytest.mark.parametrize("clip", [np.inf, 0.12, 0.06, 0.02])
@pytest.mark.parametrize("load", [0.0, 0.03])
def test_commands_that_were_clipped_after_logging_are_refused(run, clip, load):
    """With sag and friction, the top speed differs from pose to pose and between the directions."""
    time = np.arange(900) / 30
    commands = arm_motion(time, 1)[0][:, 0]
    positions, q, v = np.empty(900), commands[0], 0.0
    for row, command in enumerate(commands):
        positions[row], sent = round(q, 3), q + np.clip(command - q, -clip, clip)
        for _ in range(10):
            v += (400 * (sent - q - load * np.cos(q) - load / 4 * np.tanh(v / 0.05)) - 36 * v) / 300
            q += v / 300
    result = run(["fit", "log.csv"], {"t": time, "observation.state": positions, "action": commands})
    assert result["failures"] == [] if clip == np.inf else "clipped after they were logged" in result


def test_a_steady_speed_that_is_commanded_is_no_limit(run):
    log = rtde()
    log["target_q_1"] = 0.5 * np.arcsin(np.sin(1.3 * log["timestamp"]))
    log["actual_q_1"] = servo(log["target_q_1"], 0.008)
    assert run(["fit", "log.csv", "--command", "position"], log)["failures"] == []


@pytest.mark.parametrize("sag", [0.4, 1.5])
def test_a_soft_servo_is_learned(run, sag):
    def soft(first):
        time = first + np.arange(3000) / 100
        q, v, a = np.hstack(arm_motion(time, 1)).T
        return {"t": time, "position": q, "goal": q + sag * np.sin(q) + 0.06 * v + 0.002 * a}

    command = ["fit", "log.csv", "--command", "position", "--inputs", "position", "--outputs", "goal"]
    assert "soft servo" in " ".join(run([*command, "--save", "arm.model"], soft(0))["notes"])
    assert run(["evaluate", "arm.model", "log.csv"], soft(500))["nmse"] < 0.005


@pytest.mark.parametrize("stiffness", [3.0, 12.0])
def test_a_soft_servo_that_sticks_is_learned_from_a_short_log(run, stiffness):
    """A pendulum on a weak spring, whose gear's friction grows with the load. The logs last 8 s."""

    def swing(first):
        time = np.arange(1600) / 200
        goal, rows, q, v = 1.5 * arm_motion(2 * time + first, 1)[0][:, 0] * np.minimum(time, 1), [], 0.0, 0.0
        for command in goal:
            drive, weight = stiffness * (command - q), 7 * np.sin(q)
            free = v + (drive - weight - 0.5 * v) / 0.12 / 200
            v = np.sign(free) * max(abs(free) - (0.3 + 0.12 * abs(drive)) / 0.12 / 200, 0)
            rows.append(np.round((q := q + v / 200) / 0.0015) * 0.0015)
        return {"t": time, "position": np.array(rows), "goal": goal}

    command = ["fit", "log.csv", "--command", "position", "--inputs", "position", "--outputs", "goal"]
    assert run([*command, "--save", "arm.model"], swing(0))["failures"] == []
    assert run(["evaluate", "arm.model", "log.csv"], swing(500))["nmse"] < 0.03


def test_a_soft_servos_friction_that_grows_with_its_load_is_learned(run):
    def geared(first):
        time = first + np.arange(3000) / 100
        q, v, _ = np.hstack(arm_motion(time, 1)).T
        friction = 0.2 * np.abs(np.sin(q)) * np.tanh(v / 0.02)
        return {"t": time, "position": q, "goal": q + 0.7 * np.sin(q) + 0.06 * v + friction}

    command = ["fit", "log.csv", "--command", "position", "--inputs", "position", "--outputs", "goal"]
    run([*command, "--save", "arm.model"], geared(0))
    assert run(["evaluate", "arm.model", "log.csv"], geared(500))["nmse"] < 0.005


@pytest.mark.parametrize("jitter", [0, 0.002])
@pytest.mark.parametrize("rests", [True, False])
def test_pauses_between_short_runs_are_not_spread_over_the_rows(run, rests, jitter):
    time, logs = np.arange(150) / 30, []
    for number in range(20):
        commands = arm_motion(time + 50 * number, 1)[0] * np.sin(np.pi * time[:, None] / 5) ** (4 * rests)
        late = np.random.default_rng(number).uniform(0, jitter, len(time))
        logs.append(np.column_stack([15 * number + time + late, servo(commands, 1 / 30), commands]))
    log = dict(zip(("t", "position", "goal"), np.vstack(logs).T, strict=True))
    command = ["fit", "log.csv", "--command", "position", "--inputs", "position", "--outputs", "goal"]
    run([*command, "--save", "arm.model"], log)
    assert Model.load("arm.model").spec.arm.rate_hz == pytest.approx(30, rel=0.01)


@pytest.mark.parametrize(("step", "digits"), [(2 * np.pi / 4096, 4), (2 * np.pi / 4096, 3), (0, 4)])
def test_later_positions_that_were_rounded_are_still_refused(run, step, digits):
    log = rtde()
    for n in range(3):
        read = log[f"actual_q_{n}"] + np.random.default_rng(n).normal(0, 3e-4, 3000)
        log[f"actual_q_{n}"] = read = np.round(read / step) * step if step else read
        log[f"target_q_{n}"] = np.append(read[8:], read[-8:]).round(digits)
    assert "8 rows later" in run(["fit", "log.csv", "--command", "position"], log)


def test_a_dead_reading_is_named(run):
    log = rtde() | {"actual_q_1": np.full(3000, 0.3)}
    assert "'actual_q_1' never changes" in run(["fit", "log.csv", "--command", "position"], log)


def test_a_gripper_that_snaps_shut_keeps_its_strokes(run):
    log = rtde(step=1 / 30)
    log["target_q_2"] = 0.6 * (np.arange(3000) % 400 > 200)
    log["actual_q_2"] = servo(log["target_q_2"][:, None], 1 / 10)[:, 0]
    assert run(["fit", "log.csv", "--command", "position", "--save", "arm.model"], log)["failures"] == []
    assert Model.load("arm.model").spec.arm.joints[2].velocity > 3
