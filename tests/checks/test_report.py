"""The report passes healthy loops and names each wiring fault."""

import json

import numpy as np
import pytest

from cmac_client import Client
from cmac_client.errors import Unsupported
from cmac_service.cli.main import main
from support.rigs.shadow_runs import replay, report, rewired, shadow_run

DEGREES = 180 / np.pi
SECOND_REVERSED, SWAPPED = np.array([1, -1]), [1, 0]


def faults(result):
    found = " | ".join(
        f"{check['name']}: {check['message']}" for check in result["checks"] if not check["passed"]
    )
    assert result["fit"] == (not found)
    return found


def without(signals, unsent):
    return {name: rows for name, rows in signals.items() if name != unsent}


@pytest.mark.parametrize(("geometry", "unsent"), [(True, None), (False, "position")])
def test_a_healthy_torque_loop_is_fit(geometry, unsent):
    spec, signals = shadow_run("two", geometry=geometry, seed=1)
    result = report(spec, without(signals, unsent))
    assert not faults(result)
    assert result["rate_hz"] == pytest.approx(250, rel=0.05)
    assert result["explained"] > 0.99 and result["gain"] > 10
    assert (result["delay_s"] is not None) == geometry


@pytest.mark.parametrize("delay_s", [0.0, 0.012])
def test_the_delay_is_the_motors_and_half_a_tick(delay_s):
    assert report(*shadow_run("two", delay_s=delay_s))["delay_s"] == pytest.approx(
        delay_s + 0.002, abs=0.0015
    )


@pytest.mark.parametrize(
    ("names", "factors", "order", "words"),
    [
        (["velocity"], SECOND_REVERSED, slice(None), "velocity of 'elbow' has the wrong sign"),
        (["position"], SECOND_REVERSED, slice(None), "position of 'elbow' has the wrong sign"),
        (["feedback"], SECOND_REVERSED, slice(None), "feedback of 'elbow' has the wrong sign"),
        (None, SECOND_REVERSED, slice(None), "if 'elbow' had the opposite sign"),
        (["velocity"], 1, SWAPPED, "velocity of 'shoulder' is that of 'elbow': the joints are swapped"),
        (["feedback"], 1, SWAPPED, "feedback of 'shoulder' is that of 'elbow': the joints are swapped"),
        (None, 1, SWAPPED, "swapped"),
        (["position"], DEGREES, slice(None), "position of 'shoulder', 'elbow' is in degrees"),
        (["desired", "position", "velocity"], DEGREES, slice(None), "as if it were in degrees"),
        (["feedback"], 1000, slice(None), "another unit"),
        (["velocity"], np.array([0, 1]), slice(None), "velocity of 'shoulder' does not follow"),
    ],
)
def test_a_wiring_fault_is_named(names, factors, order, words):
    spec, signals = shadow_run("two")
    for joint in spec["arm"]["joints"]:
        joint["position"] = [-3, 3]
    assert words in faults(report(spec, rewired(signals, names, factors, order)))


@pytest.mark.parametrize("stated", [(0, 0, 9.81), (9.81, 0, 0), (4.9, 0, -8.5)])
def test_another_mount_than_the_specs_is_named(stated):
    spec, signals = shadow_run("two")
    spec["arm"]["gravity"] = stated
    assert "geometry: gravity is [0, 0, -9.81] m/s²" in faults(report(spec, signals))


@pytest.mark.parametrize("command", ["torque", "position"])
@pytest.mark.parametrize("counts_ticks", [False, True])
def test_half_the_stated_rate_is_named(command, counts_ticks):
    spec, signals = shadow_run("two", command)
    halved = {name: rows[::2] for name, rows in signals.items()}
    if counts_ticks:  # The caller believes that it moves twice as fast as it does.
        halved["desired"] *= np.repeat([1, 2, 4], 2)
    assert "the loop's real rate is 125 Hz, and the spec's rate_hz is 250" in faults(
        report(spec, halved, 125)
    )


