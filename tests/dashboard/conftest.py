import uuid

import pytest
from playwright.sync_api import expect

from support.rigs.browser import chromium
from support.rigs.viewer import PATIENCE_S


@pytest.fixture
def name(client):
    """For a model on the shared server, which is deleted after the test."""
    made = f"m{uuid.uuid4().hex[:12]}"
    yield made
    if any(model["name"] == made for model in client.models()):
        client.delete(made)


@pytest.fixture(scope="module")
def browser():
    """For one module only: while Playwright runs, no other event loop can in this thread."""
    expect.set_options(timeout=1000 * PATIENCE_S)
    with chromium() as launched:
        yield launched


@pytest.fixture
def page(browser):
    """An error on the page fails the test, unless it is a refusal. `page.addresses` is all it asked for."""
    # A browser cannot be given a test's certificate authority, so it takes any certificate.
    opened = browser.new_page(viewport={"width": 1280, "height": 1400}, ignore_https_errors=True)
    opened.set_default_timeout(1000 * PATIENCE_S)
    opened.faults, opened.addresses = [], []

    def note(message):
        if message.type == "error" and "status of 4" not in message.text:
            opened.faults.append(message.text)

    opened.on("console", note)
    opened.on("pageerror", lambda error: opened.faults.append(error.stack))
    for event in ("request", "websocket"):
        opened.on(event, lambda request: opened.addresses.append(request.url))
    yield opened
    opened.close()
    assert not opened.faults


@pytest.fixture
def visit(page, server):
    """`visit(name)` opens a model's page, or goes to it, and returns once it shows."""

    def go(name):
        page.goto(f"{server.url}/#{name}")
        # This looks at every frame, where `expect` soon waits for half a second between looks.
        page.wait_for_function("name => document.querySelector('#name').textContent === name", arg=name)
        expect(page.locator("#name")).to_have_text(name)
        expect(page.locator("#model")).to_be_visible()

    return go
