"""A server's life: listen, compile and load, answer, and on a signal save and stop."""

import asyncio
import ipaddress
import logging
import os
import socket
import ssl
from collections.abc import Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from types import FrameType

import uvicorn
from fastapi import APIRouter
from starlette.middleware.cors import CORSMiddleware
from starlette.types import ASGIApp

from cmac_client.errors import BadFile
from cmac_service.api.app import create_app
from cmac_service.api.connections import bounded_connection, listen
from cmac_service.api.guard import Guard
from cmac_service.api.settings import Settings
from cmac_service.api.shortcut import ShortcutProtocol
from cmac_service.api.tokens import Tokens
from cmac_service.hosting.declared import read_declared
from cmac_service.hosting.host import Host
from cmac_service.spec import Spec
from cmac_service.storage.folder import Folder

THREADS = 64  # For files and large requests; started on demand. With few, one model could hold up another.
GRACE_S = 5  # For open requests at a stop. Saving the models comes after it, and is never cut short.

log = logging.getLogger(__name__)


def serve(settings: Settings, routers: Sequence[APIRouter] = ()) -> None:
    """Returns after SIGINT or SIGTERM, once every model is saved."""
    declared = read_declared(settings.models) if settings.models else {}
    keep_s = 86400 * settings.keep_deleted_days
    with (
        closing(
            Folder(settings.data, snapshot_s=settings.snapshot_interval, keep_deleted_s=keep_s)
        ) as folder,
        listen(settings.host, settings.port) as listener,
    ):
        address, port = listener.getsockname()[:2]
        loopback = ipaddress.ip_address(address).is_loopback
        host = Host(folder, settings)
        app: ASGIApp = Guard(
            create_app(routers), settings, Tokens(settings, loopback=loopback), host.ready, loopback
        )
        if settings.allow_origins:
            app = CORSMiddleware(app, settings.allow_origins, allow_methods=["*"], allow_headers=["*"])
        if not loopback and not settings.tls_cert:
            log.warning("tokens cross the network unencrypted; use --tls-cert, or a proxy that has TLS")
        url = f"http{'s' * bool(settings.tls_cert)}://{f'[{address}]' if ':' in address else address}:{port}"
        _Server(_configure(app, settings), host, declared, url).run([listener])


def _configure(app: ASGIApp, settings: Settings) -> uvicorn.Config:
    config = uvicorn.Config(
        app,
        interface="asgi3",
        lifespan="off",
        http=bounded_connection(settings.max_connections),
        ws=ShortcutProtocol,
        ws_max_size=settings.max_frame,
        ws_per_message_deflate=False,
        ws_ping_interval=None,
        ssl_certfile=settings.tls_cert,
        ssl_keyfile=settings.tls_key,
        timeout_keep_alive=30,
        timeout_graceful_shutdown=GRACE_S,
        proxy_headers=False,
        server_header=False,
        date_header=False,
        log_config=None,
        log_level="warning",  # At "info" it logs each websocket's URL.
        access_log=False,
    )
    try:
        config.load()
    except ssl.SSLError as error:
        raise BadFile(f"--tls-cert and --tls-key must be a PEM certificate and its key: {error}") from None
    return config


class _Server(uvicorn.Server):
    """uvicorn's own main loop wakes ten times a second. This one sleeps until a signal."""

    def __init__(self, config: uvicorn.Config, host: Host, declared: Mapping[str, Spec], url: str) -> None:
        super().__init__(config)
        self._host, self._declared, self._url = host, declared, url
        self._stop = asyncio.Event()

    async def startup(self, sockets: list[socket.socket] | None = None) -> None:
        asyncio.get_running_loop().set_default_executor(ThreadPoolExecutor(THREADS, "helper"))
        self.lifespan.state["host"] = self._host
        await super().startup(sockets)
        print(f"listening on {self._url}", flush=True)

    async def main_loop(self) -> None:
        log.info("loading; the first start after an install also compiles, for up to 20 s")
        await self._host.start(self._declared)
        log.info("ready, with %d models in %s", len(self._host.models), self._host.folder.path)
        expiry = asyncio.create_task(self._host.expire_deleted())
        await self._stop.wait()
        expiry.cancel()

    def handle_exit(self, sig: int, frame: FrameType | None) -> None:
        if not self._host.ready.is_set():
            os._exit(0)  # Nothing has been learned yet, and the compiler cannot be interrupted.
        asyncio.get_running_loop().call_soon_threadsafe(self._stop.set)

    async def shutdown(self, sockets: list[socket.socket] | None = None) -> None:
        await super().shutdown(sockets)
        await self._host.close()
        log.info("stopped")
