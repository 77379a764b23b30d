"""Connections that are idle, slow or many keep nobody else out."""

import asyncio
import json
import math
import os
import re
import resource
import socket
import ssl
from contextlib import ExitStack
from http.client import HTTPResponse
from pathlib import Path

import numpy as np
import pytest
import trustme
import uvicorn
from uvicorn.server import ServerState

from cmac_client import Client
from cmac_client.errors import LimitExceeded
from cmac_service.api import http_protocol
from cmac_service.api.dead_peers import DEAD_PEER_S
from cmac_service.api.listener import SPARE_SOCKETS, URGENT_PLACES, Connections
from cmac_service.api.roles import Role
from support.oracles.closed_form import paper_spec
from support.plants.traffic import arm_spec
from support.rigs.nginx import DOCKER, nginx
from support.rigs.servers import Server

ADMIN, CONTROL, READ = "secret-admin", "secret-control", "secret-read"
LIMIT, OPEN_FILES = 8, 400


def few_files():
    resource.setrlimit(resource.RLIMIT_NOFILE, (OPEN_FILES, OPEN_FILES))


@pytest.fixture(scope="module")
def small(tmp_path_factory):
    """A server with TLS and room for few connections, its admin, and a way to open bare connections."""
    folder, authority, tls = tmp_path_factory.mktemp("small"), trustme.CA(), ssl.create_default_context()
    authority.issue_cert("127.0.0.1").private_key_and_cert_chain_pem.write_to_path(folder / "server.pem")
    authority.cert_pem.write_to_path(ca_file := folder / "ca.pem")
    authority.configure_trust(tls)
    flags = "--max-connections", LIMIT, "--tls-cert", folder / "server.pem"
    env = {"CMAC_TOKEN": ADMIN, "CMAC_CONTROL_TOKEN": CONTROL, "CMAC_READ_TOKEN": READ}
    with (
        Server(folder / "data", *flags, env=env, ca_file=ca_file, preexec_fn=few_files) as server,
        Client(server.url, ADMIN, ca_file=ca_file) as admin,
    ):
        admin.create("arm", arm_spec(1))
        admin.save("arm", "good")

        def connect(handshake=True):
            peer = socket.create_connection(("127.0.0.1", server.port), 60)
            return tls.wrap_socket(peer, server_hostname="127.0.0.1") if handshake else peer

        yield admin, connect, lambda token: Client(server.url, token, ca_file=ca_file)


def begin_slow_body(peer):
    """Returns once the route waits for the body."""
    head = f"POST /v1/models/arm/predict HTTP/1.1\r\nHost: localhost\r\nAuthorization: Bearer {ADMIN}\r\n"
    peer.sendall(f"{head}Content-Length: 100000\r\nExpect: 100-continue\r\n\r\n".encode())
    assert peer.recv(100).startswith(b"HTTP/1.1 100")
    peer.sendall(b"{")


def test_more_idle_connections_than_the_server_has_files_lock_nobody_out(small):
    admin, connect, _ = small
    with ExitStack() as stack:
        stream = stack.enter_context(admin.stream("arm"))
        idle = [stack.enter_context(connect(handshake=False)) for _ in range(OPEN_FILES + 50)]
        admin.close()
        with admin.stream("arm") as late:
            late.update([0, 0, 0], [1])
        assert stream.predict([0, 0, 0]) > 0
        assert admin.save("arm")["samples"] > 0
        assert not any(peer.recv(1) for peer in idle[: -(LIMIT + SPARE_SOCKETS)])


def test_a_role_that_fills_the_limit_locks_out_no_higher_one(small):
    *_, client_of = small
    with ExitStack() as stack:
        streams = []
        for token in (READ, CONTROL):
            client = stack.enter_context(client_of(token))
            streams += [stack.enter_context(client.stream("arm")) for _ in range(LIMIT)]
            with pytest.raises(LimitExceeded, match="--max-connections"):
                client.stream("arm")
        streams[-1].step([0, 0, 0], [0], [0])
        admin = stack.enter_context(client_of(ADMIN))
        assert admin.resume("arm")["streams"] == 2 * LIMIT
        assert all(stream.predict([0, 0, 0]).shape == (1,) for stream in streams)


def test_calls_that_pass_the_limit_are_bounded_too():
    connections = Connections(LIMIT)
    for peer in range(LIMIT + URGENT_PLACES):
        connections.begin_use(peer, Role.READ, urgent=True)
    with pytest.raises(LimitExceeded):
        connections.begin_use("another", Role.READ, urgent=True)
    connections.begin_use("robot", Role.CONTROL, urgent=False)


