"""The page's files: what is served, and under which policy."""

from pathlib import Path

import httpx

ROOT = Path(__file__).parents[2]
STATIC = ROOT / "service/cmac_service/dashboard/static"


def test_the_policy_allows_no_source_but_the_server(server):
    policy = httpx.get(server.url, trust_env=False).headers["content-security-policy"]
    directives = {name: values for name, *values in map(str.split, policy.split(";"))}
    assert directives["default-src"] == directives["frame-ancestors"] == ["'none'"]
    assert {value for values in directives.values() for value in values} == {"'none'", "'self'", "'script'"}


def test_only_the_page_s_own_files_are_served(server):
    with httpx.Client(base_url=server.url, trust_env=False) as http:
        assert http.get("/dashboard/main.js").content == (STATIC / "main.js").read_bytes()
        for path in ("..%2fpages.py", "vendor/%2e%2e/%2e%2e/pages.py", "vendor", ""):
            assert http.get(f"/dashboard/{path}").status_code == 404
