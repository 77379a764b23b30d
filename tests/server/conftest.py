import uuid

import httpx
import pytest

from cmac_client import Client


@pytest.fixture(scope="session")
def client(server):
    with Client(server.url, "") as connected:
        yield connected


@pytest.fixture(scope="session")
def http(server):
    with httpx.Client(base_url=server.url, timeout=60, trust_env=False) as connected:
        yield connected


@pytest.fixture
def create(client):
    """`create(spec)` makes a model on the shared server, for this test alone, and gives its name."""
    names = []

    def make(spec):
        names.append(f"m{uuid.uuid4().hex[:12]}")
        client.create(names[-1], spec)
        return names[-1]

    yield make
    for model in client.models():
        if model["name"] in names:
            client.delete(model["name"])
