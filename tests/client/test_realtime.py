"""Both real-time clients against a server that misbehaves."""

import json
import math
import os
import socket
import struct
import time

import numpy as np
import pytest

from cmac_client import Client
from cmac_client.errors import BadInput, ConnectionLost, Forbidden, Mismatch, Timeout, Unsupported
from support.rigs.pauses import Watched
from support.rigs.waiting import eventually
from tests.client.scripted import Scripted, step_reply


def four(websocket, request):
    websocket.send(step_reply(request, 4))


def parts(request):
    """Options, lead, tick, and the numbers."""
    _, options, lead, _, tick = struct.unpack_from("<BBHIQ", request)
    return options, lead, tick, np.frombuffer(request, offset=16).tolist()


class Loop:
    """Steps a model, and keeps what it returned."""

    def __init__(self, model):
        self.watched, self.outputs = Watched(model), [0.0]

    def tick(self, desired=(0.0,), **extras):
        self.outputs.append(self.watched.step(desired, [0.0], [0.0], **extras)[0])

    def until(self, output):
        eventually(lambda: self.outputs[-1] == output, self.tick, 0.0003)

    @property
    def largest_change(self):
        return self.watched.changes(self.outputs).max()


MISBEHAVIOURS = {
    "silence": lambda websocket, request: None,
    "hanging up": lambda websocket, request: websocket.close(),
    "bytes that are no websocket": lambda websocket, request: websocket.socket.sendall(b"\xff" * 40),
    "a short reply": lambda websocket, request: websocket.send(b"\x03"),
    "text that is no JSON": lambda websocket, request: websocket.send("[oops"),
    "NaN": lambda websocket, request: websocket.send(step_reply(request, math.nan)),
}


@pytest.mark.parametrize("misbehaviour", MISBEHAVIOURS)
def test_output_fades_to_zero_and_returns_in_silence(realtime, misbehaviour, capfd):
    with Scripted(four) as server, realtime(server.url, "m", fade_s=0.02) as model:
        loop = Loop(model)
        loop.until(4)
        server.answer = MISBEHAVIOURS[misbehaviour]
        loop.until(0)
        assert model.status().state == "off"
        server.answer = four
        loop.until(4)
    assert loop.largest_change <= 0.5
    assert capfd.readouterr() == ("", "")


def test_server_is_told_what_was_really_used_and_no_tick_twice(realtime):
    def hang_up_at_times(websocket, request):
        websocket.close() if len(server.requests) % 40 == 0 else four(websocket, request)

    with Scripted(hang_up_at_times) as server, realtime(server.url, "m") as model:
        loop = Loop(model)
        eventually(lambda: model.status().reconnects >= 3 and any(loop.outputs), loop.tick)
        assert model.status().drops > 0
    sent = [parts(request) for request in server.requests]
    ticks = [tick for _, _, tick, _ in sent]
    assert len(set(ticks)) == len(ticks) >= 120
    assert [values[3] for *_, values in sent] == [loop.outputs[tick] for tick in ticks]
    assert len(server.callers) >= 4 and len(set(server.callers)) == 1


def test_asking_ahead_gives_the_value_for_the_right_tick(realtime):
    def echo_ahead(websocket, request):
        websocket.send(step_reply(request, parts(request)[3][-1]))

    def tick():
        now = len(loop.outputs)
        loop.tick([now / 2**14], ahead=[(now + 20) / 2**14], lead=20)
        if model.status().state == "live":
            live.append(now)

    with Scripted(echo_ahead) as server, realtime(server.url, "m", fade_s=0.01) as model:
        loop, live = Loop(model), []
        eventually(lambda: len(live) >= 50, tick)
    assert [loop.outputs[now] for now in live] == [now / 2**14 for now in live]


def test_automatic_lead_follows_the_delay(realtime):
    def late(websocket, request):
        if len(server.requests) > 8:
            four(websocket, server.requests[-9])

    with Scripted(late) as server, realtime(server.url, "m") as model:
        eventually(lambda: server.requests and parts(server.requests[-1])[1] >= 8, Loop(model).tick)
    assert parts(server.requests[0])[1] == 1


