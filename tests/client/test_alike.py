"""Every way to a model gives what the model gives in-process."""

import asyncio
import json
from contextlib import ExitStack
from functools import partial
from types import SimpleNamespace

import numpy as np
import pytest
from numpy.testing import assert_allclose
from websockets.sync.client import connect

from cmac_client import Flag
from cmac_client.errors import BadInput, error_class
from cmac_client.prediction import Prediction
from cmac_service import Model, arm_spec
from support.rigs.waiting import eventually

RATE_HZ = 100
TIME = np.arange(300)[:, None] / RATE_HZ
X = np.hstack([np.sin(2 * TIME), 2 * np.cos(2 * TIME), -4 * np.sin(2 * TIME)])
Y = {"torque": -9 * np.cos(X[:, :1]) + np.sign(X[:, 1:2]), "position": 0.03 * X[:, 1:2]}
URDF = """<robot name="lever"><link name="base"/>
<link name="lever"><inertial><origin xyz="0.4 0 0"/><mass value="2"/>
  <inertia ixx="0.01" iyy="0.05" izz="0.05" ixy="0" ixz="0" iyz="0"/></inertial></link>
<joint name="pivot" type="revolute"><parent link="base"/><child link="lever"/><axis xyz="0 1 0"/>
  <limit lower="-1.5" upper="1.5" effort="40" velocity="3"/></joint></robot>"""


@pytest.fixture
def lever(tmp_path):
    def spec(command):
        (tmp_path / "lever.urdf").write_text(URDF)
        arm = arm_spec(tmp_path / "lever.urdf")["arm"] | {"rate_hz": RATE_HZ, "command": command}
        if command == "torque":
            arm["joints"][0].update(kp=100, kd=10)
        return {"arm": arm}

    return spec


class Restarting:
    """For the ways on which a restart is an argument of the next step."""

    def __init__(self, predict, update, step):
        self.predict, self.update, self._step, self._restart = predict, update, step, False

    def restart(self):
        self._restart = True

    def step(self, desired, **arguments):
        output = self._step(desired=desired, restart=self._restart, **arguments)
        self._restart = False
        return output


def json_frames(socket):
    def call(op, **fields):
        socket.send(json.dumps({"op": op, **fields}, default=np.ndarray.tolist))
        reply = json.loads(socket.recv(30))
        if "error" in reply:
            raise error_class(reply["error"]["code"])(reply["error"]["message"])
        return {key: np.array(value) for key, value in reply.items()}

    def predict(x, confidence, **fields):
        reply = call("predict", x=x, confidence=confidence, deviation=confidence, **fields)
        return Prediction.of(*(reply[key] for key in ("y", "variance", "familiarity", "deviation")))

    socket.recv(30)
    return Restarting(
        predict, lambda x, y, **more: call("update", x=x, y=y, **more), lambda **all: call("step", **all)["y"]
    )


@pytest.fixture(params=["http", "stream", "async", "json frames"])
def reach(request, client):
    def reach(name):
        if request.param == "http":
            return Restarting(*(partial(verb, name) for verb in (client.predict, client.update, client.step)))
        if request.param == "stream":
            return stack.enter_context(client.stream(name))
        if request.param == "json frames":
            url = f"{client.url.replace('http', 'ws')}/v1/models/{name}/stream"
            return json_frames(stack.enter_context(connect(url, proxy=None)))
        run = stack.enter_context(asyncio.Runner()).run
        stream = run(client.async_stream(name).__aenter__())
        stack.callback(lambda: run(stream.__aexit__()))

        def waiting(verb):
            return lambda *given, **named: run(getattr(stream, verb)(*given, **named))

        return SimpleNamespace(**{verb: waiting(verb) for verb in ("predict", "update", "step", "restart")})

    with ExitStack() as stack:
        yield reach


def measured(command, row):
    """A tick's arguments, for a joint that trails a little."""
    position = {"position": row[:1] - 0.001}
    return position | {"feedback": [0.1], "velocity": row[1:2]} if command == "torque" else position


