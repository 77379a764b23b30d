"""A throwaway server on loopback, in a process that cannot outlive the one that started it."""

import os
import signal
import subprocess
import sys
import tempfile
import threading
from concurrent.futures import Future
from typing import Self

from cmac_client.errors import NotReady
from cmac_service.cli.main import main

START_S = 180.0  # A first start compiles, which is slow on a small or busy machine.
STOP_S = 15.0
BANNER = "listening on "


class OwnServer:
    """Starts at once, so that the caller can work while it loads."""

    def __init__(self) -> None:
        # Settings meant for the user's real server (its address, folder, tokens) must not reach this one.
        environment = {key: value for key, value in os.environ.items() if not key.startswith("CMAC_")}
        self._process = subprocess.Popen(
            [sys.executable, "-P", "-m", __name__],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            env=environment,
            text=True,
            errors="replace",
            start_new_session=True,  # Ctrl-C is for the caller, which still has a model to delete.
        )
        self._url: Future[str] = Future()
        threading.Thread(target=self._read_output, daemon=True).start()

    def url(self) -> str:
        try:
            return self._url.result(START_S)
        except TimeoutError:
            raise NotReady(f"the demo's server did not start within {START_S:g} s") from None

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
        said = []
        with self._process.stdout as lines:
            for line in lines:
                if self._url.done():
                    continue
                said.append(line)
                if line.startswith(BANNER):
                    self._url.set_result(line.removeprefix(BANNER).strip())
        if not self._url.done():
            self._url.set_exception(NotReady(f"the demo's server did not start:\n{''.join(said[-20:])}"))


def _serve_until_stdin_closes() -> int:
    """The system closes the pipe however the parent ends, even when it is killed."""

    def stop_at_end_of_input() -> None:
        os.read(sys.stdin.fileno(), 1)
        signal.raise_signal(signal.SIGTERM)

    signal.signal(signal.SIGTERM, lambda *_: sys.exit(0))
    with tempfile.TemporaryDirectory(prefix="cmac-demo-") as folder:
        threading.Thread(target=stop_at_end_of_input, daemon=True).start()
        return main(["serve", "--host", "127.0.0.1", "--port", "0", "--data", folder])


if __name__ == "__main__":
    sys.exit(_serve_until_stdin_closes())