@pytest.mark.parametrize(("factor", "is_fit"), [(-1, False), (2, False), (DEGREES, False), (0, True)])
def test_a_desired_acceleration_that_would_do_harm_is_named(factor, is_fit):
    spec, signals = shadow_run("two")
    signals["desired"][:, -1] *= factor
    assert ("desired acceleration of 'elbow' is not" not in faults(report(spec, signals))) == is_fit


@pytest.mark.parametrize(
    ("command", "role", "first"),
    [("torque", "position", 0), ("torque", "velocity", 2), ("position", "position", 0)],
)
def test_the_desired_state_in_place_of_the_measured_one_is_named(command, role, first):
    spec, signals = shadow_run("two", command)
    signals[role] = signals["desired"][:, first : first + 2]
    assert f"measured {role} of 'shoulder', 'elbow' is the desired one" in faults(report(spec, signals))


def test_a_slow_simulation_is_fit_because_the_robots_own_time_is_right():
    assert not faults(report(*shadow_run("two"), arrival_hz=100))


def test_position_commands_are_judged_alike():
    spec, signals = shadow_run("two", "position", rate_hz=50, delay_s=0.04)
    result = report(spec, signals)
    assert not faults(result)
    errors = signals["desired"][:, :2] - signals["position"]
    lag_s = np.sum(errors * signals["desired"][:, 2:4]) / np.sum(signals["desired"][:, 2:4] ** 2)
    assert result["delay_s"] == pytest.approx(lag_s, rel=0.1)
    assert "wrong sign" in faults(report(spec, rewired(signals, ["position"], SECOND_REVERSED)))
    assert "swapped" in faults(report(spec, rewired(signals, ["position"], 1, SWAPPED)))
    spec["arm"]["joints"][0]["offset"] = 0.01
    assert "raise its `offset`" in faults(report(spec, signals))


def test_a_degree_spec_is_fit_with_degrees_and_not_with_radians():
    spec, signals = shadow_run("two")
    spec["arm"]["angle_unit"] = "deg"
    for joint in spec["arm"]["joints"]:
        joint["position"] = [DEGREES * end for end in joint["position"]]
        joint |= {key: joint[key] * DEGREES for key in ("velocity", "acceleration")}
        joint |= {key: joint[key] / DEGREES for key in ("kp", "kd")}
    assert not faults(report(spec, rewired(signals, ["desired", "position", "velocity"], DEGREES)))
    assert "in the spec's unit" in faults(report(spec, signals))


def test_an_endless_joint_may_wrap_its_angles():
    spec, signals = shadow_run("two", geometry=False)
    spec["arm"]["joints"][0] |= {"periodic": True, "position": [0, 2 * np.pi]}
    signals["desired"][:, 0] %= 2 * np.pi
    assert not faults(report(spec, signals))


def test_too_little_motion_proves_nothing():
    assert "move 'shoulder', 'elbow' to and fro" in faults(report(*shadow_run("two", motion="still")))
    spec, signals = shadow_run("two")
    assert "has run for 2.0 s" in faults(report(spec, {name: rows[:500] for name, rows in signals.items()}))


def test_the_command_judges_the_last_caller_on_a_server(server, capsys):
    spec, signals = shadow_run("two")
    command = ["commission", "commissioned", "--url", server.url]
    with Client(server.url, "") as client:
        client.create("commissioned", spec, mode="shadow")
        assert main(command) == 1
        assert "has run for 0.0 s" in capsys.readouterr().out
        with client.stream("commissioned") as stream:
            assert not np.any(list(replay(stream, signals)))
        assert main(command) == 0
        assert "is fit to go live" in capsys.readouterr().out
        with client.stream("commissioned") as stream:
            list(replay(stream, {k: v[:1000] for k, v in rewired(signals, ["velocity"], -1).items()}))
        assert main([*command, "--json"]) == 1
        assert "wrong sign" in faults(json.loads(capsys.readouterr().out))
        client.delete("commissioned")
        client.create(
            "commissioned", {"inputs": [{"name": "x", "min": 0, "max": 1}], "outputs": [{"name": "y"}]}
        )
        with pytest.raises(Unsupported, match="arm form"):
            client.commission("commissioned")
        client.delete("commissioned")
