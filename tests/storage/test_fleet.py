"""The real nginx, with the shipped configuration, before real servers. Only addresses and paths differ."""

import os
import subprocess
import sys
from contextlib import contextmanager

import pytest
from numpy.testing import assert_allclose

from cmac_client import Client
from cmac_client.errors import NotReady, Unauthorized, Unsupported
from support.rigs.nginx import DOCKER, nginx
from tests.storage.models import PROBES, SPEC, batch, never_stored

TOKEN = "a-fleet's-token"

pytestmark = pytest.mark.external("nginx")


@contextmanager
def proxy(folder, servers):
    member = (DOCKER / "servers.conf").read_text().splitlines()[-1]
    members = (member.replace("server-2:8000", f"127.0.0.1:{server.port}") for server in servers)
    (folder / "servers.conf").write_text("\n".join(members))
    configuration = (DOCKER / "nginx.conf").read_text()
    with nginx(configuration, folder) as port, Client(f"http://127.0.0.1:{port}", TOKEN) as client:
        client.wait_ready()
        yield client


def test_a_fleet_grows_and_each_model_lives_on_one_server_and_never_fails_over(tmp_path, start_server):
    servers = [start_server("--token", TOKEN, data=tmp_path / name) for name in "ab"]
    names = [f"arm{number}" for number in range(24)]
    with proxy(tmp_path, servers[:1]) as fleet:
        for name in names:
            fleet.create(name, SPEC)
            fleet.save(name, "blank")
            fleet.update(name, *batch(0))
            fleet.freeze(name)
    with proxy(tmp_path, servers) as fleet:
        script = [sys.executable, DOCKER / "rebalance.py", fleet.url, *(server.url for server in servers)]
        subprocess.run(script, env=os.environ | {"CMAC_TOKEN": TOKEN}, check=True)
        for name in names:
            with fleet.stream(name) as stream:
                assert_allclose(stream.predict(PROBES), never_stored([0]).predict(PROBES))
            assert fleet.status(name)["mode"] == "frozen"
            assert "blank" in [entry["name"] for entry in fleet.snapshots(name)]
        held = [[model["name"] for model in Client(server.url, TOKEN).models()] for server in servers]
        assert all(held) and sorted(held[0] + held[1]) == sorted(names)
        with pytest.raises(Unsupported, match="each server"):
            fleet.models()
        with pytest.raises(Unauthorized):
            Client(fleet.url, "").status(names[0])

        servers[0].kill()
        for _ in range(3):
            with pytest.raises(NotReady, match="down"):
                fleet.create(held[0][0], SPEC)
        assert fleet.status(held[1][0])["samples"] == 1
