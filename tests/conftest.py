"""Real servers, each a process of its own on a free loopback port, and the tests that need other programs."""

import gc
import os
import shutil
import signal
import uuid

import pytest
from threadpoolctl import threadpool_limits

from cmac_client import Client
from support.rigs.servers import Server

# A test that uses one of these fixtures is marked `external`, with these programs.
PROGRAMS = {
    "browser": ["chromium"],
    "cpp_build": ["cmake"],
    "compiled": ["gcc", "g++"],
    "board": ["arm-none-eabi-gcc", "qemu-system-arm"],
}


def pytest_configure():
    # BLAS's threads spin while they wait for each other. Beside another process, that doubles the time.
    os.environ["OPENBLAS_NUM_THREADS"] = "1"
    threadpool_limits(1, "blas")
    os.environ.pop("PYTHONDONTWRITEBYTECODE", None)  # Or every server compiles the package anew.
    signal.signal(signal.SIGINT, signal.default_int_handler)  # A background job starts with Ctrl-C ignored.


@pytest.hookimpl(wrapper=True)
def pytest_collection():
    """Imports make many objects and next to no garbage, so no collection need ever walk them."""
    gc.disable()
    try:
        return (yield)
    finally:
        gc.freeze()
        gc.enable()


def pytest_itemcollected(item):
    for fixture in PROGRAMS.keys() & item.fixturenames:
        item.add_marker(pytest.mark.external(*PROGRAMS[fixture]))


def pytest_runtest_setup(item):
    """In CI nothing is skipped, so a program that is missing fails its tests."""
    path = os.pathsep.join([*os.get_exec_path(), "/usr/sbin"])
    programs = [program for mark in item.iter_markers("external") for program in mark.args]
    missing = [program for program in programs if not shutil.which(program, path=path)]
    if missing and not os.environ.get("CI"):
        pytest.skip(f"needs {', '.join(missing)}")


@pytest.fixture(scope="session")
def server(tmp_path_factory):
    """One server for all tests. Give each model a name of its own."""
    with Server(tmp_path_factory.mktemp("server") / "data") as running:
        yield running


@pytest.fixture(scope="module")
def client(server):
    with Client(server.url, "") as connected:
        yield connected


@pytest.fixture
def start_server(tmp_path):
    """`start_server(*flags, data=…, env=…)` gives a ready server, which is stopped after the test.

    By default, the servers of one test use the same data folder, so a second call is a restart.
    """
    servers = []

    def start(*flags, data=tmp_path / "data", **options):
        servers.append(Server(data, *flags, **options))
        return servers[-1]

    yield start
    for running in servers:
        running.stop()


@pytest.fixture
def create(client):
    """`create(spec)` makes a model on the shared server, for this test alone, and gives its name."""
    names = []

    def make(spec):
        names.append(f"m{uuid.uuid4().hex[:12]}")
        client.create(names[-1], spec)
        return names[-1]

    yield make
    for model in client.models():
        if model["name"] in names:
            client.delete(model["name"])
