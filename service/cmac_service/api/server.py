"""A server's life: listen, compile and load, answer, and on a signal save and stop."""

import asyncio
import ipaddress
import logging
import os
import signal
import socket
import ssl
import threading
import time
from collections.abc import Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import uvicorn
from fastapi import APIRouter
from starlette.concurrency import run_in_threadpool
from starlette.middleware.cors import CORSMiddleware
from starlette.types import ASGIApp
from uvicorn.server import HANDLED_SIGNALS, ServerState

from cmac_client.errors import BadFile
from cmac_service.api.access import Access
from cmac_service.api.app import create_app
from cmac_service.api.http_protocol import HttpProtocol
from cmac_service.api.listener import Connections, listen
from cmac_service.api.settings import Settings
from cmac_service.api.stream_protocol import StreamProtocol
from cmac_service.api.tokens import Tokens
from cmac_service.hosting.declared import read_declared
from cmac_service.hosting.host import Host
from cmac_service.spec import Spec
from cmac_service.storage.folder import Folder

THREADS = 64  # For files; started on demand. With few, one model could hold up another.
REQUESTS_SHARE = 0.25  # Of the grace period: for open requests to finish. The rest is for saving.
EXIT_S = 0.2  # The end of the grace period is kept for the log's last line.
NOT_SAVED = 3  # The exit status. 1 and 2 are for a server that could not start.

log = logging.getLogger(__name__)


def serve(settings: Settings, routers: Sequence[APIRouter] = ()) -> int:
    """Answer until SIGINT or SIGTERM. Returns the exit status: 0 if every model is saved."""
    declared = read_declared(settings.models) if settings.models else {}
    folder = Folder(
        settings.data,
        snapshot_s=settings.snapshot_interval,
        keep_deleted_s=86400 * settings.keep_deleted_days,
        history_bytes=settings.history_budget,
    )
    with closing(folder), listen(settings.host, settings.port) as listener:
        loopback = ipaddress.ip_address(listener.getsockname()[0]).is_loopback
        host, connections = Host(folder, settings), Connections(settings.max_connections)
        tokens = Tokens(settings, loopback=loopback)
        app: ASGIApp = Access(create_app(routers), settings, tokens, host, connections, loopback=loopback)
        if settings.allow_origins:
            app = CORSMiddleware(app, settings.allow_origins, allow_methods=["*"], allow_headers=["*"])
        if not loopback and not settings.tls_cert:
            log.warning("tokens cross the network unencrypted; use --tls-cert, or a proxy that has TLS")
        config = _configure(app, settings)
        with asyncio.Runner(loop_factory=config.get_loop_factory()) as runner:
            return runner.run(_Server(config, host, connections, settings.grace).run(listener, declared))


def _configure(app: ASGIApp, settings: Settings) -> uvicorn.Config:
    config = uvicorn.Config(
        app,
        interface="asgi3",
        lifespan="off",
        http=HttpProtocol,
        ws=StreamProtocol,
        ws_max_size=settings.max_frame,
        ws_per_message_deflate=False,
        ws_ping_interval=None,
        ssl_certfile=settings.tls_cert,
        ssl_keyfile=settings.tls_key,
        timeout_keep_alive=30,
        proxy_headers=False,
        log_config=None,
        log_level="warning",  # At "info" it logs each websocket's URL.
        access_log=False,
    )
    try:
        config.load()
    except ssl.SSLError as error:
        raise BadFile(f"--tls-cert and --tls-key must be a PEM certificate and its key: {error}") from None
    return config


class _Server:
    """Runs uvicorn's protocols. Its own server bounds neither the open sockets nor the time of a stop."""

    def __init__(self, config: uvicorn.Config, host: Host, connections: Connections, grace_s: float) -> None:
        self._config, self._host, self._connections, self._grace_s = config, host, connections, grace_s
        self._state = ServerState()
        self._stop = asyncio.Event()
        self._deadline = threading.Timer(grace_s - EXIT_S, self._exit_at_deadline)
        self._deadline.daemon = True
        self._signalled = False

    async def run(self, listener: socket.socket, declared: Mapping[str, Spec]) -> int:
        self._events = asyncio.get_running_loop()
        self._events.set_default_executor(ThreadPoolExecutor(THREADS, "files"))
        for number in HANDLED_SIGNALS:
            signal.signal(number, self._on_signal)
        accepting = asyncio.create_task(self._connections.accept(listener, self._protocol, self._config.ssl))
        print(f"listening on {self._url(listener)}", flush=True)
        log.info("loading; the first start after an install also compiles, which can take a minute")
        await run_in_threadpool(int)  # Starlette imports its backend at first use, which takes many ticks.
        await self._host.start(declared)
        log.info("ready, with %d models in %s", len(self._host.models), self._host.folder.path)
        chores = self._host.expire_deleted(), self._connections.drop_dead_peers(self._host.memory)
        tasks = [accepting, *map(asyncio.create_task, chores)]
        await self._stop.wait()
        for task in tasks:
            task.cancel()
        await asyncio.wait(tasks)
        listener.close()
        self._host.stop_updates()
        await self._end_requests()
        await self._host.close()
        return self._exit_status()

    def _url(self, listener: socket.socket) -> str:
        address, port = listener.getsockname()[:2]
        return f"http{'s' * bool(self._config.ssl)}://{f'[{address}]' if ':' in address else address}:{port}"

    def _protocol(self, peer: socket.socket) -> asyncio.Protocol:
        return HttpProtocol(self._config, self._state, {"host": self._host, "socket": peer})

    async def _end_requests(self) -> None:
        for connection in list(self._state.connections):
            connection.shutdown()
        if self._state.tasks:
            await asyncio.wait(self._state.tasks, timeout=REQUESTS_SHARE * self._grace_s)
        for connection in list(self._state.connections):
            connection.transport.close()

    def _on_signal(self, *_: object) -> None:
        if not self._host.ready.is_set():
            os._exit(0)  # Nothing has been learned yet, and the compiler cannot be interrupted.
        if not self._signalled:
            self._signalled = True
            self._deadline.start()
            self._events.call_soon_threadsafe(self._stop.set)

    def _exit_at_deadline(self) -> None:
        """A thread that waits for the disk cannot be interrupted. The files are made to survive this."""
        log.warning("the grace period of %g s is over", self._grace_s)
        status = self._exit_status()
        time.sleep(EXIT_S / 2)
        os._exit(status)

    def _exit_status(self) -> int:
        if unsaved := self._host.unsaved():
            log.error("stopped, and could not save all of %s", ", ".join(map(repr, unsaved)))
            return NOT_SAVED
        log.info("stopped, with everything saved")
        return 0
