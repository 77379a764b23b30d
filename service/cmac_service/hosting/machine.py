"""How much memory this process may use before the system ends it."""

import ctypes
import os
import sys
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path, PurePosixPath

ASSUMED_BYTES = 4 * 2**30  # On a system that does not tell.


def usable_memory(root: Path = Path("/")) -> int:
    """Bytes: the machine's memory, or the lowest limit of this process's cgroup and those above it."""
    return min([_installed(), *_cgroup_limits(root)])


def _installed() -> int:
    with suppress(AttributeError, OSError, ValueError):
        if sys.platform == "win32":
            status = (ctypes.c_uint64 * 8)(64)  # MEMORYSTATUSEX: its size, then the physical memory.
            if ctypes.windll.kernel32.GlobalMemoryStatusEx(status):
                return int(status[1])
        else:
            return os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE")
    return ASSUMED_BYTES


def _cgroup_limits(root: Path) -> Iterator[int]:
    """systemd sets its limit on the service's group or on a slice. A container sees its group at the top."""
    try:
        memberships = os.fsdecode((root / "proc/self/cgroup").read_bytes()).splitlines()
    except OSError:
        return
    for membership in memberships:
        _, controllers, path = membership.split(":", 2)
        if not controllers:  # Version 2. Past `memory.high` a process is throttled, which a loop cannot bear.
            mount, names = "sys/fs/cgroup", ["memory.max", "memory.high"]
        elif "memory" in controllers.split(","):
            mount, names = "sys/fs/cgroup/memory", ["memory.limit_in_bytes"]
        else:
            continue
        group = PurePosixPath(path.lstrip("/"))
        for folder in (group, *group.parents):
            for name in names:
                with suppress(OSError, ValueError):  # The file is absent, or says "max".
                    yield int((root / mount / folder / name).read_text())
