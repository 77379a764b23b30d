"""The Franka example, through libfranka's own protocol, against franky-sim on loopback."""

import runpy
import time
from concurrent.futures import ThreadPoolExecutor
from types import SimpleNamespace

import numpy as np
import pytest

from cmac_client import Client
from support.plants.franka_sim import EXAMPLE, START, SimulatedFranka, cycle_errors

# The simulator checks no limit. These are from libfranka's rate_limiting.h (kMaxTorqueRate, kDeltaT) and
# from the `effort` of each joint in the URDF that the robot serves.
MAX_TORQUE_CHANGE = (1000 - 1e-3) * 1e-3
MAX_TORQUE = np.array([87, 87, 87, 87, 12, 12, 12])

CYCLE = 5000  # Ticks.
KILL, KNOCK, RESTART, BACK = 2 * CYCLE, 2 * CYCLE + 1000, 2 * CYCLE + 1500, 3 * CYCLE - 500
NUDGE = 1000  # Of guiding.


@pytest.mark.external
def test_it_tracks_fifty_times_better_within_the_limits_and_rides_out_a_killed_server(start_server):
    server, restarted = start_server(), []

    def on_tick(motion, tick):
        if (motion, tick) == (1, KILL):
            server.kill()
        elif (motion, tick) == (1, KNOCK):
            robot.knock(joint=1, speed=0.05)  # The PD alone would now change by 2.5 Nm in one tick.
        elif (motion, tick) == (3, NUDGE):
            robot.knock(joint=0, speed=0.2)
        elif (motion, tick) == (1, RESTART):
            restarted.append(aside.submit(start_server, "--port", server.port))
        elif restarted and tick > BACK - 2000 and not restarted[0].done():
            time.sleep(0.05)  # The arm's time waits for a slow machine.

    with SimulatedFranka() as robot, ThreadPoolExecutor(1) as aside:
        status, printed = robot.run_example(server.url, "--cycles", 4, "--guide", 1.5, on_tick=on_tick)
    assert status == 0, printed
    assert {host for _, (host, _) in robot.bound} == {"127.0.0.1"}
    shadow, live, _, guided = robot.motions
    (alone,), (_, learned, outage, after) = cycle_errors(shadow), cycle_errors(live)
    assert learned < alone / 50  # From 10 s to 15 s after the start.
    assert learned < outage < alone / 5  # The client's own copy carries the motion.
    assert after < alone / 50
    assert Client(server.url).status("franka")["trips"] == 0
    for motion in robot.motions:
        assert np.abs(np.diff([motion.before, *motion.command], axis=0)).max() < MAX_TORQUE_CHANGE
        assert (np.abs(motion.total) < MAX_TORQUE).all()
    assert np.abs(np.diff(live.command[KNOCK - 2 : KNOCK + 5], axis=0)).max() > 0.95
    moved = np.abs(guided.position - guided.position[0])
    assert moved[:NUDGE].max() < 0.002 and 0.005 < moved[-1, 0] < 0.5  # It stays, gives way, and stops.


@pytest.mark.external
def test_it_does_not_move_an_arm_that_is_near_the_end_of_a_range(server):
    with SimulatedFranka(start=(-2.6, *START[1:])) as robot:
        status, printed = robot.run_example(server.url, "--model", "cramped")
    assert status == 1 and "joint1 is too near" in printed and not robot.motions
    Client(server.url).delete("cramped")


def test_a_failed_wiring_check_stops_it(capsys):
    checks = [{"name": "sign", "passed": False, "message": "joint3 runs backwards"}]
    client = SimpleNamespace(commission=lambda name: {"fit": False, "checks": checks})
    with pytest.raises(SystemExit, match="stays in shadow mode"):
        runpy.run_path(EXAMPLE)["check_wiring"](client, "franka")
    assert "joint3 runs backwards" in capsys.readouterr().out
