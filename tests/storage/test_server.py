"""The same promises, from a real server."""

import httpx
import pytest
from numpy.testing import assert_allclose

from cmac_client import Client
from cmac_client.errors import Conflict, Frozen, StorageError
from cmac_service.storage.folder import Folder
from support.plants.torque_arms import rods
from support.rigs.kills import Trial
from support.rigs.waiting import eventually
from tests.storage.disks import full_disk
from tests.storage.models import PROBES, SPEC, batch, never_stored


def test_each_restart_after_a_kill_equals_a_serial_replay(tmp_path):
    with Trial(tmp_path, seed=0) as trial:
        for seconds, saving in ((0.9, False), (0.5, True), (0.7, True)):
            outcome = trial.live_and_die(seconds, saving)
            assert outcome.faults == []
            assert max(outcome.error) < 1e-8
        assert all(model["samples"] for model in trial.client.models())


def test_a_full_disk_shows_while_learning_goes_on_and_heals(start_server):
    server, seeds = start_server(), range(0, 20, 2)
    with Client(server.url) as client:
        client.create("arm", SPEC)

        def signs():
            failing = 'storage_failing{model="arm"} 1' in httpx.get(f"{server.url}/metrics").text
            return httpx.get(f"{server.url}/healthz").json()["status"], failing

        with full_disk(pid=server.process.pid), client.stream("arm") as stream:
            for seed in seeds:
                stream.update(*batch(seed))
                eventually(lambda: signs() == ("degraded", True), pause=0.02)
            with pytest.raises(StorageError):
                client.save("arm")
            assert client.freeze("arm")["mode"] == "frozen"
        eventually(lambda: signs() == ("ok", False), pause=0.02)
    server.kill()
    with Client(start_server().url) as client:
        assert client.status("arm")["mode"] == "frozen"
        assert_allclose(client.predict("arm", PROBES), never_stored(seeds).predict(PROBES), atol=1e-10)


def test_a_model_frozen_in_shadow_mode_is_still_silent_after_a_kill(start_server):
    server = start_server()
    with Client(server.url) as client:
        client.create("arm", rods().spec(250))
        client.update("arm", [1, 0, 0], [50])
        client.shadow("arm")
        client.freeze("arm")
    server.kill()
    with Client(start_server().url) as client, client.stream("arm") as stream:
        assert not stream.step([1, 0, 0], [0], [0]).any()
        with pytest.raises(Frozen):
            client.update("arm", [1, 0, 0], [50])
        client.resume("arm")
        assert stream.step([1, 0, 0], [0], [0]).any()


def test_damage_is_reported_and_a_second_server_is_refused(tmp_path, start_server):
    folder = Folder(tmp_path / "data")
    for name in ("hurt", "ruined"):
        folder.create(name, never_stored(range(5))).close()
    folder.close()
    for path in (max(folder.path.glob("models/hurt/auto-*")), *folder.path.glob("models/ruined/*")):
        path.write_bytes(path.read_bytes()[:-1])
    server = start_server()
    with pytest.raises(RuntimeError, match="another server"):
        start_server()
    problems = httpx.get(f"{server.url}/healthz").json()["problems"]
    assert {(each["model"], each["kind"]) for each in problems} == {
        ("hurt", "recovery"),
        ("ruined", "unusable"),
    }
    with Client(server.url) as client:
        assert_allclose(client.predict("hurt", PROBES), never_stored(range(5)).predict(PROBES))
        with pytest.raises(Conflict):
            client.create("ruined", SPEC)
