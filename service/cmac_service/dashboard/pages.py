"""The page's files. They hold no model's data, so they need no token."""

from functools import cache
from pathlib import Path

from fastapi import APIRouter, Request, Response

from cmac_client.errors import NotFound
from cmac_service.api.replies import reply

_STATIC = Path(__file__).with_name("static")
_TYPES = {".html": "text/html", ".css": "text/css", ".js": "text/javascript", ".svg": "image/svg+xml"}
_POLICY = [
    "default-src 'none'",
    *(f"{kind}-src 'self'" for kind in ("script", "style", "img", "connect")),
    *(f"{directive} 'none'" for directive in ("base-uri", "form-action", "frame-ancestors", "trusted-types")),
    "require-trusted-types-for 'script'",  # The browser then refuses to turn any string into markup.
]
_HEADERS = {
    "content-security-policy": "; ".join(_POLICY),
    "x-content-type-options": "nosniff",
    "referrer-policy": "same-origin",
    "cache-control": "no-cache",
}

router = APIRouter(include_in_schema=False)


@router.get("/")
async def page() -> Response:
    """The dashboard's one page."""
    return _serve("index.html")


@router.get("/dashboard/role")
async def role(request: Request) -> Response:
    """What the caller's token may do. A browser cannot tell why a websocket was refused, so it asks first."""
    response = reply({"role": str(request.scope["role"])})
    response.headers["cache-control"] = "no-store"
    return response


@router.get("/dashboard/{file:path}")
async def page_file(request: Request) -> Response:
    """A script, a stylesheet or the icon."""
    return _serve(request.path_params["file"])


def _serve(name: str) -> Response:
    if name not in _files():
        raise NotFound(f"the dashboard has no file {name[:80]!r}")
    return Response(_files()[name], headers=_HEADERS, media_type=_TYPES[Path(name).suffix])


@cache
def _files() -> dict[str, bytes]:
    """A request picks from this table, so its path never reaches the file system."""
    paths = [path for path in _STATIC.rglob("*") if path.suffix in _TYPES]
    return {path.relative_to(_STATIC).as_posix(): path.read_bytes() for path in paths}
