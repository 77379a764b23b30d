"""`cmac-service export`, from a file and from a real server."""

import pytest
from numpy.testing import assert_allclose

from cmac_service import Model
from cmac_service.cli.main import main
from support.plants.traffic import arm_spec, everywhere


@pytest.fixture
def folder(tmp_path, monkeypatch, server):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("CMAC_URL", server.url)
    Model(arm_spec(1)).save("arm.safetensors")
    return tmp_path


def test_a_model_on_a_server_is_exported_as_it_is_now(folder, client, create, compiled):
    name, (x, y) = create(arm_spec(2)), everywhere(2, 100)
    client.update(name, x, y)
    assert main(["export", name, "arm.h"]) == 0
    assert_allclose(compiled((folder / "arm.h").read_text()).predict(x), client.predict(name, x), atol=1e-9)


def test_options_choose_the_prefix_and_the_precision(folder):
    assert main(["export", "arm.safetensors", "arm.h", "--name", "elbow", "--single"]) == 0
    header = (folder / "arm.h").read_text()
    assert "void elbow_predict(const float *x, float *y)" in header and "cmac_" not in header.lower()


@pytest.mark.parametrize(
    ("words", "cause"),
    [
        ("arm.safetensors old.txt", "suffix chooses the form"),
        ("arm.safetensors old.h --robot old.xml", "--robot goes with"),
        ("arm.safetensors old.xml --single", "go with a C header"),
        ("arm.safetensors old.h --name 1a", "a prefix in C"),
        ("arm.safetensors old.xml", "needs an arm with geometry"),
        ("arm.safetensors old.xml --robot ./old.xml", "what is being read"),
        ("arm.safetensors lost/new.h", "folder does not exist"),
        ("lost.safetensors old.h", "there is no file"),
        ("nobody old.h", "no model named 'nobody'"),
        ("old.xml old.h", "old.xml"),
    ],
)
def test_a_refusal_names_its_cause_and_writes_nothing(folder, capsys, words, cause):
    for name in ("old.h", "old.xml"):
        (folder / name).write_text("mine")
    before = {path: path.read_bytes() for path in folder.iterdir()}
    assert main(["export", *words.split()]) == 1
    assert cause in capsys.readouterr().err
    assert {path: path.read_bytes() for path in folder.iterdir()} == before
