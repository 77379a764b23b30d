"""A simulated arm keeps moving by the wall clock while the server or the network fails it."""

import signal
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager

import numpy as np
import pytest

from cmac_client import Client
from support.plants.paced_arm import ROBOT, WINDOW_S, PacedArm
from support.rigs.cpp_client import CppRealtime
from support.rigs.proxy import Proxy
from support.rigs.waiting import eventually

RATE_HZ = 500
SAMPLES_HZ = 100  # At least: a sample stands for several ticks.


class Fleet:
    """One arm on each client, so that a fault is waited out once for both."""

    def __init__(self, arms):
        self.arms = arms
        self.running = True

    def drive(self, arm):
        while self.running:
            arm.run_window()

    def wait(self, condition):
        eventually(lambda: all(condition(name, arm) for name, arm in self.arms.items()), pause=0.05)

    def run_for(self, seconds):
        ends = {name: len(arm.windows) + seconds / WINDOW_S for name, arm in self.arms.items()}
        self.wait(lambda name, arm: len(arm.windows) >= ends[name])

    def wait_until_on_gravity(self):
        self.wait(lambda _, arm: arm.model.status().state == "gravity")
        self.run_for(0.5)

    def wait_until_learning(self, client):
        """Until the model has taken a second of new samples, and the feedforward carries the arm."""
        ends = {name: client.status(name)["samples"] + SAMPLES_HZ for name in self.arms}
        self.wait(lambda name, _: client.status(name)["samples"] >= ends[name])
        self.wait(lambda _, arm: np.std(arm.windows[-1].feedback) < 0.2 * np.std(arm.windows[-1].feedforward))


@pytest.fixture
def moving(bridge):
    """Runs the arms while its block does, then checks what has to hold under any fault."""

    @contextmanager
    def moving(client, url, names=("python", "cpp")):
        for name in names:
            client.create(name, ROBOT.spec(RATE_HZ))
        with (
            Client(url).realtime(names[0]) as python,
            CppRealtime(bridge, url, names[1]) as cpp,
            ThreadPoolExecutor(2) as threads,
        ):
            fleet = Fleet({names[0]: PacedArm(python, RATE_HZ), names[1]: PacedArm(cpp, RATE_HZ)})
            driving = [threads.submit(fleet.drive, arm) for arm in fleet.arms.values()]
            try:
                fleet.wait_until_learning(client)
                yield fleet
                fleet.wait_until_learning(client)
            finally:
                fleet.running = False
                for thread in driving:
                    thread.result()
            for name, arm in fleet.arms.items():
                assert arm.model.status().reconnects >= 1
                assert client.status(name)["samples"] <= arm.model.status().ticks
                check_motion(arm, np.array(python.description.rate_limit))

    return moving


def check_motion(arm, rate_limit):
    feedforward = arm.feedforward()
    assert (arm.watched.changes(feedforward) <= rate_limit / RATE_HZ + 1e-9).all()
    assert (np.abs(feedforward) <= ROBOT.torque).all()
    ours, alone = arm.errors()
    paused = np.reshape(arm.watched.pauses, (len(ours), -1)).any(axis=1)
    assert (ours <= 1.05 * alone)[~(paused | np.roll(paused, 1))].all()  # Each is a quarter of a second.
    assert np.mean(ours**2) < np.mean(alone**2)


def test_server_paused_until_it_is_given_up_on(start_server, moving):
    server = start_server()
    with moving(Client(server.url), server.url) as fleet:
        server.process.send_signal(signal.SIGSTOP)
        fleet.run_for(1.5)
        fleet.wait_until_on_gravity()
        server.process.send_signal(signal.SIGCONT)


def test_server_killed_and_restarted(start_server, moving):
    server = start_server()
    client = Client(server.url)
    with moving(client, server.url) as fleet:
        server.kill()
        client.close()
        fleet.wait_until_on_gravity()
        start_server("--port", server.port)


def test_jitter_and_cut_connections(client, create, moving):
    names = [create(ROBOT.spec(RATE_HZ)) for _ in range(2)]
    with Proxy(client.url, jitter_s=0.02) as proxy, moving(client, proxy.url, names) as fleet:
        for cuts, cut in enumerate([proxy.cut, proxy.cut_unnoticed], 1):
            cut()
            fleet.wait(lambda _, arm, cuts=cuts: arm.model.status().reconnects >= cuts)
            fleet.run_for(0.5)
