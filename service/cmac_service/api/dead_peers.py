"""Telling a peer that has lost its power or its cable from one that is only idle, or has stopped reading.

It is TCP that asks, not a websocket ping: a program in a debugger answers no ping, but its operating system
goes on acknowledging. Keepalive probes cover a connection that has nothing to send. `TCP_USER_TIMEOUT` would
cover the others, but it also resets a live peer whose buffer is full, so `is_dead` takes its place.
"""

import socket
import struct
import sys
from contextlib import suppress

DEAD_PEER_S = 10  # A peer that acknowledges nothing for so long is dropped.
ROUND_TRIP_S = 1  # An acknowledgement takes no longer.

# Linux's tcpi_probes, tcpi_last_data_sent, tcpi_last_ack_recv and tcpi_notsent_bytes.
_TCP_INFO = struct.Struct("3xB40xI8xI84xI")


def probe_when_idle(listener: socket.socket) -> None:
    """Its connections inherit these options."""
    listener.setsockopt(socket.SOL_SOCKET, socket.SO_KEEPALIVE, 1)
    options = {
        "TCP_KEEPALIVE" if sys.platform == "darwin" else "TCP_KEEPIDLE": DEAD_PEER_S // 2,
        "TCP_KEEPINTVL": 1,
        "TCP_KEEPCNT": DEAD_PEER_S // 2,
    }
    for name, value in options.items():
        with suppress(AttributeError, OSError):  # Each system has only some of them.
            listener.setsockopt(socket.IPPROTO_TCP, getattr(socket, name), value)


def is_dead(peer: socket.socket) -> bool:
    """Whether the peer has owed an acknowledgement, of data or of probes, for too long."""
    unanswered_probes, sent_ms_ago, heard_ms_ago, _ = _tcp_info(peer)
    is_owed = unanswered_probes > 1 or 1000 * ROUND_TRIP_S < sent_ms_ago < heard_ms_ago
    return is_owed and heard_ms_ago > 1000 * DEAD_PEER_S


def has_stopped_reading(peer: socket.socket) -> bool:
    """Whether data has waited too long for room in the peer's buffer."""
    _, sent_ms_ago, _, waiting_bytes = _tcp_info(peer)
    return waiting_bytes > 0 and sent_ms_ago > 1000 * DEAD_PEER_S


def _tcp_info(peer: socket.socket) -> tuple[int, ...]:
    """What the system does not tell is zero. Only Linux tells anything."""
    found = b""
    if sys.platform == "linux":
        found = peer.getsockopt(socket.IPPROTO_TCP, socket.TCP_INFO, _TCP_INFO.size)
    return _TCP_INFO.unpack(found.ljust(_TCP_INFO.size, b"\0"))
