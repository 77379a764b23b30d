"""The listening socket, and which connections may stay open.

Anyone can connect, so an open socket earns no place. Only a request that has passed the token check counts
towards the limit. The other sockets are closed, oldest first, as new ones need their room.

A role never counts the connections of a lower one. So readers cannot lock out a robot, nor robots an admin.
"""

import asyncio
import logging
import socket
from collections import Counter
from collections.abc import Callable
from contextlib import suppress
from ssl import SSLContext

from cmac_client.errors import LimitExceeded
from cmac_service.api.dead_peers import has_stopped_reading, is_dead, probe_when_idle
from cmac_service.api.roles import Role
from cmac_service.hosting.memory import Memory

HANDSHAKE_S = 15.0  # For TLS.
SPARE_SOCKETS = 256  # Beyond the limit, so that a newcomer has time to send its token.
URGENT_PLACES = 32  # Beyond the limit, for the calls that stop a model.
ACCEPT_RETRY_S = 0.05
SWEEP_S = 1.0  # Between looks for dead peers.

log = logging.getLogger(__name__)


def listen(host: str, port: int) -> socket.socket:
    """A listening socket, whose connections inherit its options."""
    try:
        family, _, _, _, address = socket.getaddrinfo(host, port, type=socket.SOCK_STREAM)[0]
        listener = socket.create_server(address, family=family, backlog=1024)
    except OSError as error:
        why = str(error.strerror).partition(" (")[0]
        raise OSError(f"cannot listen on {host}:{port}: {why}; choose another --host or --port") from None
    listener.setblocking(False)
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    probe_when_idle(listener)
    return listener


class Connections:
    """Every accepted socket. `SPARE_SOCKETS` may be open beyond the limit, or beyond those in use."""

    def __init__(self, limit: int) -> None:
        self._limit = limit
        self._in_use: set[socket.socket] = set()
        self._uses: Counter[Role] = Counter()
        # Oldest first. An entry outlives its socket until room is needed.
        self._unproven: dict[socket.socket, None] = {}
        self._kept_alive: dict[socket.socket, None] = {}
        self._opening: set[asyncio.Task[None]] = set()

    async def accept(
        self,
        listener: socket.socket,
        protocol_for: Callable[[socket.socket], asyncio.Protocol],
        tls: SSLContext | None,
    ) -> None:
        """Runs until it is cancelled. Sockets count from here on, so a silent TLS peer is bounded too."""
        events = asyncio.get_running_loop()
        while True:
            try:
                peer, _ = await events.sock_accept(listener)
            except OSError as error:  # Out of file descriptors, or the peer has left already.
                log.debug("cannot accept a connection: %s", error)
                await asyncio.sleep(ACCEPT_RETRY_S)
                continue
            self._make_room()
            self._unproven[peer] = None
            opening = asyncio.create_task(_open(peer, protocol_for(peer), tls))
            self._opening.add(opening)
            opening.add_done_callback(self._opening.discard)
            await asyncio.sleep(0)  # A burst of connections must not keep out a tick.

    async def drop_dead_peers(self, memory: Memory) -> None:
        """Runs until it is cancelled.

        A peer that has stopped reading may only be in a debugger. But its reply holds memory, so it is
        dropped once another request has been refused for lack of that.
        """
        while True:
            await asyncio.sleep(SWEEP_S)
            is_crowded, memory.is_crowded = memory.is_crowded, False
            for peer in list(self._in_use):
                with suppress(OSError):  # It has closed meanwhile.
                    if is_dead(peer) or (is_crowded and has_stopped_reading(peer)):
                        _hang_up(peer)
                await asyncio.sleep(0)

    def begin_use(self, peer: socket.socket, role: Role, *, urgent: bool) -> None:
        """Count an authorized request or stream until `end_use`. An `urgent` one passes the limit."""
        taken = sum(count for other, count in self._uses.items() if other >= role)
        if taken >= self._limit and not (urgent and self._uses[role] < self._limit + URGENT_PLACES):
            raise LimitExceeded(
                f"this server has its limit of {self._limit} connections; "
                "close one, or raise --max-connections"
            )
        self._unproven.pop(peer, None)
        self._kept_alive.pop(peer, None)
        self._in_use.add(peer)
        self._uses[role] += 1

    def end_use(self, peer: socket.socket, role: Role) -> None:
        """The socket may stay open for a further request, while there is room."""
        self._in_use.discard(peer)
        self._uses[role] -= 1
        self._kept_alive[peer] = None

    def _make_room(self) -> None:
        room = SPARE_SOCKETS + max(0, self._limit - len(self._in_use))
        if len(self._unproven) + len(self._kept_alive) < room:
            return
        self._unproven, self._kept_alive = _still_open(self._unproven), _still_open(self._kept_alive)
        crowded = len(self._unproven) > SPARE_SOCKETS // 2 or not self._kept_alive
        idle = self._unproven if crowded else self._kept_alive
        if idle and len(self._unproven) + len(self._kept_alive) >= room:
            oldest = next(iter(idle))
            del idle[oldest]
            _hang_up(oldest)


def _hang_up(peer: socket.socket) -> None:
    with suppress(OSError):
        peer.shutdown(socket.SHUT_RDWR)  # The event loop owns the socket, and now closes it.


async def _open(peer: socket.socket, protocol: asyncio.Protocol, tls: SSLContext | None) -> None:
    with suppress(OSError):  # A failed handshake concerns only the peer.
        await asyncio.get_running_loop().connect_accepted_socket(
            lambda: protocol, peer, ssl=tls, ssl_handshake_timeout=HANDSHAKE_S if tls else None
        )


def _still_open(sockets: dict[socket.socket, None]) -> dict[socket.socket, None]:
    return {peer: None for peer in sockets if peer.fileno() >= 0}
