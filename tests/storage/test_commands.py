"""Checkpoints through a real server, from the client and the command line."""

import json

import pytest

from cmac_client import Client
from cmac_client.errors import BadName, Conflict, Forbidden
from cmac_service import Model
from cmac_service.cli.main import main
from support.plants.traffic import arm_spec
from tests.storage.models import SPEC, batch


@pytest.fixture
def run(server, capsys):
    def run(*words, status=0):
        assert main([*map(str, words), "--url", server.url]) == status
        return "".join(capsys.readouterr())

    return run


def test_a_restore_of_what_another_tab_has_replaced_is_refused(client, create, run):
    name = create(SPEC)
    seen = client.save(name, "good", overwrite=False)
    assert seen in client.snapshots(name) and seen["id"] in run("show", name)
    client.update(name, *batch(0))
    assert "exists" in run("save", name, "good", "--no-overwrite", status=1)
    now = client.save(name, "good", overwrite=seen["id"])
    client.update(name, *batch(0))
    with pytest.raises(Conflict, match="has changed"):
        client.restore(name, "good", id=seen["id"])
    assert "has changed" in run("rollback", name, "good", "--id", seen["id"], status=1)
    assert client.status(name)["samples"] == 2
    assert "with 1 samples" in run("rollback", name, "good", "--id", now["id"])


def test_a_checkpoint_is_deleted_from_the_command_line(client, create, run):
    name = create(SPEC)
    client.save(name, "old")
    run("delete-checkpoint", name, "old")
    assert "no snapshot named 'old'" in run("delete-checkpoint", name, "old", status=1)
    with pytest.raises(BadName, match="'é' is not"):
        client.save(name, "café")


def test_a_model_that_a_command_makes_can_arrive_in_shadow_mode(client, run, tmp_path):
    (tmp_path / "spec.json").write_text(json.dumps(SPEC))
    Model(SPEC).save(tmp_path / "file")
    for command, file in (("create", "spec.json"), ("upload", "file")):
        assert "in shadow mode" in run(command, "arriving", tmp_path / file, "--shadow")
        client.resume("arriving")
        assert "is learning" in run(command, "arriving", tmp_path / file, "--shadow")
        client.delete("arriving")


def test_show_prints_what_an_arm_has_identified(client, create, run):
    name = create(arm_spec(1))
    speeds = [-2.0, -1.0, 1.0, 2.0] * 200
    client.update(name, [[0, speed, 0] for speed in speeds], [[1.5 * speed] for speed in speeds])
    viscous = json.loads(run("show", name, "--json"))["parameters"]["friction"][0]["viscous"]
    assert viscous["value"] == pytest.approx(1.5, abs=3 * viscous["deviation"])
    shown = run("show", name)
    assert f"{viscous['value']:.3g} ± " in shown and "payload_kg" in shown and "OUTSIDE_TORQUE" in shown


def test_the_control_token_cannot_replace_an_admins_checkpoint(start_server):
    server = start_server(env={"CMAC_TOKEN": "admin-token", "CMAC_CONTROL_TOKEN": "control-token"})
    with Client(server.url, "admin-token") as admin, Client(server.url, "control-token") as robot:
        admin.create("arm", SPEC)
        golden = admin.save("arm", "golden")
        with pytest.raises(Forbidden):
            robot.save("arm", "golden")
        assert robot.save("arm", "own")["id"] != robot.save("arm", "own")["id"]
        assert golden in admin.snapshots("arm")
