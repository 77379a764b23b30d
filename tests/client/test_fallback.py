"""The arm never drops: both real-time clients hold it up with their own copy of the model."""

import math
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, suppress
from itertools import product
from types import SimpleNamespace

import numpy as np
import pytest

from cmac_client import Client, Dynamics, Flag
from cmac_service import Model
from cmac_service.hosting import copies
from support.plants.soft_arm import RATE_HZ, trained
from support.plants.traffic import arm_spec
from support.rigs.cpp_client import CppRealtime
from support.rigs.outages import Ride, Rider, Stalled
from support.rigs.waiting import eventually
from tests.client.scripted import Scripted, step_reply

ANSWERED = {"live", "holding"}
# The arm, whether its spec has geometry, and its rider's settings.
KINDS = [
    ("seven", True, {"stays": True, "payload": 2.0}),
    ("seven", True, {"seed": 91, "payload": 1.0}),  # On gravity alone, these two stray by 34 and 38 mm.
    ("seven", False, {"seed": 8}),
    ("two", False, {"stays": True}),
]


def kill(scene):
    """A fault: it strikes, and returns the clients' states while it lasts and the call that mends it."""
    scene.server.process.kill()
    return {"gravity"}, lambda: scene.start_server("--port", scene.server.port)


def trip(scene):
    """The second joint's sensor dies. That shows only in motion, so the arms at rest go on as they were."""
    for rider in scene.riders:
        rider.lose_sensor(1)

    def mend():
        for rider, name in zip(scene.riders, scene.names, strict=True):
            status = scene.client.status(name)
            assert rider.stays or (status["holding"] and status["reason"].startswith("dead or wrong sensor"))
            assert rider.stays or rider.model.status().flags & (Flag.TRIPPED | Flag.SHADOW) == Flag.TRIPPED
            rider.seen = 1.0
            scene.client.resume(name)

    return ANSWERED, mend


@pytest.fixture
def scene(start_server, bridge, tmp_path):
    """Trained, soft arms of each kind on each client. `names` are their models'."""
    server, riders, names = start_server(), [], []
    with Client(server.url) as client, ExitStack() as stack:
        for (source, geometry, settings), opened in product(KINDS, [client.realtime, None]):
            names.append(name := f"arm{len(names)}")
            trained(source, geometry).save(tmp_path / name)
            client.upload(name, tmp_path / name)
            model = stack.enter_context(opened(name) if opened else CppRealtime(bridge, server.url, name))
            riders.append(Rider(source, model, **settings))
        limits = [riders[k - k % 2].model.description for k in range(len(riders))]
        yield SimpleNamespace(
            server=server, start_server=start_server, client=client, names=names, riders=riders, limits=limits
        )


@pytest.mark.parametrize("fault", [kill, trip])
def test_a_soft_arm_stays_on_its_path_through_a_fault_and_back(scene, fault):
    ride = Ride(scene.riders)
    try:
        ride.run(2.5)  # The arms that move are now at full speed.
        first, (states, mend) = ride.ticks, fault(scene)
        ride.run(4.0)
    except Stalled:
        pytest.skip("this machine is too busy to run a loop by the clock")
    assert {rider.ticks[-1].state for rider in scene.riders} <= states
    # A server's start can stall a small machine. The ride then counts up to there.
    with ThreadPoolExecutor(1) as aside, suppress(Stalled):
        mended = aside.submit(mend)
        ride.run_until(lambda rider: mended.done() and rider.ticks[-1].state in ANSWERED)
        ride.run(0.5)
    mended.result()
    for rider, limits in zip(scene.riders, scene.limits, strict=True):
        # A busy machine can add a late server to the trip, which leaves gravity alone. That is two faults.
        late = (k for k in range(first + 1, ride.ticks) if rider.ticks[k].state not in ANSWERED)
        end = next(late, ride.ticks) if fault is trip else ride.ticks
        assert rider.farthest(first, end) < (0.005 if rider.stays else 0.025)
        assert rider.drop(first, end) < 0.01 or fault is kill
        torques = [(tick.feedback, tick.feedforward) for tick in rider.ticks[: ride.ticks]]
        feedback, output = np.diff(torques, axis=0).swapaxes(0, 1) * RATE_HZ
        assert (np.abs(output) <= np.array(limits.rate_limit) + 1e-6).all()
        assert (np.abs(feedback + output) <= np.maximum(limits.total_rate_limit, abs(feedback)) + 1e-6).all()


def lever(torque):
    """A model of one joint that needs this torque everywhere."""
    model = Model(arm_spec(1))
    model.update(np.linspace([-1, 0, 0], [1, 0, 0], 400), np.full(400, torque))
    return model


def silence(websocket, request):
    pass


class Loop:
    """Steps a model of one joint at one pose."""

    def __init__(self, model):
        self.model, self.outputs = model, []

    def until(self, *states, desired=(0.5, 0.0, 0.0), **extras):
        def tick():
            self.outputs.append(self.model.step(desired, [0.0], [0.0], **extras)[0])

        for _ in range(100):
            tick()
            time.sleep(0.0005)
        eventually(lambda: self.model.status().state in states and np.ptp(self.outputs[-2:]) == 0, tick)
        return self.outputs[-1]


def scripted(flags, torque=6.0):
    numbers = lever(torque).dynamics().numbers
    server = Scripted(
        lambda ws, request: ws.send(step_reply(request, 4, flags=flags)), numbers, inputs=[*"qva"]
    )
    return server, pytest.approx(Dynamics(numbers).gravity([0.5])[0])


