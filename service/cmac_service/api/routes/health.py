"""What probes and Prometheus ask."""

import asyncio

from fastapi import APIRouter, Request, Response
from prometheus_client import CONTENT_TYPE_LATEST

from cmac_client.errors import NotReady
from cmac_service.api import schemas
from cmac_service.api.metrics import Scrape
from cmac_service.api.openapi import TEXT, described
from cmac_service.api.replies import reply
from cmac_service.api.routes import host_of

router = APIRouter(tags=["health"])


@router.get("/healthz", openapi_extra=described(schemas.Health))
async def alive(request: Request) -> Response:
    """200 for as long as the server answers.

    A full disk or a damaged model makes it `degraded`, not dead: a restart would stop control and cure
    nothing. Without a token, only each problem's kind is shown.
    """
    problems = [
        {"kind": kind, "model": model, "message": message} if request.scope["role"] else {"kind": kind}
        for model, kind, message in host_of(request).problems()
    ]
    return reply({"status": "degraded" if problems else "ok", "problems": problems})


@router.get("/readyz", openapi_extra=described(schemas.Ready))
async def ready(request: Request) -> Response:
    """200 once every kernel is compiled and every stored model is loaded, and 503 until then."""
    if not host_of(request).ready.is_set():
        raise NotReady("the server is compiling its kernels and loading its models")
    return reply({"status": "ready"})


@router.get("/metrics", openapi_extra=described(TEXT))
async def metrics(request: Request) -> Response:
    """Prometheus metrics, for the process and for each model."""
    return Response(await asyncio.to_thread(Scrape(host_of(request)).text), media_type=CONTENT_TYPE_LATEST)
