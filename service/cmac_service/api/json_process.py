"""Large JSON is parsed by another process.

A parser holds the interpreter lock until it is done, so on a thread 10 MB would stop every control loop
for 100 ms. The process starts with the first large call, and ends with the server, however that ends.
"""

import asyncio
import json
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from typing import Any

import numpy as np

from cmac_client.errors import NotReady
from cmac_client.wire import Array
from cmac_service.api import json_rows
from cmac_service.api.json_rows import LENGTH

Split = tuple[dict[str, Any], dict[str, Array]]


class JsonProcess:
    """Takes one call at a time, which also bounds its memory."""

    def __init__(self) -> None:
        self._thread = ThreadPoolExecutor(1, "json")
        self._process: subprocess.Popen[bytes] | None = None

    async def split(self, text: bytes | memoryview, max_lists: int) -> Split:
        """`json_rows.split`, with the arrays by their keys."""
        return await asyncio.wrap_future(self._thread.submit(self._ask, text, max_lists))

    def _ask(self, text: bytes | memoryview, max_lists: int) -> Split:
        try:
            if self._process is None or self._process.poll() is not None:
                self._process = _start()
            return _exchange(self._process, text, max_lists)
        except (OSError, EOFError) as error:
            if self._process:
                with suppress(OSError), self._process:
                    self._process.kill()
            raise NotReady(
                f"the process that reads large JSON failed: {error}; send the call again"
            ) from None


def _start() -> subprocess.Popen[bytes]:
    return subprocess.Popen(
        [sys.executable, "-P", json_rows.__file__],
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        process_group=None if sys.platform == "win32" else 0,  # Ctrl-C is for the server.
    )


def _exchange(process: subprocess.Popen[bytes], text: bytes | memoryview, max_lists: int) -> Split:
    assert process.stdin and process.stdout
    process.stdin.writelines([LENGTH.pack(len(text)), LENGTH.pack(max_lists), text])
    process.stdin.flush()
    (size,) = LENGTH.unpack(_fill(process.stdout, bytearray(LENGTH.size)))
    summary = json.loads(_fill(process.stdout, bytearray(size)))
    shapes = summary.get("shapes", {})
    return summary, {key: _fill(process.stdout, np.empty(shape)) for key, shape in shapes.items()}


def _fill(pipe: Any, buffer: Any) -> Any:
    if pipe.readinto(buffer) < memoryview(buffer).nbytes:
        raise EOFError("it has ended")
    return buffer
