"""A peer that has lost its power is dropped. One that has stopped reading stays while there is memory."""

import ctypes
import json
import signal
import socket
import struct
import time
from contextlib import ExitStack, closing
from http.client import HTTPConnection

import numpy as np
import pytest
from websockets.frames import Frame, Opcode

from cmac_client import Client
from support.oracles.closed_form import paper_spec
from support.rigs.servers import Server, patched
from support.rigs.waiting import eventually
from tests.api.sockets import PREDICT, frame

DEAD_S, ROWS, OUTPUTS = 2, 20_000, 20
SO_ATTACH_FILTER, RETURN = 26, 6


@pytest.fixture(scope="module")
def server(tmp_path_factory):
    folder = tmp_path_factory.mktemp("peers")
    code = f"from cmac_service.api import dead_peers as d\nd.DEAD_PEER_S, d.ROUND_TRIP_S = {DEAD_S}, 0.3"
    with Server(
        folder / "data", "--max-memory", "64MiB", launcher=patched(folder / "launcher.py", code)
    ) as running:
        yield running


@pytest.fixture(scope="module")
def client(server):
    with Client(server.url, "") as connected:
        connected.create("wide", paper_spec(1) | {"outputs": [{"name": f"y{i}"} for i in range(OUTPUTS)]})
        connected.update("wide", [0.5], np.arange(OUTPUTS) / 7)
        yield connected


def go_deaf(peer):
    """The system drops every packet for this socket, and so acknowledges none."""
    program = ctypes.create_string_buffer(struct.pack("HBBI", RETURN, 0, 0, 0))
    peer.setsockopt(socket.SOL_SOCKET, SO_ATTACH_FILTER, struct.pack("HP", 1, ctypes.addressof(program)))


def test_a_reader_that_pauses_gets_its_whole_reply(server, client):
    connection = HTTPConnection("127.0.0.1", server.port, timeout=60)
    connection.request("POST", "/v1/models/wide/predict", json.dumps({"x": [[0.5]] * ROWS}))
    reply = connection.getresponse()
    time.sleep(3 * DEAD_S)
    assert len(json.loads(reply.read())["y"]) == ROWS
    connection.close()


def test_readers_that_have_stopped_give_up_their_memory_to_other_callers(server, client):
    def ask(rows):
        connection = stack.enter_context(closing(HTTPConnection("127.0.0.1", server.port, timeout=60)))
        connection.request("POST", "/v1/models/wide/predict", json.dumps({"x": [[0.5]] * rows}))
        return connection.getresponse()

    with ExitStack() as stack, client.stream("wide") as idle:
        while (reply := ask(100_000)).status == 200:
            pass
        assert b"other requests" in reply.read()
        eventually(lambda: ask(100_000).status == 200, pause=0.3)
        assert idle._connection.is_open()


def test_a_stream_that_goes_deaf_before_its_reply_is_dropped(server, client):
    with client.stream("wide") as stream:
        peer = stream._connection.socket
        server.process.send_signal(signal.SIGSTOP)
        peer.sendall(Frame(Opcode.BINARY, frame(PREDICT, [0.5])).serialize(mask=True))
        time.sleep(0.3)  # For the system to acknowledge the request, which is then not sent again.
        go_deaf(peer)
        server.process.send_signal(signal.SIGCONT)
        eventually(lambda: not client.status("wide")["streams"], pause=0.1)