def test_rows_that_follow_one_another_and_a_payload(reach, create, lever):
    local, remote = Model(lever("torque")), reach(create(lever("torque")))
    for model in local, remote:
        model.update(X[:200], Y["torque"][:200], dt=0.01)
        model.update(X[200:], 1.5 * Y["torque"][200:], dt=0.01, payload=1)
    answers = []
    for options in {}, {"dt": 0.01}, {"dt": 0.01, "payload": 2}:
        expected, answer = (model.predict(X, confidence=True, **options) for model in (local, remote))
        for field in "y", "variance", "familiarity", "deviation":
            assert_allclose(getattr(answer, field), getattr(expected, field), rtol=1e-7, strict=True)
        answers.append(answer.y.tobytes())
    assert len(set(answers)) == 3
    for bad in {"dt": 0.0}, {"payload": -1.0}:
        for model in local, remote:
            with pytest.raises(BadInput, match=next(iter(bad))):
                model.update(X, Y["torque"], **bad)


@pytest.mark.parametrize("command", ["torque", "position"])
def test_steps_with_skipped_ticks_refusals_and_a_restart(reach, client, create, lever, command):
    def run(model):
        outputs, tick = [], 0
        for call in range(40):
            elapsed = 1 + (call % 7 == 6)
            tick += elapsed
            if call == 10:
                with pytest.raises(BadInput):
                    model.step(X[tick], **({"position": [0]} if command == "torque" else {}))
            if call == 30:
                model.restart()
            arguments = measured(command, X[tick]) | {"payload": 0.5 * (call > 15), "elapsed": elapsed}
            outputs.append(model.step(X[tick], **arguments))
        return np.array(outputs)

    name, local = create(lever(command)), Model(lever(command))
    local.update(X, Y[command])
    client.update(name, X, Y[command])
    local.freeze()  # A server learns after it replies, so only frozen models agree on every tick.
    client.freeze(name)
    expected = run(local)
    assert_allclose(run(reach(name)), expected, atol=1e-9)
    assert abs(expected[30]) < abs(expected[29])


def test_real_time_clients_take_position_commands(client, create, lever, realtime):
    name, row = create(lever("position")), X[0]
    client.update(name, X, Y["position"])
    client.freeze(name)
    edge = np.array([1.499, *row[1:]])
    with realtime(client.url, name, fade_s=0.02) as model:
        eventually(lambda: model.step(row, position=row[:1])[0] > 0.02, pause=1 / RATE_HZ)
        assert edge[0] + model.step(edge, position=row[:1])[0] <= 1.5  # The reply in use is for `row`.
        assert model.status().refused == 0
        model.step(row, [0.0], [0.0])
        assert model.status().refused == 1


def test_a_push_shows_in_every_kind_of_reply(client, create, lever):
    name, rest = create(lever("torque")), np.zeros(3)
    client.update(name, X, np.zeros_like(Y["torque"]), dt=0.01)
    client.freeze(name)
    with client.stream(name) as stream:
        for _ in range(50):
            stream.step(rest, [0.0], [0.0], position=[0.0])
        assert not stream.contact
        for share in np.minimum(1, np.arange(100) / 50):
            stream.step(rest, [-10 * share], [0.2 * (share < 1)], position=[0.1 * share])
        assert stream.contact and Flag.CONTACT in stream.flags
        assert_allclose(stream.outside_torque, [10], rtol=0.1)
        assert_allclose(stream.outside_torque, client.status(name)["outside_torque"])
        stream.restart()
        assert not stream.contact and not stream.outside_torque.any()
    body = {"desired": rest, "feedback": [0], "velocity": [0]}
    assert set(client._rest.model("POST", name, "step", body=body)) == {"y", "flags", "lag"}
    assert "outside_torque" in client._rest.model("POST", name, "step", body=body | {"outside_torque": True})


def test_a_model_can_be_created_in_shadow_mode_and_inspected(client, lever):
    local = Model(lever("torque"))
    assert client.create("in-shadow", lever("torque"), mode="shadow")["mode"] == "shadow"
    for update in local.update, partial(client.update, "in-shadow"):
        update(X, Y["torque"], dt=0.01)
    served, own = client.parameters("in-shadow"), local.identified()
    assert served["friction"] == own["friction"]
    assert served["links"][0]["mass"] == pytest.approx(own["links"][0]["mass"], rel=1e-6)  # From a search.
    assert served.keys() == own.keys()
    client.delete("in-shadow")
