"""How much one server takes on."""

from contextlib import suppress
from os import sysconf
from pathlib import Path

from pydantic import BaseModel, ByteSize, Field, PositiveInt

MIB = 2**20


def _most_of_the_memory() -> ByteSize:
    """Three quarters of the machine's, or of the container's. The rest is for saves and requests."""
    total = sysconf("SC_PHYS_PAGES") * sysconf("SC_PAGE_SIZE")
    with suppress(OSError, ValueError):  # Outside a container the file is absent, or says "max".
        total = min(total, int(Path("/sys/fs/cgroup/memory.max").read_text()))
    return ByteSize(total * 3 // 4)


class Limits(BaseModel, use_attribute_docstrings=True, defer_build=True):
    max_models: PositiveInt = 256
    """models on this server"""
    max_memory: ByteSize = Field(default_factory=_most_of_the_memory)
    """the most that all models may grow to, such as 4GiB (default: 3/4 of the machine's or container's)"""
    max_rows: PositiveInt = 100_000
    """rows in one predict or update"""
    max_body: ByteSize = ByteSize(32 * MIB)
    """size of a request's body"""
    max_frame: ByteSize = ByteSize(16 * MIB)
    """size of a websocket message"""
    max_upload: ByteSize = ByteSize(1024 * MIB)
    """size of an uploaded model file"""
    max_connections: PositiveInt = 512
    """open connections, HTTP and websocket together"""
