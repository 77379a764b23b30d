"""A model's life on a server, through the client and through the commands."""

import json

import pytest
from numpy.testing import assert_array_equal
from prometheus_client.parser import text_string_to_metric_families

from cmac_client.errors import (
    BadFile,
    BadInput,
    BadName,
    Conflict,
    Frozen,
    UnknownModel,
    UnknownSnapshot,
    Unsupported,
)
from cmac_service import Model
from cmac_service.cli.main import main
from support.oracles.closed_form import paper_spec, wave_samples
from support.plants.traffic import Plant, arm_spec, everywhere

SPEC = paper_spec(2)
X, Y = wave_samples(SPEC, 60)


@pytest.fixture
def trained(client, create):
    name = create(SPEC)
    client.update(name, X, Y)
    return name, client.predict(name, X)


def test_the_same_spec_is_harmless_and_another_erases_nothing(client, http, trained):
    name, before = trained
    for same in (SPEC, client.spec(name)):
        assert http.put(f"/v1/models/{name}", json=same).status_code == 200
    with pytest.raises(Conflict, match="terms"):
        client.create(name, paper_spec(2, layers=3))
    assert_array_equal(client.predict(name, X), before)


def test_rollback_and_reset_are_exact_and_can_be_undone(client, trained):
    name, before = trained
    client.save(name, "good")
    client.update(name, X, -Y)
    client.restore(name, "good")
    assert_array_equal(client.predict(name, X), before)
    client.reset(name)
    assert not client.predict(name, X).any()
    client.restore(name, "undo")
    assert_array_equal(client.predict(name, X), before)
    client.delete_snapshot(name, "good")
    with pytest.raises(UnknownSnapshot):
        client.restore(name, "good")


def test_a_frozen_model_takes_no_samples_even_after_a_rollback(client, trained):
    name, before = trained
    client.save(name, "learning")
    client.freeze(name)
    assert client.restore(name, "learning")["mode"] == "frozen"
    with pytest.raises(Frozen):
        client.update(name, X, -Y)
    assert_array_equal(client.predict(name, X), before)


def test_files_pass_between_a_server_and_a_local_model(client, create, trained, tmp_path):
    name, before = trained
    client.download(name, tmp_path / "file")
    local = Model.load(tmp_path / "file")
    assert_array_equal(local.predict(X), before)
    local.update(X, -Y)
    local.save(tmp_path / "file")
    client.upload(name, tmp_path / "file")
    assert_array_equal(client.predict(name, X), before)
    client.restore(name, "uploaded")
    assert_array_equal(client.predict(name, X), local.predict(X))
    with pytest.raises(Conflict):
        client.upload(create(paper_spec(1)), tmp_path / "file")


def test_a_refused_upload_makes_no_model(server, client, tmp_path):
    Model(SPEC).save(tmp_path / "file")
    with pytest.raises(BadName):
        client.upload("unborn", tmp_path / "file", "latest")
    content = (tmp_path / "file").read_bytes()
    for damaged in (b"", content[:-1], content[:-1] + bytes([content[-1] ^ 1])):
        (tmp_path / "file").write_bytes(damaged)
        with pytest.raises(BadFile):
            client.upload("unborn", tmp_path / "file")
    for attempt in (client.status, client.recover):
        with pytest.raises(UnknownModel):
            attempt("unborn")
    assert not list((server.data / "incoming").iterdir())


def test_a_deleted_model_is_found_behind_the_blank_one_that_took_its_name(client, trained):
    name, before = trained
    client.delete(name)
    client.create(name, SPEC)
    client.delete(name)
    with pytest.raises(UnknownModel, match="only 2"):
        client.recover(name, back=3)
    with pytest.raises(BadInput, match="from 1 to 3"):
        client.recover(name, back=0)
    assert main(["recover", name, "--back", "2", "--url", client.url]) == 0
    assert_array_equal(client.predict(name, X), before)


@pytest.mark.parametrize("call", ["?name=kept&overwrite=false", "/kept/restore?id=0"])
def test_a_guard_in_the_query_is_not_passed_over(client, http, trained, call):
    client.save(trained[0], "kept")
    assert "JSON body" in http.post(f"/v1/models/{trained[0]}/snapshots{call}").json()["error"]["message"]


def test_metrics_tell_each_models_state(client, http, create):
    name = create(arm_spec(1))
    with client.stream(name) as stream:
        Plant(1).run(stream.step, 100)
    status = client.freeze(name)
    found = {
        (sample.name, *sorted(set(sample.labels.values()) - {name})): sample.value
        for family in text_string_to_metric_families(http.get("/metrics").text)
        for sample in family.samples
        if sample.labels.get("model") == name
    }
    assert found["cmac_latency_seconds_count", "step"] == found["cmac_ticks_total",] == 100
    assert (found["cmac_mode", "frozen"], found["cmac_mode", "learning"]) == (1, 0)
    assert found["cmac_cells",] == status["cells"] > 0 and found["cmac_residual",] == status["residual"] > 0
    assert found["cmac_lag_ticks",] == found["cmac_shed_total",] == 0
    assert found["cmac_snapshot_age_seconds",] >= 0


def test_the_commands_manage_a_model(server, client, tmp_path, capsys, monkeypatch):
    def run(*words, status=0):
        assert main(list(map(str, words))) == status
        return "".join(capsys.readouterr())

    monkeypatch.setenv("CMAC_URL", server.url)
    (tmp_path / "spec.json").write_text(json.dumps(SPEC))
    assert run("create", "managed", tmp_path / "spec.json") == "managed is learning, with 0 samples\n"
    client.update("managed", X, Y)
    run("save", "managed", "good")
    run("download", "managed", tmp_path / "file")
    assert "with 0 samples" in run("reset", "managed")
    assert "with 60 samples" in run("rollback", "managed", "good")
    for command, mode in (("freeze", "frozen"), ("shadow", "shadow"), ("resume", "learning")):
        assert json.loads(run(command, "managed", "--json"))["mode"] == mode
    assert "good" in run("show", "managed") and "managed" in run("list")
    run("delete", "managed")
    assert "no model named 'managed'" in run("show", "managed", status=1)
    assert "with 60 samples" in run("recover", "managed")
    assert "with 60 samples" in run("upload", "copied", tmp_path / "file")
    assert_array_equal(client.predict("copied", X), client.predict("managed", X))
    run("delete", "managed")
    run("delete", "copied")


def test_a_model_is_created_in_shadow_mode_and_keeps_its_mode_when_it_is_declared_again(client, http):
    assert http.put("/v1/models/silent?mod=shadow", json=arm_spec(1)).status_code == 422
    assert http.put("/v1/models/silent?mode=frozen", json=arm_spec(1)).status_code == 422
    assert client.create("silent", arm_spec(1), mode="shadow")["mode"] == "shadow"
    assert client.create("silent", arm_spec(1))["mode"] == "shadow"
    client.resume("silent")
    assert client.create("silent", arm_spec(1), mode="shadow")["mode"] == "learning"
    client.delete("silent")


def test_an_arms_parameters_are_those_found_in_process(client, create):
    name, local = create(arm_spec(2)), Model(arm_spec(2))
    client.update(name, *everywhere(2, 300))
    local.update(*everywhere(2, 300))
    assert client.parameters(name) == local.identified()
    with pytest.raises(Unsupported, match="no physical parameters"):
        client.parameters(create(paper_spec(1)))
