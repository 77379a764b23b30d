import os
from functools import partial

import pytest

from cmac_client import Client, Dynamics
from support.rigs import cpp_client


@pytest.fixture(scope="session")
def cpp_build():
    try:
        return cpp_client.build()
    except cpp_client.ToolsMissing as missing:
        if os.environ.get("CI"):
            raise
        pytest.skip(str(missing))


@pytest.fixture(scope="session")
def bridge(cpp_build):
    return cpp_client.load(cpp_build)


@pytest.fixture(params=["python", pytest.param("cpp", marks=pytest.mark.external("cmake"))])
def language(request):
    return request.param


@pytest.fixture
def evaluator(language, request):
    """Makes a `Dynamics` of either language from its numbers."""
    if language == "python":
        return Dynamics
    return partial(cpp_client.CppDynamics, request.getfixturevalue("bridge"))


@pytest.fixture
def realtime(language, request):
    """Opens a real-time client of either language: `realtime(url, name, **options)`."""

    def open_python(url, name, token=None, ca_file=None, timeout=30, **options):
        return Client(url, token, ca_file=ca_file, timeout=timeout).realtime(name, **options)

    def open_cpp(url, name, **options):
        return cpp_client.CppRealtime(request.getfixturevalue("bridge"), url, name, **options)

    return open_python if language == "python" else open_cpp


@pytest.fixture
def client(server):
    with Client(server.url) as client:
        yield client
