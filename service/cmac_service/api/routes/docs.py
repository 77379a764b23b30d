"""The API's own description, with a viewer that needs no outside address."""

import asyncio
from importlib.resources import files

from fastapi import APIRouter, Request, Response
from fastapi.openapi.docs import get_swagger_ui_html
from fastapi.responses import FileResponse

from cmac_client.errors import NotFound
from cmac_service.api.openapi import document
from cmac_service.api.replies import reply

_VIEWER = ("swagger-ui-bundle.js", "swagger-ui.css", "favicon.png")

router = APIRouter(include_in_schema=False)


@router.get("/openapi.json")
async def openapi(request: Request) -> Response:
    """The OpenAPI document."""
    return reply(await asyncio.to_thread(document, request.app))


@router.get("/docs")
async def viewer() -> Response:
    """The page that shows it."""
    script, style, icon = (f"docs/{name}" for name in _VIEWER)
    return get_swagger_ui_html(
        openapi_url="openapi.json",
        title="cmac-service",
        swagger_js_url=script,
        swagger_css_url=style,
        swagger_favicon_url=icon,
        swagger_ui_parameters={"validatorUrl": None},
    )


@router.get("/docs/{file}")
def viewer_file(file: str) -> Response:
    """One of that page's scripts or styles."""
    if file not in _VIEWER:
        raise NotFound(f"the viewer has no file {file[:80]!r}")
    return FileResponse(str(files("fastapi_offline") / "static" / file))