@pytest.mark.parametrize("flags", [0, Flag.FROZEN, Flag.TRIPPED, Flag.SHADOW, Flag.TRIPPED | Flag.SHADOW])
def test_replies_apply_as_they_come_and_gravity_follows_unless_the_output_was_off(realtime, flags):
    server, gravity = scripted(flags)
    with server, realtime(server.url, "m", fade_s=0.02) as model:
        loop = Loop(model)
        assert loop.until(*ANSWERED) == 4
        server.answer = silence
        state, output = ("off", 0) if flags & Flag.SHADOW else ("gravity", gravity)
        assert loop.until(state) == output
        assert loop.until(state, desired=[math.nan, 0, 0]) == output
        assert not any(getattr(model.status(), f"{kind}_in_step", 0) for kind in ("allocations", "locks"))


@pytest.mark.parametrize("flags", [0, Flag.TRIPPED])
def test_the_copy_carries_a_sane_motion_unless_the_model_has_tripped(realtime, flags):
    model, rows = Model(arm_spec(1)), np.random.default_rng(0).uniform(-1, 1, (400, 3))
    model.update(rows, 3 + rows @ [0, 1, 2])
    server = Scripted(
        lambda ws, request: ws.send(step_reply(request, 4, flags=flags)),
        model.dynamics().numbers,
        inputs=[*"qva"],
        motion_limit=[0.9, 0.8],
    )
    with server, realtime(server.url, "m", fade_s=0.02) as client:
        loop = Loop(client)
        loop.until(*ANSWERED)
        server.answer = silence
        for desired, motion in [
            ([0.5, 0.5, -0.7], -0.9),
            ([0.5, -1e300, 1e9], 0.7),
            ([0.5, 0.5], 0),
            ([0.5, 0.5, math.inf], 0),
            ([math.nan, 0.5, 0.5], 0),
        ]:
            assert loop.until("gravity", desired=desired) == pytest.approx(3 + motion * (not flags), abs=0.1)
        assert not any(getattr(client.status(), f"{kind}_in_step", 0) for kind in ("allocations", "locks"))


def test_a_copy_that_takes_no_payload_still_carries_the_arm(realtime):
    server, gravity = scripted(0)
    with server, realtime(server.url, "m", fade_s=0.02) as model:
        loop = Loop(model)
        loop.until(*ANSWERED)
        server.answer = silence
        model.step([0.5, 0.0, 0.0], [0.0], [0.0], payload=1.0)
        assert loop.until("gravity") == gravity


@pytest.mark.parametrize("bad", [{"desired": [0.5, math.nan, 0]}, {"applied": [1.0, 2.0]}])
def test_a_loop_whose_steps_are_all_refused_keeps_gravity_until_shadow_mode(realtime, client, create, bad):
    name, at = create(arm_spec(1)), [0.5, 0.0, 0.0]
    client.update(name, [at] * 100, [6.0] * 100)
    client.freeze(name)
    with realtime(client.url, name, fade_s=0.02) as model:
        loop = Loop(model)
        eventually(lambda: model.step(at, [0.0], [0.0])[0] > 5 and model.status().state in ANSWERED)
        assert loop.until("gravity", **bad) == pytest.approx(client.predict(name, at)[0])
        client.shadow(name)
        eventually(lambda: loop.until("gravity", "off", **bad) == 0)


def test_the_copy_is_refreshed_and_an_empty_answer_keeps_it(realtime):
    server, _ = scripted(0)
    with server, realtime(server.url, "m", fade_s=0.02) as model:
        loop = Loop(model)
        loop.until(*ANSWERED)
        newer, gravity = scripted(0, torque=-3.0)
        for numbers in newer.dynamics, []:
            server.dynamics, asked = numbers, server.fetches + 2
            eventually(lambda asked=asked: server.fetches >= asked, lambda: loop.until(*ANSWERED))
        server.answer = silence
        assert loop.until("gravity") == gravity


def test_a_stall_longer_than_the_time_between_copies_keeps_the_connection(monkeypatch):
    monkeypatch.setattr("cmac_client.fallback.REFRESH_S", 0.0)
    monkeypatch.setattr("cmac_client.realtime.DEAD_AFTER_S", math.inf)
    server, _ = scripted(0)
    answer, goes_on = server.answer, threading.Event()
    server.answer = lambda *request: goes_on.wait() and answer(*request)
    with server, Client(server.url).realtime("m", fade_s=0.02) as model:
        for _ in range(3):
            model.step([0.5, 0.0, 0.0], [0.0], [0.0])
        goes_on.set()
        loop = Loop(model)
        eventually(lambda: server.fetches > 3, lambda: loop.until(*ANSWERED))
        assert (model.status().reconnects, model.status().error) == (0, None)


def test_a_copy_is_served_only_once_no_fault_has_followed_it(monkeypatch):
    def served(seconds, flags=0):
        clock.now += seconds
        fallback.note(flags)
        return round(Dynamics(fallback.numbers()).gravity([0])[0])

    def teach(torque):
        model.network.adopt(lever(torque).network)

    clock, model = SimpleNamespace(now=0.0), lever(1)
    monkeypatch.setattr(copies, "monotonic", lambda: clock.now)
    fallback = copies.Fallback(model)
    assert served(0) == 1
    for fault in Flag.CONTACT, Flag.TRIPPED:
        teach(9)  # The fault has begun, and does not show yet.
        assert [served(0.5), served(0.5), served(0.4, fault), served(5, fault)] == [1, 1, 1, 1]
    teach(2)
    assert [served(0.5), served(0.5), served(0.5)] == [1, 1, 2]
    teach(3)
    fallback.renew()
    assert [served(0, Flag.CONTACT), served(0)] == [2, 3]
    for torque, fault in (4, Flag.CONTACT), (5, Flag.TRIPPED):  # As after a rollback.
        fallback.follow(lever(torque))
        assert served(0, fault) == torque
