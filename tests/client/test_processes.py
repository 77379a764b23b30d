"""Clients across a fork, and beside a resolver that never answers."""

import os
import socket
import subprocess
import sys
import threading
import time
import traceback
from contextlib import contextmanager

import numpy as np
import pytest

from cmac_client import Client
from cmac_client.dialing import dial
from cmac_client.endpoint import Endpoint
from cmac_client.errors import Busy, ConnectionLost, Timeout
from support.plants.traffic import arm_spec
from support.rigs.waiting import eventually

LINE = {"inputs": [{"name": "x", "min": 0, "max": 1}], "outputs": [{"name": "y"}]}
X = np.linspace(0, 1, 100)[:, None]
REST = [0.0] * 3, [0.0], [0.0]

pytestmark = pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning")


@contextmanager
def forked(work):
    """Does `work` in a child while the block runs, and fails if that fails."""
    child = os.fork()
    if not child:
        try:
            work()
            os._exit(0)
        finally:
            traceback.print_exc()
            os._exit(1)
    try:
        yield
    finally:
        status = os.waitpid(child, 0)[1]
    assert status == 0


@pytest.mark.parametrize("way", ["http", "stream"])
def test_parent_and_children_each_get_their_own_answers(client, create, way):
    name = create(LINE)
    client.update(name, X, 100 * X)
    with client.stream(name) as stream:
        predict = stream.predict if way == "stream" else lambda x: client.predict(name, x)
        truth = predict(X)

        def check(first):
            for row in range(first, len(X), 3):
                assert predict(X[row]) == pytest.approx(truth[row])

        with forked(lambda: check(1)), forked(lambda: check(2)):
            check(0)


def test_a_child_neither_takes_nor_ends_its_parents_claim(client, create):
    def step_as_another_caller():
        with pytest.raises(Busy):
            stream.step(*REST)
        stream.close()

    with client.stream(create(arm_spec(1))) as stream:
        stream.step(*REST)
        with forked(step_as_another_caller):
            pass
        assert stream.step(*REST).shape == (1,)


def test_a_child_can_close_its_copy_of_a_real_time_client(client, create, realtime):
    with realtime(client.url, create(arm_spec(1))) as model:
        with forked(model.__exit__):
            pass
        eventually(lambda: model.status().state == "live", lambda: model.step(*REST))
        assert model.status().reconnects == 0


CRASH = """
import os, sys
from pathlib import Path
from cmac_client import Client
from support.rigs import cpp_client
url, name, start, build = sys.argv[1:]
bridge = build and cpp_client.load(Path(build))
model = cpp_client.CppRealtime(bridge, url, name) if bridge else Client(url).realtime(name)
if start == "spawn":  # Runs no handler of a fork, and keeps every descriptor that is not marked.
    os.posix_spawnp("cat", ["cat"], os.environ)
elif not os.fork():
    sys.stdin.read()
os._exit(1)
"""


@pytest.mark.parametrize("start", ["fork", "spawn"])
def test_a_dead_controllers_child_keeps_no_claim(client, create, language, start, request):
    name, build = create(arm_spec(1)), request.getfixturevalue("cpp_build") if language == "cpp" else ""
    command = [sys.executable, "-c", CRASH, client.url, name, start, build]
    pipes = {"stdin": subprocess.PIPE, "stderr": subprocess.PIPE}
    with subprocess.Popen(command, cwd=request.config.rootpath, **pipes) as controller:
        assert controller.wait(60) == 1
        eventually(lambda: not client.status(name)["stepping"])  # The child lives until its input ends.
        controller.stdin.close()
        assert controller.stderr.read() == b""


@pytest.fixture
def resolver(monkeypatch):
    """Stands in for the system's. It stalls on one name, and knows one other. The C++ bridge has its own."""
    released = threading.Event()

    def resolve(host, port, **options):
        if host == "stalls.invalid":
            released.wait(600)
        if host == "two.invalid":
            ports = closed.getsockname()[1], port
            return [(socket.AF_INET, socket.SOCK_STREAM, 0, "", ("127.0.0.1", each)) for each in ports]
        raise socket.gaierror(socket.EAI_NONAME, "Name or service not known")

    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        yield lambda: monkeypatch.setattr(socket, "getaddrinfo", resolve)
    released.set()


def test_the_timeout_covers_looking_up_the_name(resolver, realtime):
    resolver()
    client = Client("http://stalls.invalid:1", timeout=0.05)
    for call in client.models, lambda: client.stream("m"), lambda: realtime(client.url, "m", timeout=0.05):
        with pytest.raises(Timeout):
            call()
    with pytest.raises(ConnectionLost, match=r"cannot look up 'unknown\.invalid'"):
        realtime("http://unknown.invalid:1", "m")


def test_every_address_of_a_name_is_tried(server, resolver):
    resolver()
    endpoint = Endpoint(f"http://two.invalid:{server.port}", None, 30, None)
    with dial(endpoint, time.monotonic() + 30) as connected:
        assert connected.getpeername() == ("127.0.0.1", server.port)
