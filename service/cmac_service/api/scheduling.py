"""What a server asks of the operating system, so that the thread that answers ticks comes first."""

import ctypes
import os
import sys
import threading
from contextlib import suppress

from cmac_client.errors import BadInput

WORKER_NICENESS = 5  # A third of the usual share of a busy core. Much less would starve learning under load.
OPEN_FILES = 65536  # Far above any limit on connections, so that these never leave none for a journal.

# A thread that wants the interpreter lock waits for the switch interval, and then makes its holder hand it
# over. Linux adds each thread's timer slack to that wait. So the thread that answers takes the lock almost at
# once, and the others cannot take it back in the middle of a tick.
SWITCH_INTERVAL_S = 5e-6
WORKER_SLACK_NS = 1_000_000
PLAIN_SWITCH_INTERVAL_S = 50e-6  # Where all threads wait alike. Python's own is 5 ms.

_PR_SET_TIMERSLACK = 29


def favour_this_thread() -> None:
    """Threads started later learn and save. They give way to this one, for a core and for the interpreter."""
    sys.setswitchinterval(PLAIN_SWITCH_INTERVAL_S)
    if sys.platform != "linux":
        return
    niceness, prctl = os.getpriority(os.PRIO_PROCESS, 0) + WORKER_NICENESS, ctypes.CDLL(None).prctl

    def give_way(*_: object) -> None:
        sys.setprofile(None)
        os.setpriority(os.PRIO_PROCESS, 0, niceness)
        prctl(_PR_SET_TIMERSLACK, ctypes.c_ulong(WORKER_SLACK_NS))

    threading.setprofile(give_way)  # The one hook that reaches the threads of every pool as they start.
    if prctl(_PR_SET_TIMERSLACK, ctypes.c_ulong(1)) == 0:
        sys.setswitchinterval(SWITCH_INTERVAL_S)


def pin(cpus: list[int], priority: int | None) -> None:
    """Threads started later inherit the CPUs but not the priority, so learning never outranks answering."""
    if not cpus and not priority:
        return
    if sys.platform != "linux":
        raise BadInput("--cpus and --priority need Linux")
    if cpus:
        if not set(cpus) <= (usable := os.sched_getaffinity(0)):
            raise BadInput(f"--cpus can choose among {sorted(usable)}, got {cpus}")
        os.sched_setaffinity(0, cpus)
    if priority:
        try:
            os.sched_setscheduler(0, os.SCHED_FIFO | os.SCHED_RESET_ON_FORK, os.sched_param(priority))
        except PermissionError:
            raise BadInput(
                f"--priority needs CAP_SYS_NICE, or an rtprio limit of at least {priority}"
            ) from None


def allow_many_files() -> None:
    """Raise the limit on open files, which is 256 on macOS and often 1,024 on Linux."""
    if sys.platform == "win32":
        return
    with suppress(ImportError, OSError, ValueError):
        import resource

        soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
        wanted = OPEN_FILES if hard == resource.RLIM_INFINITY else min(OPEN_FILES, hard)
        if 0 <= soft < wanted:
            resource.setrlimit(resource.RLIMIT_NOFILE, (wanted, hard))
