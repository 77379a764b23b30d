"""A spec reads back as it was written. An edit of it applies or is refused, and is never ignored."""

import json

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from cmac_client.errors import BadSpec
from cmac_service.spec import Spec, parse_spec
from cmac_service.spec.comparing import differences
from cmac_service.spec.keys import at, put
from cmac_service.spec.learner import LearnerSettings

JOINT = {"position": [-1, 1], "velocity": 3, "acceleration": 9, "torque": 30, "kp": 400, "kd": 40}
LINE = {"inputs": [{"name": "x", "min": 0, "max": 1}], "outputs": [{"name": "y"}]}


def arm(joint=(), **keys):
    return {"arm": {"joints": [{"name": name, **JOINT, **dict(joint)} for name in "ab"], **keys}}


WRITTEN = [
    arm(),
    arm({"link": {"mass": 2}}, rate_hz=500, supervisor={"proof_s": 1}),
    arm(command="position"),
    arm() | {"control": {"memory_s": 5}},
    arm() | {"learner": {"kind": "lms"}},
    arm() | {"outputs": [{"name": "first"}, {"unit": "counts"}]},
]

# An edit under `arm`, and where the loop reads it.
EDITS = [
    (("joints", 1, "torque"), 5, ("outputs", 1, "limit")),
    (("joints", 0, "torque"), 50, ("outputs", 0, "limit")),
    (("joints", 0, "torque_rate"), 10, ("outputs", 0, "rate_limit")),
    (("joints", 1, "total_torque_rate"), 70, ("control", "total_rate_limit", 1)),
    (("joints", 0, "kp"), 50, ("control", "kp", 0)),
    (("joints", 1, "kd"), 5, ("control", "kd", 1)),
    (("joints", 1, "velocity"), 7, ("inputs", 3, "max")),
    (("rate_hz",), 250, ("control", "rate_hz")),
    (("contact",), "resist", ("control", "contact")),
    (("supervisor", "large"), 0.5, ("control", "supervisor", "large")),
]
POSITION_EDITS = [
    (("joints", 0, "offset"), 0.01, ("outputs", 0, "limit")),
    (("joints", 1, "offset_rate"), 0.2, ("outputs", 1, "rate_limit")),
    *EDITS[6:9],
]


def through_a_file(spec):
    stored = json.loads(json.dumps(spec.stored()))
    return Spec.from_stored(stored["spec"], stored["written"])


@pytest.mark.parametrize("written", [*WRITTEN, LINE, LINE | {"learner": {"kind": "lms"}}])
def test_it_is_the_one_that_was_written(written):
    spec = parse_spec(written)
    assert spec.written() == through_a_file(spec).written() == written
    assert through_a_file(spec) == spec == parse_spec(spec.model_dump_json())


@settings(max_examples=150, derandomize=True, deadline=None, database=None)
@given(st.sampled_from(WRITTEN), st.sampled_from(["written", "expanded", "of format 2"]), st.data())
def test_an_edit_applies_unless_the_spec_was_expanded_and_then_it_may_be_refused(written, form, data):
    spec = parse_spec(written)
    whole = spec.model_dump(mode="json")
    read = {"written": spec.written(), "expanded": whole, "of format 2": Spec.from_stored(whole).written()}
    place, value, used = data.draw(st.sampled_from(EDITS if spec.arm.command == "torque" else POSITION_EDITS))
    put(read[form]["arm"], place, value)
    try:
        assert at(parse_spec(read[form]).model_dump(), used) == value
    except BadSpec as error:
        assert form == "expanded" and "under `arm` alone" in str(error)


@pytest.mark.parametrize(
    "beside",
    [
        {"control": {"kp": [400, 1]}},
        {"control": {"rate_hz": 100}},
        {"control": {"supervisor": {"proof_s": 2}}},
        {"outputs": [{"name": "a", "limit": 99}, {"name": "b"}]},
        {"inputs": [{"name": "a.position", "min": -2, "max": 1}]},
    ],
)
def test_a_key_beside_the_arm_may_not_contradict_it(beside):
    with pytest.raises(BadSpec, match="under `arm` alone"):
        parse_spec(arm(rate_hz=500, supervisor={"proof_s": 1}) | beside)


