"""Headless Chromium, for tests and the benchmark."""

import shutil
from contextlib import closing, contextmanager

from playwright.sync_api import sync_playwright

# The address bar's two popups are pages, which every test's window would load. A list of ours replaces
# Playwright's, so the others are from that: they keep the browser off the network, and steady.
OFF = (
    "WebUIOmniboxPopup,WebUIOmniboxAimPopup,AimEnabled,AvoidCorsURLLoaderRestartOnRedirect,"
    "AvoidUnnecessaryBeforeUnloadCheckSync,DestroyProfileOnBrowserClose,DialMediaRouteProvider,"
    "HttpsFirstBalancedModeAutoEnable,HttpsUpgrades,LensOverlay,MediaRouter,NetworkTimeServiceQuerying,"
    "OptimizationHints,PaintHolding,PreconnectToSearch,ThirdPartyStoragePartitioning,Translate"
)
FLAGS = [
    *("--disable-gpu", "--disable-quic", "--no-first-run", "--disable-sync"),
    *("--disable-background-networking", "--disable-component-update", f"--disable-features={OFF}"),
]


@contextmanager
def chromium():
    path = shutil.which("chromium")
    if path is None:
        raise FileNotFoundError("there is no `chromium` on PATH")
    with (
        sync_playwright() as playwright,
        closing(playwright.chromium.launch(executable_path=path, args=FLAGS)) as browser,
    ):
        yield browser