def test_optional_arguments_reach_the_server(realtime):
    with Scripted(four) as server, realtime(server.url, "m") as model:
        model.step([1], [2], [3], applied=[4], ahead=[5], lead=7, elapsed=3, learn=False)
        eventually(lambda: server.requests)
    assert parts(server.requests[0]) == (31, 7, 3, [1, 2, 3, 4, 0, 5])


def test_a_caller_in_a_hurry_fills_no_queue(realtime):
    with Scripted(MISBEHAVIOURS["silence"]) as server, realtime(server.url, "m") as model:
        loop = Loop(model)
        for _ in range(3000):
            loop.tick()
        eventually(lambda: len(server.requests) >= 128, loop.tick)
        status = model.status()
    assert len(server.requests) <= 128 * len(server.callers)
    assert status.misses == status.ticks and status.drops > 2000
    assert not any(loop.outputs)


def test_a_slow_caller_fades_by_the_clock(realtime):
    with Scripted(four) as server, realtime(server.url, "m", hold_s=0.1, fade_s=0.01) as model:
        loop = Loop(model)
        loop.until(4)
        server.answer = MISBEHAVIOURS["silence"]
        fault = len(loop.outputs)
        eventually(lambda: loop.outputs[-1] == 0, loop.tick, pause=0.02)
    assert len(loop.outputs) - fault < 100  # Counting ticks alone, it would still be holding.
    assert loop.largest_change <= 0.5


def test_restart_begins_from_zero(realtime):
    with Scripted(four) as server, realtime(server.url, "m", fade_s=0.02) as model:
        loop = Loop(model)
        loop.until(4)
        model.restart()
        again = Loop(model)
        again.until(4)
    assert again.outputs[1] == 0 and again.largest_change <= 0.5


@pytest.mark.parametrize("by", ["the clock", "elapsed"])
def test_a_pause_is_noticed_and_the_server_told(realtime, by):
    with Scripted(four) as server, realtime(server.url, "m", fade_s=0.02) as model:
        Loop(model).until(4)
        time.sleep(0.3 if by == "the clock" else 0)
        again = Loop(model)
        again.tick([7.0], elapsed=300 if by == "elapsed" else 1)
        assert again.outputs[1] == 0 and model.status().state == "off"
        again.until(4)
    assert again.largest_change <= 0.5
    ticks, desired = zip(
        *((tick, values[0]) for _, _, tick, values in map(parts, server.requests)), strict=True
    )
    assert ticks[desired.index(7)] - ticks[desired.index(7) - 1] > 250


