"""What a server asks of the operating system, so that the thread that answers ticks comes first."""

import ctypes
import os
import struct
import sys
import threading
from contextlib import suppress

from cmac_client.errors import BadInput

WORKER_NICENESS = 5  # A third of the usual share of a busy core. Much less would starve learning under load.
OPEN_FILES = 65536  # Far above any limit on connections, so that these never leave none for a journal.

# A thread that wants the interpreter lock waits for the switch interval, and then makes its holder hand it
# over. Linux adds each thread's timer slack to that wait. So the thread that answers takes the lock almost at
# once, and the others cannot take it back in the middle of a tick.
SWITCH_INTERVAL_S = 30e-6  # A much shorter wait never sleeps, so a holder on the same core cannot run.
WORKER_SLACK_NS = 1_000_000
PLAIN_SWITCH_INTERVAL_S = 50e-6  # Where all threads wait alike. Python's own is 5 ms.

# From Linux 6.12 on, a thread that wakes takes the core at once from one with a longer time slice. The usual
# slice is under 3 ms. A shorter one for the answering thread would preempt the robot's own, inside `send`.
WORKER_SLICE_NS = 5_000_000

_PR_SET_TIMERSLACK = 29
_SCHED_SETATTR = {"x86_64": 314, "aarch64": 274, "riscv64": 274}  # Most C libraries have no function for it.


def favour_this_thread() -> None:
    """Threads started later learn and save. They give way to this one, for a core and for the interpreter."""
    sys.setswitchinterval(PLAIN_SWITCH_INTERVAL_S)
    if sys.platform != "linux":
        return
    niceness, libc = os.getpriority(os.PRIO_PROCESS, 0), ctypes.CDLL(None)

    def give_way(*_: object) -> None:
        sys.setprofile(None)
        _ask_for_slice(libc, WORKER_SLICE_NS)
        libc.prctl(_PR_SET_TIMERSLACK, ctypes.c_ulong(WORKER_SLACK_NS))
        with suppress(PermissionError):  # With --priority, threads start at niceness 0 and may not go below.
            os.setpriority(os.PRIO_PROCESS, 0, niceness + WORKER_NICENESS)

    threading.setprofile(give_way)  # The one hook that reaches the threads of every pool as they start.
    if libc.prctl(_PR_SET_TIMERSLACK, ctypes.c_ulong(1)) == 0:
        sys.setswitchinterval(SWITCH_INTERVAL_S)


def _ask_for_slice(libc: ctypes.CDLL, nanoseconds: int) -> None:
    """For this thread. It needs no privilege, and older kernels ignore it."""
    if sys.platform != "linux" or sys.maxsize < 2**32 or os.sched_getscheduler(0) != os.SCHED_OTHER:
        return
    if number := _SCHED_SETATTR.get(os.uname().machine):
        niceness = os.getpriority(os.PRIO_PROCESS, 0)
        sched_attr = struct.pack("=IIQiIQQQ", 48, os.SCHED_OTHER, 0, niceness, 0, nanoseconds, 0, 0)
        libc.syscall(number, 0, sched_attr, 0)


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
