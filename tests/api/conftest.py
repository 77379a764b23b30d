import httpx
import pytest


@pytest.fixture(scope="session")
def http(server):
    with httpx.Client(base_url=server.url, timeout=60, trust_env=False) as connected:
        yield connected