@pytest.mark.parametrize(
    ("description", "options"), [({"total_rate_limit": [500]}, {}), ({}, {"total_rate_limit": [500]})]
)
def test_feedback_plus_feedforward_keeps_its_rate_limit(realtime, description, options):
    def jump_about(websocket, request):
        websocket.send(step_reply(request, 9 * (-1) ** (parts(request)[2] // 20)))

    def tick():
        feedback = 2 * np.sin(len(totals) / 5)  # It takes up to 80% of the rate.
        totals.append(feedback + watched.step([0], [feedback], [0])[0])

    with (
        Scripted(jump_about, **description) as server,
        realtime(server.url, "m", fade_s=0, **options) as model,
    ):
        watched, totals = Watched(model), [0.0]
        eventually(lambda: len(totals) > 300 and np.ptp(totals) > 5, tick, 0.0005)
    assert watched.changes(totals).max() == pytest.approx(0.5)


def test_a_payload_holds_through_refusals_and_pauses_until_a_restart(realtime):
    def refuse_bad_numbers(websocket, request):
        refusal = json.dumps({"id": 1, "error": {"code": "bad_input", "message": "no"}})
        four(websocket, request) if all(0 <= x <= 9 for x in parts(request)[3]) else websocket.send(refusal)

    def sent_after(mark):
        """The payload of a tick that tells none, as a list."""
        eventually(
            lambda: server.requests and parts(server.requests[-1])[3][0] == mark, lambda: loop.tick([mark])
        )
        return parts(server.requests[-1])[3][4:]

    with Scripted(refuse_bad_numbers, max_payload=9) as server, realtime(server.url, "m") as model:
        loop = Loop(model)
        loop.tick([math.nan], payload=2)  # The very tick that tells it is refused, for another reason.
        assert sent_after(1) == [2]
        for payload in -1, 3000, math.nan:
            loop.tick(payload=payload)
        eventually(lambda: model.status().refused == 4, loop.tick)
        assert sent_after(2) == [2]
        loop.tick(elapsed=300)
        assert sent_after(3) == [2]
        model.restart()
        assert sent_after(4) == []


def test_contact_and_outside_torque_come_with_the_replies_and_go_with_a_restart(realtime):
    def pushed(websocket, request):
        reply = step_reply(request, 4, -6)
        websocket.send(reply[:1] + bytes([128]) + reply[2:])

    with Scripted(pushed, outside_torque=True) as server, realtime(server.url, "m") as model:
        eventually(lambda: model.status().contact, lambda: model.step([1], [2], [3], position=[4], payload=5))
        assert list(model.status().outside_torque) == [-6]
        model.restart()
        Loop(model).tick()
        assert not model.status().contact and list(model.status().outside_torque) == [0]
    assert parts(server.requests[0]) == (2 + 8 + 32 + 64 + 128, 1, 1, [1, 2, 3, 0, 4, 5])


@pytest.mark.external("cmake")
@pytest.mark.parametrize("language", ["cpp"])
def test_cpp_io_thread_takes_its_priority_and_cpus(realtime):
    def threads():
        return set(map(int, os.listdir("/proc/self/task")))  # noqa: PTH208

    cpu = max(os.sched_getaffinity(0))
    with Scripted(four) as server:
        for bad in {"io_cpus": [cpu, 1000]}, {"io_cpus": [-1]}, {"io_priority": 100}:
            with pytest.raises(BadInput, match=next(iter(bad))):
                realtime(server.url, "m", **bad)
        before = threads()
        try:
            model = realtime(server.url, "m", io_cpus=[cpu], io_priority=7)
        except Forbidden:
            pytest.skip("this user may not raise a priority")
        with model:
            (io,) = (new for new in threads() - before if os.sched_getscheduler(new) == os.SCHED_FIFO)
            assert (os.sched_getparam(io).sched_priority, os.sched_getaffinity(io)) == (7, {cpu})


def test_bad_arguments_are_counted_not_raised(realtime):
    with Scripted(four) as server, realtime(server.url, "m") as model:
        model.step([1, 2], [0], [0])
        model.step([1], [], [0, 0])
        model.step([1], [0], [0], ahead=[1], lead=5000, elapsed=-3)
        status = model.status()
    assert (status.refused, status.ticks, server.requests) == (3, 3, [])


@pytest.mark.parametrize("lead", [1.5, "2", None])
def test_a_lead_that_is_no_whole_number_is_refused(lead):
    with Scripted(four) as server, Client(server.url).realtime("m") as model:
        model.step([1], [0], [0], ahead=[1], lead=lead)
        assert (model.status().refused, server.requests) == (1, [])


def test_python_step_survives_any_object():
    with Scripted(four) as server, Client(server.url).realtime("m") as model:
        for thing in None, "text", {}, object(), [[1], [2, 3]], [10**400]:
            assert model.step(thing, [0], [0], elapsed=thing) == 0
        assert model.status().refused == 6
    assert model.step([0], [0], [0]) == 0  # Closed.


@pytest.mark.parametrize(
    ("description", "options", "limit", "change"),
    [
        ({"limit": [None], "rate_limit": [None]}, {}, 50, 1),
        ({"limit": [3], "rate_limit": [None]}, {}, 3, 0.03),
        ({}, {"limit": [2], "rate_limit": [100]}, 2, 0.1),
        ({}, {"limit": [99], "rate_limit": [9999]}, 10, 0.5),
    ],
)
def test_limits_have_safe_defaults_and_only_tighten(realtime, description, options, limit, change):
    server = Scripted(lambda websocket, request: websocket.send(step_reply(request, 50)), **description)
    with server, realtime(server.url, "m", fade_s=0, **options) as model:
        loop = Loop(model)
        loop.until(limit)
    assert max(loop.outputs) == limit
    assert loop.largest_change == pytest.approx(change)


@pytest.mark.parametrize(
    ("description", "options", "error"),
    [
        ({"outputs": ["a", "b"], "limit": [1, 1], "rate_limit": [1, 1]}, {"joints": ["b", "a"]}, Mismatch),
        ({}, {"rate_hz": 500}, Mismatch),
        ({"rate_hz": None}, {}, Unsupported),
        ({}, {"limit": [-1]}, BadInput),
        ({}, {"rate_limit": [1, 2]}, BadInput),
        ({}, {"hold_s": -1}, BadInput),
    ],
)
def test_a_model_that_does_not_fit_is_refused_before_any_claim(realtime, description, options, error):
    with Scripted(four, **description) as server, pytest.raises(error):
        realtime(server.url, "m", **options)
    assert not server.callers


@pytest.mark.parametrize(
    "change", [{"outputs": ["another"]}, {"command": "position"}, {"units": ["deg", "Nm"]}]
)
def test_a_model_replaced_by_another_is_not_used(realtime, change):
    with Scripted(MISBEHAVIOURS["hanging up"]) as server, realtime(server.url, "m") as model:
        server.description.update(change)
        eventually(lambda: isinstance(model.status().error, Mismatch), Loop(model).tick)
        assert not model.status().connected


def test_limits_that_changed_during_an_outage_hold_after_it(realtime):
    with Scripted(four) as server, realtime(server.url, "m", fade_s=0.02) as model:
        loop = Loop(model)
        loop.until(4)
        server.description |= {"limit": [3], "rate_limit": [100]}
        server.answer = MISBEHAVIOURS["hanging up"]
        loop.until(0)
        eventually(lambda: model.status().reconnects, loop.tick)
        server.answer, loop = four, Loop(model)
        loop.until(3)
        for _ in range(50):
            loop.tick()
    assert max(loop.outputs) == 3 and loop.largest_change == pytest.approx(0.1)


def test_server_refusals_show_in_the_status(realtime):
    refusal = json.dumps({"id": 1, "error": {"code": "not_finite", "message": "no"}})
    with Scripted(lambda websocket, _: websocket.send(refusal)) as server, realtime(server.url, "m") as model:
        eventually(
            lambda: model.status().error and model.status().error.code == "not_finite", Loop(model).tick
        )
        assert model.status().refused


def test_connecting_has_a_deadline(realtime):
    with socket.socket() as mute:
        mute.bind(("127.0.0.1", 0))
        url = f"http://127.0.0.1:{mute.getsockname()[1]}"
        with pytest.raises(ConnectionLost):
            realtime(url, "m")
        mute.listen()
        with pytest.raises(Timeout):
            realtime(url, "m", timeout=0.05)


@pytest.mark.external("cmake")
@pytest.mark.parametrize("language", ["cpp"])
def test_cpp_step_allocates_nothing_and_takes_no_lock(realtime):
    with Scripted(four) as server, realtime(server.url, "m", fade_s=0.02) as model:
        loop = Loop(model)
        loop.until(4)
        server.answer = MISBEHAVIOURS["hanging up"]
        loop.until(0)
        status = model.status()
    assert status.allocations > 0 and status.locks > 0  # The counters work.
    assert status.allocations_in_step == status.locks_in_step == 0
