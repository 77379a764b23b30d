"""The clients against the real server."""

import json
import subprocess
from pathlib import Path

import numpy as np
import pytest
import trustme
from numpy.testing import assert_allclose, assert_array_equal

from cmac_client import Client, Flag
from cmac_client.errors import (
    BadInput,
    BadSpec,
    Busy,
    Conflict,
    ConnectionLost,
    Forbidden,
    Frozen,
    NotFinite,
    TooLarge,
    Unauthorized,
    UnknownModel,
    Unsupported,
)
from cmac_service import Model
from support.rigs.pauses import Watched
from support.rigs.proxy import Proxy
from support.rigs.servers import Server
from support.rigs.waiting import eventually

CURVE = {"inputs": [{"name": "x", "min": 0, "max": 1}], "outputs": [{"name": "y"}, {"name": "z"}]}
X = np.linspace(0, 1, 30)[:, None]
Y = np.hstack([np.sin(5 * X), X**2])
ARM = json.loads((Path(__file__).parents[2] / "clients" / "cpp" / "example" / "arm.json").read_text())
HELD = [0.0] * 6, [5.0, -2.0], [0.0, 0.0]  # A tick of an arm at rest, which its feedback holds up.


def test_stream_and_http_answer_like_a_model_in_process(client, create):
    name, local = create(CURVE), Model(CURVE)
    local.update(X, Y)
    with client.stream(name) as stream:
        stream.update(X[0].tolist(), Y[0].tolist())
        stream.update(X[1:20], Y[1:20])
        client.update(name, X[20:], Y[20:])
        for x in X[3], X[::-2], X[:1]:
            expected = local.predict(x, confidence=True)
            for answer in stream.predict(x, confidence=True), client.predict(name, x, confidence=True):
                for part, expected_part in zip(answer, expected, strict=True):
                    assert np.shape(part) == np.shape(expected_part)
                    assert_allclose(part, expected_part, atol=1e-8)
            assert_array_equal(stream.predict(x), client.predict(name, x), strict=True)
        stream.predict([7])
        assert stream.flags == Flag.CLAMPED


def test_the_verbs_take_the_same_arguments_as_in_process(client, create):
    spec = {**CURVE, "outputs": [{"name": "y"}]}
    name, local = create(spec), Model(spec)
    with client.stream(name) as stream:
        for x, y in (X, Y[:, 0]), (X[:1], Y[:1, 0]), ([0.5], 2.0), (0.25, 1):
            stream.update(x, y)
            client.update(name, x, y)
            local.update(x, y)
            local.update(x, y)
        for answer in stream.predict(0.3), client.predict(name, 0.3):
            assert_allclose(answer, local.predict(0.3), atol=1e-8, strict=True)
        for bad in ["0.5"], [None], np.array([0.5j]):
            for predict in local.predict, stream.predict, lambda x: client.predict(name, x):
                with pytest.raises(BadInput, match="must hold numbers"):
                    predict(bad)


def test_create_takes_every_form_of_spec_that_a_model_does(client, create, tmp_path):
    name = create(CURVE)
    toml = 'inputs = [{name = "x", min = 0, max = 1}]\noutputs = [{name = "y"}, {name = "z"}]'
    (tmp_path / "curve.toml").write_text(toml)
    (tmp_path / "curve.json").write_text(json.dumps(CURVE), encoding="utf-8-sig")
    for form in json.dumps(CURVE), toml, tmp_path / "curve.toml", str(tmp_path / "curve.json"):
        assert Model(form).spec == Model(CURVE).spec
        assert client.create(name, form)["name"] == name  # Any other spec would be a conflict.
    for bad in None, [CURVE], "", "inputs", str(tmp_path / "absent.toml"):
        with pytest.raises(BadSpec):
            client.create(name, bad)


def test_the_token_file_can_be_passed_as_it_is_read(start_server):
    server = start_server("--token", "a-long-token")
    with Client(server.url, "a-long-token\r\n") as client:
        assert client.models() == []


def test_refusals_are_raised_by_class_and_the_stream_goes_on(client, create):
    name = create(CURVE)
    with client.stream(name) as stream:
        with pytest.raises(NotFinite):
            stream.update([0.5], [np.nan, 1])
        with pytest.raises(NotFinite):
            client.update(name, [0.5], [np.inf, 1])
        with pytest.raises(TooLarge):
            stream.update([0.5], [10**400, 1])
        with pytest.raises(Unsupported):
            stream.step([0], [0, 0], [0, 0])
        with pytest.raises(Conflict):
            client.create(name, ARM)
        client.freeze(name)
        with pytest.raises(Frozen):
            stream.update([0.5], [1, 1])
        assert not stream.predict([0.5]).any()
        client.delete(name)
        with pytest.raises(UnknownModel):
            stream.predict([0.5])


def test_management_calls_reach_their_routes(client, create, tmp_path):
    name = create(CURVE)
    client.update(name, X, Y)
    learned = client.predict(name, X)
    assert client.save(name, "good")["samples"] == len(X)
    client.download(name, tmp_path / "model")
    client.reset(name)
    assert not client.predict(name, X).any()
    client.upload(name, tmp_path / "model", restore=True)
    assert_array_equal(client.predict(name, X), learned)
    client.delete_snapshot(name, "uploaded")
    kept = [snapshot["name"] for snapshot in client.snapshots(name)]
    assert "good" in kept and "uploaded" not in kept
    client.delete(name)
    assert name not in [model["name"] for model in client.models()]
    client.recover(name)
    assert client.status(name)["samples"] == len(X)
    assert Model(client.spec(name)).spec == Model(CURVE).spec


