"""Specs as people save them."""

import json

import pytest

from cmac_client.errors import BadSpec
from cmac_service.spec import Spec, load_spec, parse_spec

SPEC = {"inputs": [{"name": "é", "min": -4, "max": 4}], "outputs": [{"name": "z"}]}
JSON = json.dumps(SPEC, indent=2, ensure_ascii=False)
TOML = '# A test\n[[inputs]]\nname = "é"\nmin = -4\nmax = 4\n\n[[outputs]]\nname = "z"\n'


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "cp1252"])
@pytest.mark.parametrize(("name", "text"), [("spec.JSON", JSON), ("spec.toml", TOML)])
def test_files_from_any_editor_give_the_same_spec(tmp_path, name, text, encoding):
    (path := tmp_path / name).write_text(text, encoding, newline="\r\n")
    assert load_spec(str(path)) == parse_spec(path) == parse_spec(text) == Spec.model_validate(SPEC)


def test_a_string_from_a_request_never_opens_a_file(tmp_path):
    (path := tmp_path / "spec.json").write_text(JSON, "utf-8")
    with pytest.raises(BadSpec, match="not valid TOML"):
        parse_spec(str(path))


@pytest.mark.parametrize(
    ("source", "cause"),
    [
        (SPEC | {"capasity": 5}, r"capasity: unknown key \(did you mean 'capacity'\?\)"),
        (SPEC | {"terms": [{}, {"Layers": 5}]}, r"terms\[1\].Layers: .* 'layers'"),
        (SPEC | {"learner": {"zzz": 1}}, "learner.zzz: .*the keys here are kind, delta"),
        ({"arm": {"joints": [{"veloctiy": 1}]}}, r"^arm.joints\[0\].veloctiy: .* 'velocity'"),
        (SPEC | {"terms": [{"resolution": [0]}]}, r"^terms\[0\].resolution\[0\]: .* 1, got 0$"),
        ({"inputs": SPEC["inputs"]}, "^outputs: missing$"),
        (JSON.replace("-4", "NaN"), r"inputs\[0\].min: should be a finite number"),
        (JSON.replace('"max"', '"min"'), "'min' appears 2 times"),
        (TOML.replace("max", "min"), "not valid TOML: .*line 5"),
        (JSON.replace('"z"', '"z",'), "not valid JSON at line 1[12]"),
        (" \n", "empty"),
        ([SPEC], "got list"),
        (None, "got NoneType"),
    ],
)
def test_a_fault_names_its_key_or_line(source, cause):
    with pytest.raises(BadSpec, match=cause):
        parse_spec(source)


@pytest.mark.parametrize(
    "source",
    [
        '{"a":' * 100_000,
        "a = " + "[" * 100_000,
        '{"a":' * 20 + "1" + "}" * 20,
        "#" * 5_000_000,
        {"terms": [0] * 400_000},
    ],
    ids=["deep JSON", "deep TOML", "nested", "long", "many values"],
)
def test_a_huge_or_deep_spec_is_refused_with_the_limit(source):
    with pytest.raises(BadSpec, match="the limit of"):
        parse_spec(source)
