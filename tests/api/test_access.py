"""Every route's guard, the defence against web pages, and the limits."""

import base64
import json
import socket
import ssl
from contextlib import ExitStack

import httpx
import pytest
import trustme
from fastapi.routing import iter_route_contexts
from websockets.exceptions import ConnectionClosed, InvalidStatus
from websockets.sync.client import connect

from cmac_client import Client
from cmac_client.errors import LimitExceeded, Unauthorized
from cmac_service import Model
from cmac_service.api.app import create_app
from cmac_service.dashboard import pages, telemetry
from support.oracles.closed_form import paper_spec
from support.plants.traffic import arm_spec
from support.rigs.servers import Server
from tests.api.sockets import CLAIM, PREDICT, STEP, UPDATE, ask, code_of, frame, open_stream

ROLES = ["public", "read", "control", "admin"]
TOKENS = {
    "public": "no-such-token",
    "read": "secret-read",
    "control": "secret-control",
    "admin": "secret-admin",
}
MODEL = "/v1/models/{name}"
EXPECTED = {
    "public": [
        *("GET /healthz", "GET /readyz", "GET /openapi.json", "GET /docs", "GET /docs/{file}"),
        *("GET /", "GET /dashboard/role", "GET /dashboard/{file:path}"),
    ],
    "read": [
        "GET /metrics",
        "GET /v1/models",
        f"GET {MODEL}",
        f"GET {MODEL}/status",
        f"GET {MODEL}/parameters",
        f"GET {MODEL}/dynamics",
        f"GET {MODEL}/commissioning",
        f"GET {MODEL}/snapshots",
        f"POST {MODEL}/predict",
        f"WS {MODEL}/stream",
        "WS /v1/telemetry",
        "GET /v1/telemetry/{name}",
    ],
    "control": [
        *(f"POST {MODEL}/{verb}" for verb in ("update", "step", "freeze", "shadow", "resume", "snapshots")),
        f"POST {MODEL}/relearn",
        f"GET {MODEL}/snapshots/{{snapshot}}",
    ],
    "admin": [
        f"PUT {MODEL}",
        f"PATCH {MODEL}",
        f"DELETE {MODEL}",
        f"POST {MODEL}/recover",
        f"POST {MODEL}/reset",
        f"PUT {MODEL}/snapshots/{{snapshot}}",
        f"DELETE {MODEL}/snapshots/{{snapshot}}",
        f"POST {MODEL}/snapshots/{{snapshot}}/restore",
    ],
}
NEEDED = {route: role for role, routes in EXPECTED.items() for route in routes}


@pytest.fixture(scope="module")
def guarded(tmp_path_factory):
    """Tokens for all roles, and tight limits."""
    env = {"CMAC_TOKEN": TOKENS["admin"], "CMAC_CONTROL_TOKEN": TOKENS["control"], "CMAC_MAX_MODELS": "99"}
    flags = (
        f"--read-token {TOKENS['read']} --log-level debug --max-models 3 --max-memory 64MiB --max-rows 10 "
    )
    flags += "--max-body 4KiB --max-frame 4KiB --max-upload 1MiB --max-connections 12 "
    flags += "--allow-hosts robot.test --allow-origins https://lab.test"
    with Server(tmp_path_factory.mktemp("guarded"), *flags.split(), env=env) as running:
        with Client(running.url, TOKENS["admin"]) as admin:
            admin.create("arm", arm_spec(1))
        yield running
        assert "secret" not in running.log()


@pytest.fixture
def admin(guarded):
    with Client(guarded.url, TOKENS["admin"]) as client:
        yield client


def bearer(role):
    return {"authorization": f"Bearer {TOKENS[role]}"}


def status_of(server, route, headers):
    """The status for a route with names that do not exist, so that passing the guard changes nothing."""
    method, template = route.split()
    path = template.replace("{", "no-").replace("}", "")
    headers = {"host": f"127.0.0.1:{server.port}", "connection": "close"} | headers
    if method == "WS":
        key = base64.b64encode(bytes(16)).decode()
        upgrade = {"upgrade": "websocket", "sec-websocket-key": key, "sec-websocket-version": "13"}
        method, headers = "GET", headers | upgrade | {"connection": "upgrade"}
    lines = [f"{method} {path} HTTP/1.1", *(f"{key}: {value}" for key, value in headers.items()), "", ""]
    with socket.create_connection(("127.0.0.1", server.port), 60) as connection:
        connection.sendall("\r\n".join(lines).encode())
        return int(connection.recv(12, socket.MSG_WAITALL).split()[1])


def test_every_route_has_an_expected_role():
    routes = iter_route_contexts(create_app([pages.router, telemetry.router]).routes)
    assert {f"{method} {route.path}" for route in routes for method in route.methods or ["WS"]} == set(NEEDED)


@pytest.mark.parametrize("route", NEEDED)
def test_a_route_admits_its_role_and_no_lower_one(guarded, route):
    needed = ROLES.index(NEEDED[route])
    assert (status_of(guarded, route, {}) == 401) == bool(needed)
    for held, role in enumerate(ROLES):
        status = status_of(guarded, route, bearer(role))
        if held < needed:
            assert status == (403 if held else 401)
        else:
            assert status in (101, 200, 404, 422)


@pytest.mark.parametrize("route", NEEDED)
def test_no_web_page_reaches_a_route_on_loopback(server, route):
    for foreign in (
        {"origin": "https://elsewhere.test"},
        {"origin": "null"},
        {"origin": "http://127.0.0.1:1"},
        {"host": "elsewhere.test", "origin": "http://elsewhere.test"},
        {"host": "localhost.elsewhere.test"},
        {"sec-fetch-site": "cross-site", "sec-fetch-dest": "iframe"},
    ):
        assert status_of(server, route, foreign) == 403
    for host in (f"localhost:{server.port}", f"[::1]:{server.port}"):
        assert status_of(server, route, {"host": host, "origin": f"http://{host}"}) in (101, 200, 404, 422)