def test_one_caller_steps_while_others_predict(client, create, realtime):
    name = create(ARM)
    with client.stream(name) as other:
        with realtime(client.url, name, joints=["shoulder", "elbow"], rate_hz=1000):
            with pytest.raises(Busy, match=name):
                realtime(client.url, name)
            with pytest.raises(Busy):
                other.step(*HELD)
            assert other.predict(HELD[0]).shape == (2,)
        eventually(lambda: not client.status(name)["stepping"])
        assert other.step(*HELD).shape == (2,)


def test_output_never_jumps_through_changes_to_the_model(client, create, realtime):
    name, outputs = create(ARM), [np.zeros(2)]
    load = np.array(HELD[1])
    client.save(name, "blank")

    def run_until(condition):
        def tick():
            outputs.append(watched.step(HELD[0], load - outputs[-1], HELD[2]))

        for _ in range(30):
            tick()
        eventually(condition, tick, pause=0.0005)

    with realtime(client.url, name, rate_limit=[50], fade_s=0.01) as model:
        watched = Watched(model)
        for change in client.resume, client.reset, lambda name: client.restore(name, "blank"):
            change(name)
            run_until(lambda: np.allclose(outputs[-1], load, rtol=0.1))
        client.shadow(name)
        run_until(lambda: not outputs[-1].any())
        assert model.status().flags & Flag.SHADOW
    assert watched.changes(outputs).max() <= 0.05 + 1e-12


def test_total_torque_stays_within_a_frankas_rate_while_replies_are_late(client, create, realtime):
    name, totals = create(ARM), [np.zeros(2)]
    x = np.zeros((200, 6))
    client.update(name, x, np.tile([70, 0], (len(x), 1)))
    client.freeze(name)

    def tick():
        feedback = np.array([0.4, 0]) * min(len(totals) - 1, 100)  # 400 Nm/s, the feedforward's way.
        totals.append(feedback + watched.step(x[0], feedback, [0, 0]))

    with Proxy(client.url, jitter_s=0.005) as proxy, realtime(proxy.url, name, fade_s=0) as model:
        watched = Watched(model)
        eventually(lambda: len(totals) > 100 and totals[-1][0] > 60, tick)
    assert 0.95 < watched.changes(totals).max() < 0.999


@pytest.fixture(scope="module")
def secure(tmp_path_factory):
    folder, authority = tmp_path_factory.mktemp("tls"), trustme.CA()
    authority.cert_pem.write_to_path(folder / "ca.pem")
    trustme.CA().cert_pem.write_to_path(folder / "other.pem")
    authority.issue_cert("127.0.0.1").private_key_and_cert_chain_pem.write_to_path(folder / "server.pem")
    flags = "--token", "admin-token", "--read-token", "read-token", "--tls-cert", folder / "server.pem"
    with Server(folder / "data", *flags, ca_file=folder / "ca.pem") as server:
        yield server.url, folder


def test_tokens_and_tls(secure, realtime, language):
    url, folder = secure
    trusted = {"ca_file": folder / "ca.pem"}
    with Client(url, "admin-token", **trusted) as client:
        client.create(language, ARM)
        with client.stream(language) as stream:
            assert not stream.predict(np.zeros((5000, 6))).any()
    with realtime(url, language, token="admin-token", **trusted) as model:
        eventually(lambda: model.step(*HELD).any())
    for address, name, options, error in [
        (url, language, trusted, Unauthorized),
        (url, language, {"token": "wrong-token", **trusted}, Unauthorized),
        (url, language, {"token": "read-token", **trusted}, Forbidden),
        (url, "absent", {"token": "admin-token", **trusted}, UnknownModel),
        (url, language, {"token": "admin-token", "ca_file": folder / "other.pem"}, ConnectionLost),
        (
            url.replace("127.0.0.1", "localhost"),
            language,
            {"token": "admin-token", **trusted},
            ConnectionLost,
        ),
    ]:
        with pytest.raises(error):
            realtime(address, name, **options)


def test_cpp_example_learns(client, create, cpp_build):
    name = create(ARM)
    subprocess.run([cpp_build / "client" / "cmac_example", client.url, name, "2"], check=True, timeout=90)
    eventually(lambda: client.status(name)["samples"] > 0)
    shoulder, elbow = client.predict(name, [0.3, 0.3, 1.9, 1.9, 0, 0])
    assert shoulder > elbow > 0  # Gravity and friction ask about 15 and 5 Nm here.


def test_a_forgotten_handle_gives_up_its_claim(client, create):
    name = create(ARM)
    model = client.realtime(name)
    assert client.status(name)["stepping"]
    del model
    eventually(lambda: not client.status(name)["stepping"])


def test_an_arm_without_gains_is_told_to_give_them(client, create, realtime):
    joint = {"name": "j", "position": [-1, 1], "velocity": 3, "acceleration": 9, "torque": 30}
    name = create({"arm": {"joints": [joint]}})
    with pytest.raises(Unsupported, match="each joint's `kp` and `kd`"):
        realtime(client.url, name)
    with pytest.raises(Unsupported, match="`kp` and `kd`, for each joint"):
        client.step(name, [0, 0, 0], [0], [0])


def test_a_robots_file_in_place_of_a_spec_is_named_as_that(client, tmp_path):
    (tmp_path / "arm.urdf").write_text("<robot/>")
    with pytest.raises(BadSpec, match="arm_spec"):
        client.create("unmade", str(tmp_path / "arm.urdf"))
