"""Opening a socket to a server by one deadline, which covers looking up its name."""

import socket
from contextlib import suppress
from functools import partial
from ipaddress import ip_address
from queue import Empty, SimpleQueue
from threading import Thread
from time import monotonic
from typing import Any

from cmac_client import forks
from cmac_client.endpoint import Endpoint


def until(deadline: float) -> float:
    """The seconds left on the monotonic clock. Raises `TimeoutError` if there are none."""
    remaining = deadline - monotonic()
    if remaining <= 0:
        raise TimeoutError
    return remaining


def dial(endpoint: Endpoint, deadline: float) -> socket.socket:
    """A connected socket, past its TLS handshake if it has one. Raises `OSError`."""
    connected = _connect(_resolve(endpoint.host, endpoint.port, deadline), deadline)
    try:
        connected.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        connected.settimeout(until(deadline))
        if endpoint.tls is not None:
            wrap = partial(endpoint.tls.wrap_socket, server_hostname=endpoint.host)
            connected = secured = forks.private(partial(wrap, connected, do_handshake_on_connect=False))
            secured.do_handshake()
    except BaseException:
        connected.close()
        raise
    return connected


def _resolve(host: str, port: int, deadline: float) -> list[Any]:
    with suppress(ValueError):
        ip_address(host)
        return socket.getaddrinfo(host, port, type=socket.SOCK_STREAM, flags=socket.AI_NUMERICHOST)
    answers: SimpleQueue[list[Any] | OSError] = SimpleQueue()

    def ask() -> None:
        try:
            answers.put(socket.getaddrinfo(host, port, type=socket.SOCK_STREAM))
        except (OSError, UnicodeError) as error:
            answers.put(OSError(f"cannot look up {host!r} ({error})"))

    # The system's resolver cannot be interrupted, so it is left behind on a thread.
    Thread(target=ask, name="cmac-resolve", daemon=True).start()
    try:
        answer = answers.get(timeout=until(deadline))
    except Empty:
        raise TimeoutError from None
    if isinstance(answer, OSError):
        raise answer
    return answer


def _connect(addresses: list[Any], deadline: float) -> socket.socket:
    """Each address gets an equal share of the time, so that a dead one cannot hide the next."""
    failure = OSError("the name has no address")
    for tried, (family, kind, protocol, _, address) in enumerate(addresses):
        attempt = None
        try:
            attempt = forks.private(partial(socket.socket, family, kind, protocol))
            attempt.settimeout(until(deadline) / (len(addresses) - tried))
            attempt.connect(address)
            return attempt
        except OSError as error:
            failure = error
            if attempt is not None:
                attempt.close()
    raise failure
