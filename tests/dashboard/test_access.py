"""Signing in and a whole visit, in Chromium and in Firefox, over TLS behind the shipped nginx."""

import re
import signal

import pytest
import trustme
from playwright.sync_api import expect

from cmac_client import Client
from support.plants.traffic import Plant, arm_spec
from support.rigs.firefox import ENTER, FIREFOX, firefox
from support.rigs.nginx import DOCKER, nginx
from support.rigs.servers import Server
from tests.dashboard.looking import BLUE, PIXELS, button, sign_in

ADMIN, CONTROLLER, READER = "secret/admin+?>", "secret-control", "secret-read"
STORED = "localStorage.length + document.cookie.length"  # What would outlive the tab.

pytestmark = pytest.mark.external("nginx")


@pytest.fixture(scope="module")
def guarded(tmp_path_factory):
    """A server with tokens. Its `url` is the proxy's, and its `admin` checks the proxy's certificate."""
    folder, authority = tmp_path_factory.mktemp("tls"), trustme.CA()
    certificate = authority.issue_cert("127.0.0.1")
    (folder / "tls").mkdir()
    certificate.cert_chain_pems[0].write_to_path(folder / "tls/cert.pem")
    certificate.private_key_pem.write_to_path(folder / "tls/key.pem")
    authority.cert_pem.write_to_path(folder / "ca.pem")
    tokens = "--token", ADMIN, "--control-token", CONTROLLER, "--read-token", READER
    with Server(folder / "data", *tokens, "--log-level", "debug") as server:
        text = (DOCKER / "nginx-tls.conf").read_text().replace("server:8000", f"127.0.0.1:{server.port}")
        with nginx(text, folder) as port:
            server.url = f"https://127.0.0.1:{port}"
            with Client(server.url, ADMIN, ca_file=folder / "ca.pem") as server.admin:
                yield server


@pytest.fixture
def admin(guarded):
    yield guarded.admin
    for model in guarded.admin.models():
        guarded.admin.delete(model["name"])


def assert_token_stayed_private(guarded, addresses, stored):
    assert addresses
    own = rf"data:|(https|wss){guarded.url.removeprefix('https')}(/|$)"
    assert [each for each in addresses if not re.match(own, each)] == []
    assert "secret" not in " ".join([*addresses, guarded.log()])
    assert stored == 0


@pytest.mark.external(FIREFOX or "firefox-esr")
def test_a_visit_in_firefox(guarded, admin, tmp_path):
    admin.create("arm", arm_spec(2, 250))
    with admin.stream("arm") as stream:
        Plant(2, 250).run(stream.step, 3000)
    with firefox(tmp_path) as tab:
        tab.goto(guarded.url)
        tab.click("#token")
        tab.type(ADMIN + ENTER)
        tab.find("#verdict-title", "times better")
        tab.point("#joint-plots canvas")
        tab.find("#pointer-time", ":")
        drawn = tab.evaluate(f"({PIXELS})(document.querySelector('#joint-plots canvas'), {BLUE})")
        assert len(drawn.split()) > 40
        tab.point("#slice .u-over")
        tab.find("#slice .reading", "at 0 rad, 0 rad/s")
        tab.click("#checkpoint")
        tab.type("good" + ENTER)
        tab.find("#outcome", "Saved good")
        tab.click("#freeze")
        tab.find("#event-list", "Frozen")
        assert admin.status("arm")["mode"] == "frozen"
        assert not tab.faults
        assert_token_stayed_private(guarded, tab.addresses, tab.evaluate(STORED))


def test_tokens_give_their_roles_and_a_silent_server_is_reported(page, guarded, admin):
    page.goto(guarded.url)
    sign_in(page, "secret-wrong")
    expect(page.get_by_text("does not know this token")).to_be_visible()
    sign_in(page, READER)
    expect(page.get_by_text("No models yet")).to_be_visible()
    admin.create("arm", arm_spec(1))
    expect(
        page.get_by_text("Freeze, Shadow, Resume, Relearn, Checkpoint: needs a token with the control role")
    ).to_be_visible()
    expect(button(page, "Freeze")).to_be_disabled()
    button(page, "Sign out (read)").click()

    sign_in(page, CONTROLLER)
    admin.save("arm", "good")
    button(page, "Checkpoint…").click()
    page.get_by_label("Name").fill("good")
    button(page, "Save").click()
    expect(page.locator("#dialog-fault")).to_contain_text(
        "Only an admin may replace"
    )  # With no question first.
    button(page, "Cancel").click()
    expect(
        page.get_by_text("Roll back, Delete checkpoints: needs a token with the admin role")
    ).to_be_visible()
    button(page, "Sign out (control)").click()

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
    assert_token_stayed_private(guarded, page.addresses, page.evaluate(STORED))
