"""One stream steps a model, and any number may predict."""

import json

import pytest
from websockets.exceptions import ConnectionClosed
from websockets.frames import Frame, Opcode

from cmac_client.errors import Busy, Unsupported
from cmac_service import Model
from cmac_service.hosting.ownership import Ownership
from support.oracles.closed_form import paper_spec
from support.plants.traffic import Plant, arm_spec
from tests.api.sockets import CLAIM, PREDICT, STEP, UPDATE, ask, code_of, frame, open_stream

TICK = [0.1, 0, 0], [1], [0]


def test_an_arm_learns_through_a_stream(client, create):
    name, plant = create(arm_spec(2)), Plant(2)
    with client.stream(name) as stream:
        plant.run(stream.step, 2000)
        assert plant.run(stream.step, 1000) < Plant(2).run(lambda *_: 0, 3000) / 10


def test_a_second_stepping_caller_is_refused_until_the_first_has_left(client, create):
    name = create(arm_spec(1))
    with client.stream(name) as second:
        with client.stream(name) as first:
            first.step(*TICK)
            with pytest.raises(Busy, match="one loop at a time"):
                second.step(*TICK)
            with pytest.raises(Busy):
                client.step(name, *TICK)
            assert second.predict([0, 0, 0]).shape == (1,)
        assert second.step(*TICK).shape == (1,)
    assert client.step(name, *TICK).shape == (1,)


def test_a_caller_that_reconnects_takes_over_from_its_old_connection(server, create):
    name = create(arm_spec(1))
    with open_stream(server, name) as old, open_stream(server, name) as new:
        assert isinstance(ask(old, frame(CLAIM, rows=0, number=41)), bytes)
        assert code_of(ask(new, {"op": "claim", "caller": 42})) == "busy"
        assert ask(new, {"op": "claim", "caller": 41, "id": 1}) == {"id": 1}
        assert code_of(json.loads(old.recv(60))) == "busy"
        with pytest.raises(ConnectionClosed):
            old.recv(60)
        assert isinstance(ask(new, frame(STEP, [0, 0, 0, 0, 0])), bytes)


def in_fragments(*parts):
    opcodes = [Opcode.TEXT, *[Opcode.CONT] * (len(parts) - 1)]
    frames = (Frame(opcodes[k], part, fin=k == len(parts) - 1) for k, part in enumerate(parts))
    return b"".join(each.serialize(mask=True) for each in frames)


@pytest.mark.parametrize(
    "parts",
    [[b"\xff"], [b"\xff", b"{}"], [b"{", b"\xfe", b"}"], [b"{}", b"\xc3"], [b" " * 70_000 + b"\xed\xa0\x80"]],
    ids=["whole", "first", "middle", "cut short", "large"],
)
def test_text_that_is_not_utf8_fails_the_connection(server, create, parts):
    with open_stream(server, create(paper_spec(1))) as socket, pytest.raises(ConnectionClosed) as closed:
        socket.socket.sendall(in_fragments(*parts))
        socket.recv(60)
    assert closed.value.rcvd.code == 1007


def test_a_character_may_span_fragments(server, create):
    with open_stream(server, create(paper_spec(1))) as socket:
        socket.socket.sendall(in_fragments(b'{"op": "predict", "x": [0], "\xc3', b'\xa9": 1}'))
        assert "`é` is not a key" in json.loads(socket.recv(60))["error"]["message"]


def test_frames_sent_without_waiting_are_answered_in_order(server, create):
    with open_stream(server, create(paper_spec(1, regularization=0))) as socket:
        for number in range(0, 60, 2):
            socket.send(json.dumps({"op": "update", "id": number, "x": [0], "y": [number]}))
            socket.send(json.dumps({"op": "predict", "id": number + 1, "x": [0]}))
        replies = [json.loads(socket.recv(60)) for _ in range(60)]
    assert [reply["id"] for reply in replies] == list(range(60))
    assert [reply["y"][0] for reply in replies[1::2]] == pytest.approx(range(30), abs=0.01)  # Running means.