def test_slow_bodies_hold_up_no_update_and_even_at_the_limit_no_stop(small):
    admin, connect, _ = small
    with ExitStack() as stack:
        for _ in range(LIMIT - 1):
            begin_slow_body(stack.enter_context(connect()))
        admin.update("arm", np.zeros((3000, 3)), np.zeros((3000, 1)))
        begin_slow_body(stack.enter_context(connect()))
        admin.close()
        with pytest.raises(LimitExceeded, match="--max-connections"):
            admin.predict("arm", [0, 0, 0])
        assert admin.shadow("arm")["mode"] == "shadow"
        assert admin.freeze("arm")["mode"] == "frozen"
        assert "good" in [snapshot["name"] for snapshot in admin.snapshots("arm")]
        assert admin.restore("arm", "good")["samples"] == 0


@pytest.mark.parametrize(
    "start", [b"POST / HTTP/1.1\r\nX: ", b"POST / HTTP/1.1\r\nContent-Length: 9999\r\n\r\n"]
)
def test_a_request_that_trickles_loses_its_connection(monkeypatch, start):
    monkeypatch.setattr(http_protocol, "STALL_S", 0.1)

    async def read_for_ever(scope, receive, send):
        while (await receive())["type"] == "http.request":
            pass

    async def main():
        config, state = uvicorn.Config(read_for_ever, log_config=None), ServerState()
        ours, theirs = socket.socketpair()
        events = asyncio.get_running_loop()
        await events.connect_accepted_socket(lambda: http_protocol.HttpProtocol(config, state, {}), theirs)
        with ours, pytest.raises(ConnectionError):
            ours.sendall(start)
            for _ in range(3000):
                ours.sendall(b"a")
                await asyncio.sleep(0.01)

    asyncio.run(main())


@pytest.mark.parametrize("chunked", [False, True])
@pytest.mark.parametrize("body_waits", [False, True])
def test_an_offer_of_h2c_is_ignored_and_the_body_is_read(server, create, chunked, body_waits):
    body = b'{"name": "good"}'
    head = (
        f"POST /v1/models/{create(paper_spec(1))}/snapshots HTTP/1.1\r\nHost: localhost\r\n"
        "Connection: Upgrade, HTTP2-Settings\r\nUpgrade: h2c\r\nHTTP2-Settings: AAEAAEAAAAIAAAAB\r\n"
    ).encode()
    head += b"Transfer-Encoding: chunked\r\n" if chunked else b"Content-Length: %d\r\n" % len(body)
    body = b"%x\r\n%b\r\n0\r\n\r\n" % (len(body), body) if chunked else body
    with socket.create_connection(("127.0.0.1", server.port), 60) as peer:
        for _ in range(2):
            if body_waits:
                peer.sendall(head + b"Expect: 100-continue\r\n\r\n")
                assert peer.recv(100).startswith(b"HTTP/1.1 100")
            peer.sendall(body if body_waits else head + b"\r\n" + body)
            response = HTTPResponse(peer)
            response.begin()
            assert json.loads(response.read())["name"] == "good"


def seconds_to_first_probe(port):
    """Connect, and read the keepalive timer of the listening side's socket from the kernel."""
    with socket.create_connection(("127.0.0.1", port)) as peer:
        ends = [f"0100007F:{number:04X}" for number in (port, peer.getsockname()[1])]
        rows = map(str.split, Path("/proc/net/tcp").read_text().splitlines())
        kind, ticks = next(row[5] for row in rows if row[1:3] == ends).split(":")
    return int(ticks, 16) / os.sysconf("SC_CLK_TCK") if kind == "02" else math.inf


def test_the_server_probes_a_silent_peer(server):
    assert seconds_to_first_probe(server.port) <= DEAD_PEER_S / 2


@pytest.mark.external("nginx")
@pytest.mark.parametrize("file", ["nginx.conf", "nginx-tls.conf"])
def test_the_shipped_proxies_probe_a_silent_peer(tmp_path, file):
    trustme.CA().issue_cert("127.0.0.1").private_key_and_cert_chain_pem.write_to_path(tmp_path / "both.pem")
    (tmp_path / "servers.conf").write_text("server 127.0.0.1:1;")
    text = (DOCKER / file).read_text().replace("server:8000", "127.0.0.1:1")
    with nginx(re.sub(r"(ssl_certificate\w*) \S+;", r"\1 both.pem;", text), tmp_path) as port:
        assert seconds_to_first_probe(port) <= DEAD_PEER_S / 2
