"""The worker threads that all models of a process share. Idle, they sleep."""

import os
from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor
from functools import cache
from typing import Any, TypeVar

T = TypeVar("T")


@cache
def _pool() -> ThreadPoolExecutor:
    return ThreadPoolExecutor(thread_name_prefix="cmac-pool")


def submit(function: Callable[..., T], *arguments: Any) -> Future[T]:
    """Run a function on a thread of the pool."""
    try:
        return _pool().submit(function, *arguments)
    except RuntimeError:  # The main thread has ended, and the pool with it.
        return at_once(function, *arguments)


def at_once(function: Callable[..., T], *arguments: Any) -> Future[T]:
    """Like `submit`, on the caller's thread."""
    done: Future[T] = Future()
    done.set_result(function(*arguments))
    return done


def usable_cores() -> int:
    """The cores that this process may run on, up to 8."""
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()
    return min(cores or 1, 8)  # Past that, a pass over the factor waits for memory.


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_pool.cache_clear)
