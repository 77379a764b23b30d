"""The routes, and how a failure in one becomes a refusal."""

from collections.abc import Sequence
from importlib.metadata import version

from fastapi import APIRouter, FastAPI, Request, Response
from fastapi.exceptions import RequestValidationError
from fastapi.routing import iter_route_contexts
from starlette.exceptions import HTTPException
from starlette.routing import compile_path

from cmac_client.errors import BadInput, CmacError, NotFound
from cmac_service.api.openapi import INTRODUCTION
from cmac_service.api.replies import refusal
from cmac_service.api.routes import commissioning, docs, health, models, snapshots, stream, verbs

ROUTERS = [
    verbs.router,
    stream.router,
    models.router,
    commissioning.router,
    snapshots.router,
    health.router,
    docs.router,
]


def create_app(routers: Sequence[APIRouter] = ()) -> FastAPI:
    """The API, with the caller's `routers`. It checks no access: see `access.py`."""
    app = FastAPI(
        title="cmac-service",
        version=version("cmac-service"),
        description=INTRODUCTION,
        openapi_url=None,  # `routes/docs.py` serves it.
        redirect_slashes=False,
        generate_unique_id_function=lambda route: route.name,
        exception_handlers={
            CmacError: _refuse,
            HTTPException: _refuse_route,
            RequestValidationError: _refuse_parameters,
            Exception: _apologize,
        },
    )
    for router in [*ROUTERS, *routers]:
        app.include_router(router)
    list(iter_route_contexts(app.routes))  # Otherwise each route is built during its first request.
    return app


async def _refuse(_: Request, error: CmacError) -> Response:
    return refusal(error)


async def _refuse_route(request: Request, error: HTTPException) -> Response:
    path = request.scope["path"]
    if error.status_code != 405:
        return refusal(NotFound(f"there is nothing at {path[:200]!r}; /docs lists the routes"))
    routes = [route for route in iter_route_contexts(request.app.routes) if route.path and route.methods]
    methods = {m for r in routes for m in r.methods or () if compile_path(r.path or "")[0].match(path)}
    allowed = ", ".join(sorted(methods))
    response = refusal(BadInput(f"{path[:200]!r} takes {allowed}, got {request.method}"), 405)
    response.headers["allow"] = allowed
    return response


async def _refuse_parameters(_: Request, error: RequestValidationError) -> Response:
    """FastAPI's own reply repeats the input, and fails if that is NaN."""
    fault = error.errors()[0]
    return refusal(BadInput(f"`{str(fault['loc'][-1])[:80]}`: {fault['msg']}"))


async def _apologize(_: Request, error: Exception) -> Response:
    return refusal(CmacError("the server failed on this request; its log says why"))
