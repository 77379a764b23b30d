import pytest

from support.rigs import exported


@pytest.fixture(scope="session")
def compiled(tmp_path_factory):
    """`compiled(header)` predicts as a model does."""
    return lambda header, *flags: exported.Host(header, tmp_path_factory.mktemp("c"), flags)


@pytest.fixture
def board(tmp_path):
    """`board(header, x, outputs, dt)` runs it on a Cortex-M4F."""
    return lambda header, *rest: exported.on_cortex_m4f(header, tmp_path, *rest)