def test_named_hosts_and_origins_are_let_in(guarded):
    assert status_of(guarded, "GET /v1/models", bearer("read") | {"host": "Robot.test:80"}) == 200
    assert status_of(guarded, "GET /v1/models", bearer("read") | {"origin": "https://lab.test"}) == 200
    assert status_of(guarded, "GET /v1/models", bearer("read") | {"host": "other.test"}) == 403


def test_a_reader_predicts_on_a_stream_and_nothing_more(guarded, admin):
    offer = base64.urlsafe_b64encode(TOKENS["read"].encode()).decode().rstrip("=")
    with open_stream(guarded, "arm", subprotocols=["cmac.v1", f"bearer.{offer}"]) as stream:
        assert stream.subprotocol == "cmac.v1"
        for writing in (
            frame(UPDATE, [0, 0, 0, 1]),
            frame(STEP, [0, 0, 0, 1, 0]),
            frame(CLAIM, rows=0),
            {"op": "update", "x": [0, 0, 0], "y": [1]},
            {"op": "step", "desired": [0, 0, 0], "feedback": [1], "velocity": [0]},
            {"op": "claim"},
        ):
            assert code_of(ask(stream, writing)) == "forbidden"
        assert isinstance(ask(stream, frame(PREDICT, [0, 0, 0])), bytes)
    assert admin.status("arm")["samples"] == admin.status("arm")["ticks"] == 0


def test_a_token_in_the_url_opens_nothing(guarded):
    assert status_of(guarded, f"WS /v1/models/arm/stream?token={TOKENS['admin']}", {}) == 401


def test_a_server_on_the_network_makes_a_token_and_keeps_it(start_server, tmp_path):
    authority, ca_file = trustme.CA(), tmp_path / "ca.pem"
    authority.cert_pem.write_to_path(ca_file)
    authority.issue_cert("127.0.0.1").private_key_and_cert_chain_pem.write_to_path(tmp_path / "server.pem")
    first = start_server("--host", "0.0.0.0", wait=False)
    assert status_of(first, "GET /v1/models", {}) == 401
    first.stop()
    path = first.data / "token"
    token = path.read_text().strip()
    assert path.stat().st_mode & 0o077 == 0 and str(path) in first.log() and token not in first.log()
    second = start_server("--host", "0.0.0.0", "--tls-cert", tmp_path / "server.pem", ca_file=ca_file)
    with Client(second.url, token, ca_file=ca_file) as client:
        client.create("arm", arm_spec(1))
        with client.stream("arm") as stream:
            assert stream.predict([0, 0, 0]) == 0
    with pytest.raises(Unauthorized), Client(second.url, "", ca_file=ca_file) as stranger:
        stranger.stream("arm")
    trust = ssl.create_default_context(cafile=ca_file)
    assert httpx.get(f"{second.url}/healthz", verify=trust, trust_env=False).status_code == 200


def test_bodies_frames_and_batches_are_bounded(guarded, admin):
    with pytest.raises(LimitExceeded, match="10 rows"):
        admin.update("arm", [[0, 0, 0]] * 11, [[0]] * 11)
    with httpx.Client(base_url=guarded.url, headers=bearer("admin"), trust_env=False) as http:
        for content in (b" " * 5000, iter([b" " * 3000] * 2)):
            assert code_of(http.post("/v1/models/arm/predict", content=content)) == "limit_exceeded"
    for route in ("PUT /v1/models/arm/snapshots/big", "POST /v1/models/arm/update", "PUT /v1/models/new"):
        assert status_of(guarded, route, bearer("admin") | {"content-length": 10**12}) == 413  # None is sent.
    with open_stream(guarded, "arm", additional_headers=bearer("read")) as stream:
        with pytest.raises(ConnectionClosed) as closed:
            ask(stream, bytes(5000))
        assert closed.value.rcvd.code == 1009
    with socket.create_connection(("127.0.0.1", guarded.port), 60) as connection:
        connection.sendall(b"GET /healthz HTTP/1.1\r\nendless: " + b"x" * 66_000)
        assert connection.recv(12) == b"HTTP/1.1 400"


def test_models_and_memory_are_bounded(admin, tmp_path):
    huge = paper_spec(4, resolution=1000) | {"capacity": 20_000}
    Model(huge).save(tmp_path / "huge")
    for attempt in (lambda: admin.create("huge", huge), lambda: admin.upload("huge", tmp_path / "huge")):
        with pytest.raises(LimitExceeded, match="--max-memory"):
            attempt()
    for inputs in (2, 1):
        admin.create("second", paper_spec(inputs))
        admin.delete("second")
    for name in ("third", "fourth"):
        admin.create(name, paper_spec(1))
    for attempt in (lambda: admin.create("fifth", paper_spec(1)), lambda: admin.recover("second", back=2)):
        with pytest.raises(LimitExceeded, match="--max-models"):
            attempt()
    admin.delete("third")
    admin.recover("second")  # The refusal has left the deleted models in their order.
    assert len(admin.spec("second")["inputs"]) == 1


def test_connections_are_bounded(guarded):
    url = f"ws://127.0.0.1:{guarded.port}/v1/models/arm/stream"
    with ExitStack() as streams, pytest.raises(InvalidStatus) as refused:
        for _ in range(13):
            streams.enter_context(connect(url, additional_headers=bearer("read"), proxy=None))
    assert code_of(json.loads(refused.value.response.body)) == "limit_exceeded"
    assert status_of(guarded, "GET /v1/models", bearer("read")) == 200