def test_a_tick_never_overtakes_an_earlier_frame(server, create):
    with open_stream(server, create(arm_spec(1))) as socket:
        kinds = [STEP, STEP, UPDATE, STEP, PREDICT, STEP] * 20
        for number, kind in enumerate(kinds):
            socket.send(frame(kind, [0] * (2 + kind), number=number))
        replies = [socket.recv(60) for _ in kinds]
    assert [(reply[8], reply[0]) for reply in replies] == list(enumerate(kinds))


def test_deleting_a_model_ends_its_streams_with_the_reason(server, client, create):
    name = create(arm_spec(1))
    with open_stream(server, name) as socket:
        client.delete(name)
        assert code_of(json.loads(socket.recv(60))) == "unknown_model"
        with pytest.raises(ConnectionClosed):
            socket.recv(60)


def test_step_names_what_a_general_model_lacks(client, create):
    with pytest.raises(Unsupported, match=r"control\.kp"):
        client.step(create(paper_spec(1)), [0], [0], [0])


@pytest.mark.parametrize(("restart", "first"), [(False, 30), (True, 0)])
def test_a_first_step_goes_on_from_what_was_used_unless_it_restarts(http, create, restart, first):
    step = {"desired": [0, 0, 0], "feedback": [0], "velocity": [0], "used": [30], "restart": restart}
    reply = http.post(f"/v1/models/{create(arm_spec(1))}/step", json=step).json()
    assert reply["y"] == pytest.approx([first], abs=4)


def test_a_refused_step_does_not_claim_the_model(server, client, create):
    name = create(arm_spec(1))
    with open_stream(server, name) as socket:
        short = {"op": "step", "desired": [0], "feedback": [0], "velocity": [0]}
        assert code_of(ask(socket, short)) == "wrong_shape"
        assert code_of(ask(socket, frame(STEP, [0, 0, 0, float("nan"), 0]))) == "not_finite"
        assert not client.status(name)["stepping"]
        assert client.step(name, *TICK).shape == (1,)


@pytest.mark.parametrize(
    ("rate_hz", "seconds", "tick", "is_new"),
    [
        (1000, 0.001, 501, False),
        (1000, 0.2, None, False),
        (1000, 0.001, 499, False),  # A request that was overtaken.
        (2, 1.5, 503, False),
        (1000, 0.3, 501, True),
        (1000, 0.3, None, True),
        (1000, 0.001, 0, True),
        (1000, 0.001, 1, True),
    ],
)
def test_an_http_caller_is_new_after_a_pause_or_if_it_counts_anew(
    monkeypatch, rate_hz, seconds, tick, is_new
):
    ownership = Ownership("arm", rate_hz)
    monkeypatch.setattr("cmac_service.hosting.ownership.monotonic", lambda: 100)
    assert ownership.take(None, tick=500)
    monkeypatch.setattr("cmac_service.hosting.ownership.monotonic", lambda: 100 + seconds)
    assert ownership.take(None, tick=tick) == is_new


def test_json_takes_the_shapes_that_a_model_does(server, http, create):
    name, local = create(paper_spec(1)), Model(paper_spec(1))
    assert http.post(f"/v1/models/{name}/update", json={"x": 0.5, "y": 2}).status_code == 200
    local.update(0.5, 2)
    reply = http.post(f"/v1/models/{name}/predict", content='\ufeff{"x": 0.5}'.encode())
    assert reply.json()["y"] == pytest.approx(local.predict(0.5))
    with open_stream(server, create(arm_spec(1))) as socket:
        assert ask(socket, {"op": "step", "desired": [[0, 0, 0]], "feedback": 1, "velocity": 0})["y"] == [0]
        assert "`op` must be predict" in ask(socket, {"x": [0, 0, 0]})["error"]["message"]


def test_a_burst_of_small_and_large_frames_is_answered_in_order(server, create):
    sizes = [1] * 3000 + [700, 1, 40_000, 9000, 1] * 3
    frames = [frame(PREDICT, [0.5] * rows, rows=rows, number=n) for n, rows in enumerate(sizes)]
    burst = b"".join(Frame(Opcode.BINARY, data).serialize(mask=True) for data in frames)
    with open_stream(server, create(paper_spec(1)), max_queue=None) as socket:
        socket.socket.sendall(burst)
        for n, rows in enumerate(sizes):
            assert socket.recv(60) == frame(PREDICT, [0] * rows, rows=0, number=n)
