"""Fills the kernels' cache on all cores, through processes that end with the work.

The compiler holds the GIL for seconds and keeps hundreds of megabytes, which a control loop can do without.
"""

import gc
import logging
import os
import subprocess
import sys
from collections import deque
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from importlib import import_module
from itertools import count
from pathlib import Path

from cmac_service.kernels.jit import LOADERS
from cmac_service.kernels.pipeline import NotCached
from cmac_service.kernels.pool import usable_cores

MOST_HELPERS = 4  # More would only compile the same inner functions again.
log = logging.getLogger(__name__)


def compile_all(without: tuple[str, ...] = ()) -> None:
    """Compile, or load from the cache, every kernel that has been imported, but those in some packages."""
    missing = []
    for key, load in sorted(LOADERS.items()):
        if not key[0].removeprefix("cmac_service.").startswith(without):
            try:
                load(False)
            except NotCached:
                missing.append(key)
    # The executable of a program that embeds Python would start that program again.
    if missing and Path(sys.executable).name.lower().startswith("python"):
        log.info("compiling %d kernels for this processor; later starts will skip this", len(missing))
        queue, done = deque(missing), count(1)

        def report() -> None:
            if (number := next(done)) % 5 == 0:
                log.info("compiled %d of %d kernels", number, len(missing))

        with ThreadPoolExecutor() as threads:
            try:  # Neighbours share inner functions, so helpers work from both ends.
                ends = [queue.popleft, queue.pop] * MOST_HELPERS
                helpers = min(usable_cores(), MOST_HELPERS, len(missing))
                list(threads.map(lambda take: _run_helper(take, report), ends[:helpers]))
            finally:
                queue.clear()
    for key in missing:
        LOADERS[key](True)  # What a helper could not compile fails here, with its reason.


def _run_helper(take: Callable[[], tuple[str, str]], report: Callable[[], None]) -> None:
    """Hand one process a kernel at a time, until none is left or it fails."""
    with (
        suppress(IndexError, OSError),
        subprocess.Popen(
            [sys.executable, "-P", "-m", __name__],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.DEVNULL,
            env=os.environ | {"PYTHONPATH": os.pathsep.join(sys.path)},
            text=True,
        ) as helper,
    ):
        assert helper.stdin and helper.stdout
        while True:
            print(*take(), file=helper.stdin, flush=True)
            if not helper.stdout.readline():
                return
            report()


def _compile_as_told() -> None:
    for line in sys.stdin:
        module, name = line.split()
        import_module(module)
        LOADERS[module, name](True)
        print(flush=True)


if __name__ == "__main__":
    gc.set_threshold(200_000)  # With the default, an eighth of the time goes into collections.
    # Another eighth would go into mapping and unmapping pieces of Python's stack, as the compiler recurses.
    # A frame of just over 1 MB makes Python map 2 MB, and all deeper frames fit into the rest.
    _compile_as_told.__code__ = _compile_as_told.__code__.replace(co_stacksize=2**17)
    _compile_as_told()
    os._exit(0)  # Freeing the compiler's objects one by one would take a second.
