"""The memory limit: where its default comes from, and what it counts."""

import json
import os
import sys
import time

import httpx
import numpy as np
import pytest

from cmac_client import Client
from cmac_client.errors import LimitExceeded
from cmac_service.hosting.machine import usable_memory
from cmac_service.hosting.memory import Footprint, Lease, Memory
from support.plants.traffic import arm_spec
from tests.api.sockets import PREDICT, ask, code_of, frame, open_stream

MIB = 2**20
UNLIMITED_V1 = 9223372036854771712


@pytest.mark.parametrize(
    ("memberships", "files"),
    [
        ("0::/", {"memory.max": 100}),
        ("0::/a.slice/b.service", {"a.slice/b.service/memory.max": 100, "a.slice/memory.max": "max"}),
        ("0::/a.slice/b.service", {"a.slice/b.service/memory.max": 200, "a.slice/memory.max": 100}),
        ("0::/b.service", {"b.service/memory.max": "max", "b.service/memory.high": 100}),
        ("5:cpu:/c\n4:memory:/docker/a:b\n0::/", {"memory/memory.limit_in_bytes": 100}),
        (
            "5:cpu:/c\n4:hugetlb,memory:/b",
            {
                "memory/b/memory.limit_in_bytes": 100,
                "memory/c/memory.limit_in_bytes": 50,
                "memory/memory.limit_in_bytes": UNLIMITED_V1,
            },
        ),
    ],
    ids=["container", "service", "slice", "throttled", "v1 container", "v1 service"],
)
def test_the_lowest_limit_of_the_processs_cgroups_counts(tmp_path, memberships, files):
    tree = {"proc/self/cgroup": memberships} | {f"sys/fs/cgroup/{name}": text for name, text in files.items()}
    for name, text in tree.items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(f"{text}\n")
    assert usable_memory(tmp_path) == 100


def test_without_cgroups_the_machines_memory_counts(tmp_path):
    assert usable_memory(tmp_path) == os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE")


def test_models_leave_room_for_a_rollback_beside_a_long_update():
    memory = Memory(160 * MIB)
    with pytest.raises(LimitExceeded, match="--max-memory"):
        for number in range(100):
            memory.reserve(f"m{number}", Footprint(10 * MIB, 2 * MIB))
    assert memory.reserved == 120 * MIB
    for _ in range(2):
        with Lease(memory) as lease:
            lease.take(20 * MIB, "a copy and a body")
            with pytest.raises(LimitExceeded, match=r"a reply does not fit.*smaller parts"):
                lease.take(1, "a reply")
    assert not memory.is_crowded


def await_room(http):
    """Until nearly all of 64 MiB is free."""
    deadline = time.monotonic() + 30
    while not http.post("/v1/models/wide/predict", content='{"x": 0}' + " " * 6 * MIB).is_success:
        assert time.monotonic() < deadline


def test_a_request_past_the_limit_is_refused_and_every_request_gives_its_memory_back(start_server, tmp_path):
    (tmp_path / "sitecustomize.py").write_text("import gc; gc.disable()")  # An idle server seldom collects.
    paths = os.pathsep.join([str(tmp_path), *sys.path])
    server = start_server("--max-memory", "64MiB", env={"PYTHONPATH": paths})
    wide = {"inputs": [{"name": "x", "min": 0, "max": 1}], "outputs": [{"name": f"y{i}"} for i in range(256)]}
    spaces = " " * 9 * MIB
    with Client(server.url, "") as client, httpx.Client(base_url=server.url, trust_env=False) as http:
        client.create("wide", wide)
        with open_stream(server, "wide") as socket:
            assert code_of(http.post("/v1/models/wide/predict", content=spaces)) == "limit_exceeded"
            refused = ask(socket, '{"op": "predict", "id": 5, "x": [0]}' + spaces)
            assert (code_of(refused), refused["id"]) == ("limit_exceeded", 5)
            assert code_of(ask(socket, frame(PREDICT, np.zeros(50_000), rows=50_000))) == "limit_exceeded"
            for _ in range(4):  # Each takes over half of the room.
                assert len(ask(socket, frame(PREDICT, np.zeros(16_000), rows=16_000))) == 16 + 16_000 * 2048
                assert ask(socket, '{"op": "predict", "x": [0]}' + spaces[: 4 * MIB])["clamped"] == 0
                assert http.post("/v1/models/wide/predict", content='{"x": 0}' + spaces[: 4 * MIB]).is_success
            socket.send(frame(PREDICT, np.zeros(16_000), rows=16_000))
            socket.socket.shutdown(2)
        await_room(http)
        with http.stream("POST", "/v1/models/wide/predict", json={"x": [[0]] * 16_000}):
            pass
        await_room(http)
        client.create("arm", arm_spec(1))
        with open_stream(server, "arm") as socket:
            bad = {"x": [[0, 0, 0]] * 9000 + [[0, 0, float("nan")]]}
            for call in [{"op": "predict", **bad}, {"op": "update", **bad, "y": [0] * 9001}] * 2:
                assert code_of(ask(socket, json.dumps(call) + spaces[: 5 * MIB // 2])) == "not_finite"
        client.delete("arm")
        await_room(http)
