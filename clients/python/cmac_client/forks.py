"""What a forked child does with the connections that it inherits: it lets go of them, without a word.

A socket that two processes share gives each the other's replies, and keeps a dead controller's claim alive.
"""

import os
import socket
from collections.abc import Callable
from threading import RLock
from typing import Protocol, TypeVar
from weakref import WeakSet

S = TypeVar("S", bound=socket.socket)


class Owner(Protocol):
    def _after_fork(self) -> None:
        """Runs in the child, where the sockets are closed and the other threads are gone."""


_sockets: "WeakSet[socket.socket]" = WeakSet()
_owners: "WeakSet[Owner]" = WeakSet()
_no_fork = RLock()  # Held from a socket's making until it is listed.


def private(make: Callable[[], S]) -> S:
    """Make a socket that every forked child closes."""
    with _no_fork:
        made = make()
        _sockets.add(made)
    return made


def notify(owner: Owner) -> None:
    """Have every forked child call the owner's `_after_fork`."""
    with _no_fork:
        _owners.add(owner)


def _let_go() -> None:
    _no_fork.release()
    for inherited in list(_sockets):
        if (descriptor := inherited.detach()) >= 0:  # `close` would wait for a response that is being read.
            os.close(descriptor)
    for owner in list(_owners):
        owner._after_fork()


if hasattr(os, "register_at_fork"):
    os.register_at_fork(before=_no_fork.acquire, after_in_parent=_no_fork.release, after_in_child=_let_go)
