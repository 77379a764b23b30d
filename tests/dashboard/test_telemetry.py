"""What the page is sent, held against what a caller of the model saw."""

import json
import socket
from contextlib import suppress

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from websockets.exceptions import ConnectionClosed

from support.traffic import Plant, arm_spec, everywhere
from support.viewer import packets, viewing

PLANE = {
    "inputs": [{"name": "a", "min": 0, "max": 1}, {"name": "b", "min": -2, "max": 2}],
    "outputs": [{"name": "y"}],
}


def trace_until(viewer, end):
    rows = []
    for news in packets(viewer, "news"):
        rows.append(news["trace"])
        if news["trace_end"] == end:
            return np.concatenate(rows)


def test_the_trace_holds_the_extremes_of_every_tick_and_late_viewers_get_it_too(server, client, name):
    client.create(name, arm_spec(2))
    plant, seen = Plant(2), []
    with viewing(server.url, name) as viewer, client.stream(name) as stream:
        stride = next(packets(viewer, "about"))["stride"]
        for _ in range(30 * stride):
            desired, feedback, velocity = plant.sense()
            plant.move(feedforward := stream.step(desired, feedback, velocity))
            seen.append([*desired, *feedforward, *feedback])
        trace = trace_until(viewer, 30)
    seen = np.reshape(seen, (30, stride, 10))
    assert_allclose(trace[:, 1:7], seen[:, -1, :6], rtol=1e-6)
    assert_allclose(trace[:, 7:11], seen[:, :, 6:].min(1), rtol=1e-6)
    assert_allclose(trace[:, 13:17], seen[:, :, 6:].max(1), rtol=1e-6)
    with viewing(server.url, name) as late:
        assert_array_equal(trace_until(late, 30), trace)


def test_viewers_that_keep_up_are_sent_the_same_packets(server, client, name):
    """Each packet bears the time of its packing, so two packings never agree."""
    client.create(name, PLANE)
    with viewing(server.url, name) as first, viewing(server.url, name) as second:
        times = [], []
        for both in zip(packets(first, "news"), packets(second, "news"), strict=True):
            for seen, news in zip(times, both, strict=True):
                seen.append(news["now"])
            if set(times[0]) & set(times[1]):
                break
            assert len(times[0]) < 40


def test_a_slice_is_what_predict_gives_and_follows_a_rollback(server, client, name):
    client.create(name, arm_spec(1))
    client.save(name, "empty")
    client.update(name, *everywhere(1, 200))
    with viewing(server.url, name, {"axes": [2, 0], "at": [0, 0.7, 0]}) as viewer:
        cut = next(packets(viewer, "slice"))
        along = np.linspace(-1, 1, cut["side"])
        expected = client.predict(
            name, [[1.5 * q, 0.7, 12 * a] for q in along for a in along], confidence=True
        )
        assert_allclose(cut["points"], np.column_stack(expected), rtol=1e-5, atol=1e-6)
        client.restore(name, "empty")
        assert not next(packets(viewer, "slice"))["points"][:, 0].any()


def test_a_learner_without_confidence_still_has_slices(server, client, name):
    client.create(name, PLANE | {"learner": {"kind": "lms"}})
    client.update(name, [0.5, 0], [3])
    with viewing(server.url, name, {"axes": [0], "at": [0, 0]}) as viewer:
        points = next(packets(viewer, "slice"))["points"]
    assert points[len(points) // 2, 0] == pytest.approx(client.predict(name, [0.5, 0])[0])
    assert np.isnan(points[:, 1:]).all()


def test_bad_wishes_are_refused_and_the_telemetry_goes_on(server, client, name):
    client.create(name, PLANE)
    cuts = [([0, 0], [0, 0]), ([2], [0, 0]), ([-1], [0, 0]), ([], [0, 0]), ([0], [0]), ([0], [0, 1e300])]
    wishes = [json.dumps({"model": name, "cut": {"axes": axes, "at": at}}) for axes, at in cuts]
    with viewing(server.url, name) as viewer:
        for wish in [*wishes, "{", b"\0"]:
            viewer.send(wish)
            assert next(packets(viewer, "error"))["code"] != "internal"
        assert next(packets(viewer, "news"))["status"]["name"] == name


def test_a_viewer_that_stops_reading_holds_up_nobody_and_nothing_piles_up_for_it(server, client, name):
    """So many outputs and so slow a rate make a megabyte of trace in 290 ticks."""
    joints, ticks, rounds = 128, 250, 12
    names = [f"v{joint}" for joint in range(joints)]
    spec = {
        "inputs": [{"name": each, "min": -1, "max": 1} for each in names],
        "outputs": [{"name": each, "limit": 1, "rate_limit": 1} for each in names],
        "terms": [{}],
        "control": {"rate_hz": 50, "kp": [1] * joints, "kd": [1] * joints, "velocities": names},
    }
    client.create(name, spec)
    narrow = socket.socket()
    narrow.setsockopt(socket.SOL_SOCKET, socket.SO_RCVBUF, 65536)
    narrow.connect(("127.0.0.1", server.port))
    with (
        viewing(server.url, name, sock=narrow, max_queue=1, close_timeout=0) as stalled,
        viewing(server.url, name) as healthy,
        client.stream(name) as stream,
    ):
        next(packets(stalled, "about"))
        for done in range(1, rounds + 1):
            for _ in range(ticks):
                stream.step(*np.zeros((3, joints)), learn=False)
            assert len(trace_until(healthy, done * ticks)) == ticks
        with suppress(ConnectionClosed):  # On a slow machine, TCP has given it up by now.
            assert len(trace_until(stalled, rounds * ticks)) < rounds * ticks
