"""Signing in and a whole visit, in Chromium and in Firefox, over TLS behind the shipped nginx."""

import os
import re
import signal

import pytest
import trustme
from playwright.sync_api import expect

from cmac_client import Client
from support.nginx import DOCKER, NGINX, nginx
from support.servers import Server
from support.traffic import Plant, arm_spec
from tests.dashboard.looking import BLUE, button, pixels, point_at_slice, sign_in

ADMIN, READER = "secret/admin+?>", "secret-read"


@pytest.fixture(scope="module")
def guarded(tmp_path_factory):
    """A server with tokens. Its `url` is the proxy's, and its `admin` checks the proxy's certificate."""
    if NGINX is None and not os.environ.get("CI"):
        pytest.skip("there is no `nginx` on PATH")
    folder, authority = tmp_path_factory.mktemp("tls"), trustme.CA()
    certificate = authority.issue_cert("127.0.0.1")
    (folder / "tls").mkdir()
    certificate.cert_chain_pems[0].write_to_path(folder / "tls/cert.pem")
    certificate.private_key_pem.write_to_path(folder / "tls/key.pem")
    authority.cert_pem.write_to_path(folder / "ca.pem")
    with Server(folder / "data", "--token", ADMIN, "--read-token", READER, "--log-level", "debug") as server:
        text = (DOCKER / "nginx-tls.conf").read_text().replace("server:8000", f"127.0.0.1:{server.port}")
        with nginx(text, folder) as port:
            server.url = f"https://127.0.0.1:{port}"
            with Client(server.url, ADMIN, ca_file=folder / "ca.pem") as server.admin:
                yield server


@pytest.mark.parametrize("browser", ["chromium", "firefox"], indirect=True)
def test_a_visit_over_tls_behind_the_proxy(page, guarded):
    page.goto(guarded.url)
    sign_in(page, "secret-wrong")
    expect(page.get_by_text("does not know this token")).to_be_visible()
    sign_in(page, READER)
    expect(page.get_by_text("No models yet")).to_be_visible()

    guarded.admin.create("arm", arm_spec(2, 250))
    with guarded.admin.stream("arm") as stream:
        Plant(2, 250).run(stream.step, 2000)
    expect(page.locator("#verdict-title")).to_contain_text("times better")
    expect(page.locator("#joint-plots canvas")).to_have_count(2)
    assert len(pixels(page.locator("#joint-plots canvas").first, BLUE)) > 20
    expect(point_at_slice(page, 0.5)).to_contain_text("at 0 rad, 0 rad/s")
    expect(button(page, "Freeze")).to_be_disabled()
    expect(
        page.get_by_text("Freeze, Shadow, Resume, Checkpoint: needs a token with the control role")
    ).to_be_visible()

    button(page, "Sign out (read)").click()
    sign_in(page, ADMIN)
    button(page, "Shadow…").click()
    button(page, "Shadow").click()
    expect(page.locator("#mode")).to_have_text("shadow")
    assert guarded.admin.status("arm")["mode"] == "shadow"
    guarded.admin.delete("arm")

    assert all(re.match(rf"(https|wss){guarded.url.removeprefix('https')}/", each) for each in page.addresses)
    assert "secret" not in " ".join([*page.addresses, page.url, guarded.log()])
    assert page.evaluate("localStorage.length + document.cookie.length") == 0


@pytest.mark.parametrize("browser", ["chromium"], indirect=True)
def test_a_silent_server_is_reported_and_found_again(page, guarded):
    guarded.admin.create("arm", arm_spec(1))
    page.goto(guarded.url)
    sign_in(page, ADMIN)
    button(page, "Freeze").click()
    expect(page.locator("#mode")).to_have_text("frozen")
    guarded.process.send_signal(signal.SIGSTOP)  # As with a pulled cable, the socket stays open.
    try:
        expect(page.get_by_text("No connection to the server")).to_be_visible()
        expect(button(page, "Resume")).to_be_disabled()
    finally:
        guarded.process.send_signal(signal.SIGCONT)
    button(page, "Resume").click()
    expect(page.locator("#mode")).to_have_text("learning")
    expect(page.get_by_text("No connection to the server")).to_be_hidden()
    expect(page.locator("#event-list b")).to_have_text(["Resumed", "Frozen"])  # Sent twice, and shown once.
    guarded.admin.delete("arm")