@pytest.mark.parametrize(
    ("beside", "message"),
    [
        ({"control": {"kp": [400]}}, "one entry for each of 2"),
        ({"control": {"supervisor": {"prof_s": 1}}}, "did you mean 'proof_s'"),
        ({"control": {"rate_hz": -1}}, "rate_hz"),
        ({"outputs": [{"name": "a"}]}, "one entry for each joint"),
        ({"outputs": [3, 4]}, "outputs"),
        ({"learner": 3}, "learner"),
    ],
)
def test_a_malformed_key_beside_the_arm_is_named(beside, message):
    with pytest.raises(BadSpec, match=message):
        parse_spec(arm() | beside)


def test_a_setting_that_the_arm_leaves_open_moves_under_it():
    beside = {"control": {"rate_hz": 250}, "outputs": [{"name": name, "rate_limit": 7} for name in "ab"]}
    assert parse_spec(arm() | beside).written() == arm({"torque_rate": 7}, rate_hz=250)


def test_a_stored_spec_whose_keys_disagree_keeps_those_that_it_ran_with():
    stored = parse_spec(arm()).model_dump(mode="json")
    stored["arm"]["joints"][0] |= {"torque": 5, "kp": 50}
    spec = Spec.from_stored(stored)
    assert spec.written().keys() == {"arm"}
    assert (spec.arm.joints[0].torque, spec.outputs[0].limit, spec.control.kp) == (30, 30, [400, 400])
    stored = parse_spec(arm() | {"capacity": 999}).model_dump(mode="json")
    stored["inputs"][0]["max"] = 9
    assert Spec.from_stored(stored).model_dump(mode="json") == stored | {"arm": None}


def test_a_stored_default_outlasts_a_release_with_another():
    stored = parse_spec(arm()).stored()
    stored["spec"]["arm"]["cells"], stored["spec"]["outputs"][0]["rate_limit"] = 77, 123
    spec = Spec.from_stored(stored["spec"], stored["written"])
    assert (spec.arm.cells, spec.outputs[0].rate_limit) == (77, 123)


@pytest.mark.parametrize("learner", [{}, {"kind": "iqr-rls"}, {"delta": 100}, LearnerSettings().model_dump()])
@pytest.mark.parametrize("written", WRITTEN[:3])
def test_the_default_learner_beside_an_arm_gives_the_same_model(written, learner):
    assert parse_spec(written | {"learner": learner}) == parse_spec(written)


def test_an_arm_that_format_2_made_a_sum_of_terms_for_its_default_learner_is_still_as_declared():
    stored = parse_spec(arm() | {"learner": {"delta": 100, "regularization": 0}})
    assert stored.terms and not differences(stored, parse_spec(arm() | {"learner": {"delta": 100}}))
    assert differences(stored, parse_spec(arm()))


def test_a_loop_that_format_2_gave_the_defaults_of_any_model_is_still_as_declared():
    whole = parse_spec(arm()).model_dump(mode="json")
    written = {key: whole[key] for key in ("inputs", "outputs", "control")}
    released = parse_spec(written | {"control": None}).model_dump(mode="json")
    stored = Spec.from_stored(released | {"control": whole["control"]})
    assert stored.learner.regularization and len(stored.terms) < len(parse_spec(written).terms)
    assert not differences(stored, parse_spec(written))
    assert differences(stored, parse_spec(written | {"learner": {"regularization": 0}}))


def test_a_loop_has_the_same_defaults_when_it_is_built_from_keywords():
    written = parse_spec(arm()).model_dump(mode="json", include={"inputs", "outputs", "control"})
    assert Spec(**written) == parse_spec(written) and not Spec(**written).learner.regularization


def test_an_input_of_ones_own_makes_a_sum_of_terms():
    inputs = [*parse_spec(arm()).model_dump()["inputs"], {"name": "heat", "min": 0, "max": 80}]
    spec = parse_spec(arm() | {"inputs": inputs})
    assert spec.terms and spec.inputs[-1].name == "heat"
