"""A throwaway server on loopback, in a process that cannot outlive the one that started it."""

import os
import signal
import socket
import subprocess
import sys
import tempfile
import threading
import time
from collections import deque
from contextlib import suppress
from typing import Self

from cmac_client import Client
from cmac_client.errors import NotReady, Timeout
from cmac_service.cli.main import main

START_S = 180.0  # A first start compiles, which is slow on a small or busy machine.
STOP_S = 15.0
BANNER = "listening on "


class OwnServer:
    """Starts at once, so the caller can work while it loads. If `port` is taken, any free one serves."""

    def __init__(self, port: int = 0) -> None:
        # Settings meant for the user's real server (its address, folder, tokens) must not reach this one.
        environment = {key: value for key, value in os.environ.items() if not key.startswith("CMAC_")}
        self._process = subprocess.Popen(
            [sys.executable, "-P", "-m", __name__, str(_if_free(port))],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            env=environment,
            text=True,
            errors="replace",
            start_new_session=True,  # Ctrl-C is for the caller, which still has a model to delete.
        )
        self._url: str | None = None
        self._last_words: deque[str] = deque(maxlen=20)
        self._reader = threading.Thread(target=self._read_output, daemon=True)
        self._reader.start()

    def connect(self) -> Client:
        """Wait until the server is ready, or has died."""
        deadline = time.monotonic() + START_S
        while self._reader.is_alive() and time.monotonic() < deadline:
            self._reader.join(0.05)
            if self._url:
                client = Client(self._url, token="")
                with suppress(Timeout):
                    client.wait_ready(1)
                    return client
                client.close()
        fault = f"was not ready within {START_S:g} s" if self._reader.is_alive() else "stopped"
        raise NotReady(f"the demo's server {fault}. It said:\n{''.join(self._last_words)}")

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        assert self._process.stdin
        self._process.stdin.close()
        try:
            self._process.wait(STOP_S)
        except subprocess.TimeoutExpired:
            self._process.kill()
            self._process.wait()

    def _read_output(self) -> None:
        assert self._process.stdout
        with self._process.stdout as lines:
            for line in lines:
                self._last_words.append(line)
                if line.startswith(BANNER):
                    self._url = line.removeprefix(BANNER).strip()


def _if_free(port: int) -> int:
    try:
        with socket.create_server(("127.0.0.1", port)):
            return port
    except OSError:
        return 0


def _serve_until_stdin_closes(port: str) -> int:
    """The system closes the pipe however the parent ends, even when it is killed."""

    def stop_at_end_of_input() -> None:
        os.read(sys.stdin.fileno(), 1)
        signal.raise_signal(signal.SIGTERM)

    signal.signal(signal.SIGTERM, lambda *_: sys.exit(0))
    with tempfile.TemporaryDirectory(prefix="cmac-demo-") as folder:
        threading.Thread(target=stop_at_end_of_input, daemon=True).start()
        return main(["serve", "--host", "127.0.0.1", "--port", port, "--data", folder])


if __name__ == "__main__":
    sys.exit(_serve_until_stdin_closes(sys.argv[1]))
