"""Headless Chromium and Firefox, as the system has them, for tests and the benchmark."""

import shutil
from contextlib import closing, contextmanager

from playwright.sync_api import sync_playwright

FLAGS = [
    *("--disable-gpu", "--disable-quic", "--no-first-run", "--disable-sync"),
    *("--disable-background-networking", "--disable-component-update"),
]
# Beyond what Playwright switches off itself: nothing but the page under test may use the network.
PREFERENCES = {
    "network.dns.disabled": True,
    "network.proxy.type": 0,
    "network.captive-portal-service.enabled": False,
    "services.settings.server": "data:,#remote-settings-dummy/v1",
    "toolkit.telemetry.enabled": False,
    "dom.push.connection.enabled": False,
    "browser.region.network.url": "",
    "dom.ipc.processPrelaunch.enabled": False,
}
PROGRAMS = {"chromium": ["chromium"], "firefox": ["firefox-esr", "firefox"]}


def program_of(kind):
    """The path of "chromium" or "firefox", or None."""
    return next(filter(None, map(shutil.which, PROGRAMS[kind])), None)


@contextmanager
def launched(kind="chromium"):
    """Playwright drives a stock Firefox through WebDriver BiDi, so it needs no browser build of its own."""
    path = program_of(kind)
    if path is None:
        raise FileNotFoundError(f"there is no `{kind}` on PATH")
    options = {"args": FLAGS}
    if kind == "firefox":
        options = {"channel": "moz-firefox", "firefox_user_prefs": PREFERENCES}
    with (
        sync_playwright() as playwright,
        closing(playwright[kind].launch(executable_path=path, **options)) as browser,
    ):
        yield browser
