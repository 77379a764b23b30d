"""The blocking and asyncio streams against a server that misbehaves."""

import asyncio
import os
import signal
import socket
import struct
import subprocess
import sys
import threading

import pytest

from cmac_client import Client, stream
from cmac_client.errors import (
    BadInput,
    BadName,
    ConnectionLost,
    LimitExceeded,
    MalformedFrame,
    Timeout,
    WrongShape,
)
from support.rigs.waiting import eventually
from tests.client.scripted import Scripted, step_reply


def echo(websocket, request):
    """Answers a step with its `desired`."""
    websocket.send(step_reply(request, *struct.unpack_from("<d", request, 16)))


def test_a_reply_that_timed_out_never_answers_the_next_call():
    gave_up = threading.Event()

    def slow_at_first(websocket, request):
        gave_up.wait(60)
        echo(websocket, request)

    with Scripted(slow_at_first) as server, Client(server.url).stream("m") as model:
        model.timeout = 0.05
        while not server.requests:
            with pytest.raises(Timeout, match=r"0\.05 s"):
                model.step([1], [0], [0])
        gave_up.set()
        model.timeout = 60
        assert model.step([2], [0], [0]) == 2
    assert len(set(server.callers)) == 1


def test_an_interrupted_call_never_answers_the_next():
    def interrupt_once(websocket, request):
        server.answer = echo
        os.kill(os.getpid(), signal.SIGUSR1)
        interrupted.wait(60)
        echo(websocket, request)

    interrupted = threading.Event()
    before = signal.signal(signal.SIGUSR1, signal.default_int_handler)
    try:
        with Scripted(interrupt_once) as server, Client(server.url).stream("m") as model:
            with pytest.raises(KeyboardInterrupt):
                model.step([1], [0], [0])
            interrupted.set()
            assert model.step([2], [0], [0]) == 2
    finally:
        signal.signal(signal.SIGUSR1, before)


def test_a_request_lost_with_its_connection_is_not_sent_again():
    with Scripted(lambda websocket, _: websocket.close()) as server, Client(server.url).stream("m") as model:
        with pytest.raises(ConnectionLost):
            model.step([1], [0], [0])
        server.answer = echo
        assert model.step([2], [0], [0]) == 2
    assert len(server.requests) == 2


def test_a_stream_cut_while_idle_carries_on(monkeypatch):
    def answer_and_hang_up(websocket, request):
        echo(websocket, request)
        websocket.close()
        cut.set()

    cut = threading.Event()
    monkeypatch.setattr(stream, "_IDLE_S", 0)
    with Scripted(answer_and_hang_up) as server, Client(server.url).stream("m") as model:
        assert model.step([1], [0], [0]) == 1
        eventually(cut.is_set)
        assert model.step([2], [0], [0]) == 2


def test_fragments_and_pings_are_understood():
    def in_pieces(websocket, request):
        websocket.ping().wait(60)
        reply = step_reply(request, 7)
        websocket.send([reply[:5], reply[5:20], reply[20:]])

    with Scripted(in_pieces) as server, Client(server.url).stream("m") as model:
        assert model.step([1], [0], [0]) == 7


@pytest.mark.parametrize("reply", [b"\x03", struct.pack("<BBHIQd", 3, 0, 0, 0, 99, 1)])
def test_a_reply_to_something_else_is_refused(reply):
    server = Scripted(lambda websocket, _: websocket.send(reply))
    with server, Client(server.url).stream("m") as model, pytest.raises(MalformedFrame):
        model.step([1], [0], [0])


def test_wrong_shapes_and_sizes_are_refused_before_sending():
    with Scripted(echo) as server, Client(server.url).stream("m") as model:
        with pytest.raises(WrongShape, match=r"'m' takes 1 numbers \(x\) as desired, got 2"):
            model.step([1, 2], [], [0])
        with pytest.raises(WrongShape, match="2 and 1"):
            model.update([[1], [2]], [[1]])
        with pytest.raises(WrongShape):
            model.predict([[1], [2, 3]])
        with pytest.raises(LimitExceeded, match="at most 10 rows"):
            model.predict([[1]] * 11)
    assert not server.requests
    with pytest.raises(ConnectionLost, match="closed"):
        model.predict([1])


def test_asyncio_calls_keep_their_order_and_survive_cancelling():
    release = threading.Event()

    async def program(url):
        async with Client(url).async_stream("m") as model:
            with pytest.raises(TimeoutError):  # The event loop runs on while the server stalls.
                await asyncio.wait_for(model.step([-1], [0], [0]), 0.02)
            release.set()
            return await asyncio.gather(*(model.step([x], [0], [0]) for x in range(20)))

    with Scripted(lambda websocket, request: release.wait(60) and echo(websocket, request)) as server:
        assert [y[0] for y in asyncio.run(program(server.url))] == list(range(20))
    assert [struct.unpack_from("<d", request, 16)[0] for request in server.requests[-20:]] == list(range(20))


def test_every_kind_of_call_has_a_deadline():
    with socket.create_server(("127.0.0.1", 0)) as mute:
        client = Client(f"http://127.0.0.1:{mute.getsockname()[1]}", timeout=0.05)
        for call in client.models, lambda: client.stream("m"), lambda: client.wait_ready(0.05):
            with pytest.raises(Timeout):
                call()


@pytest.mark.parametrize("name", ["", "..", "arm/snapshots/good", None])
def test_a_name_cannot_reach_another_route(name):
    with Scripted(echo) as server, pytest.raises(BadName):
        Client(server.url).delete(name)


@pytest.mark.parametrize(
    "arguments",
    [
        {"url": "127.0.0.1:8000"},
        {"url": "http://127.0.0.1:port"},
        {"url": "http://me:secret@127.0.0.1"},
        {"token": "secret\nX-Other: header"},
        {"url": "http://127.0.0.1:80000"},
        {"url": "http://[::1"},
        {"timeout": float("inf")},
        {"ca_file": "authority.pem"},
    ],
)
def test_bad_settings_are_refused_without_repeating_secrets(arguments):
    with pytest.raises(BadInput) as refusal:
        Client(**arguments)
    assert "secret" not in str(refusal.value)


def test_the_client_needs_only_numpy_and_websockets():
    program = """
import sys
before = set(sys.modules)
from cmac_client import *
print(*sorted({name.partition(".")[0] for name in set(sys.modules) - before} - sys.stdlib_module_names))
"""
    loaded = subprocess.run(
        [sys.executable, "-c", program], capture_output=True, text=True, check=True
    ).stdout
    assert {name for name in loaded.split() if name[0] != "_"} == {"cmac_client", "numpy", "websockets"}


@pytest.mark.parametrize("rows", [1, 13, 14, 8189, 8190, 50_000])
def test_frames_of_every_length_encoding_pass_a_stock_websocket(rows):
    mirror = Scripted(
        lambda websocket, request: websocket.send(request), max_rows=rows, max_frame_bytes=2**20
    )
    x = [[float(row)] for row in range(rows)]
    with mirror, Client(mirror.url).stream("m") as model:
        assert model.predict(x).tolist() == x
