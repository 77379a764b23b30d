"""Making, looking at, switching and deleting models."""

import asyncio
from functools import partial
from typing import Literal

from fastapi import APIRouter, Request, Response

from cmac_client.errors import BadInput, BadSpec, Unsupported
from cmac_service.api import schemas
from cmac_service.api.bodies import read_body
from cmac_service.api.openapi import described
from cmac_service.api.replies import dumps, reply
from cmac_service.api.routes import MODE_PARAMETER, host_of, mode_of, model_of
from cmac_service.hosting import configuring, history
from cmac_service.hosting.copies import identified, whole_robot
from cmac_service.spec import parse_spec
from cmac_service.spec.reading import MAX_CHARACTERS
from cmac_service.storage.names import check_name
from cmac_service.storage.trash import KEPT_PER_NAME

router = APIRouter(prefix="/v1/models", tags=["models"])
_FORCE = {
    "name": "force",
    "in": "query",
    "description": "Leave shadow mode whatever commissioning says of the wiring.",
    "schema": {"type": "boolean", "default": False},
}
_EXPANDED = _FORCE | {
    "name": "expanded",
    "description": "Also give every default, and all that `arm` implies.",
}

_BACK = {
    "name": "back",
    "in": "query",
    "description": "Which deleted model of this name: 1 is the last, and 2 the one before it.",
    "schema": {"type": "integer", "minimum": 1, "maximum": KEPT_PER_NAME, "default": 1},
}


@router.get("", openapi_extra=described(schemas.Models))
async def list_models(request: Request) -> Response:
    """Every model's status."""
    models = [hosted for _, hosted in sorted(host_of(request).models.items())]
    return reply(await asyncio.to_thread(lambda: dumps({"models": [hosted.status() for hosted in models]})))


@router.put(
    "/{name}",
    openapi_extra=described(schemas.Status, schemas.AnySpec, statuses=(200, 201))
    | {"parameters": [MODE_PARAMETER]},
)
async def create(request: Request) -> Response:
    """Create a model from a spec, in JSON or TOML.

    Repeating the same spec is harmless, and gives 200 in place of 201. A different one gives 409, and
    erases nothing. With `mode=shadow`, a new model learns and outputs nothing until it is resumed.
    """
    host, name = host_of(request), check_name(request.path_params["name"])
    mode = mode_of(request)
    spec = await asyncio.to_thread(parse_spec, await _spec_text(request))
    created = await host.create(name, spec, mode)
    return reply(await asyncio.to_thread(host.get(name).status), 201 if created else 200)


@router.get("/{name}", openapi_extra=described(schemas.AnySpec) | {"parameters": [_EXPANDED]})
async def spec(request: Request) -> Response:
    """The spec as it was written, with any settings that were changed since."""
    spec = model_of(request).spec
    read = partial(spec.model_dump, mode="json") if _is_set(request, "expanded") else spec.written
    return reply(await asyncio.to_thread(lambda: dumps(read())))


@router.patch("/{name}", openapi_extra=described(schemas.Status, schemas.Changes))
async def configure(request: Request) -> Response:
    """Change gains, limits, rates, the supervisor or `contact`, and keep the weights and the checkpoints.

    The body, in JSON or TOML, has the settings to change, or is the whole edited spec. A change that would
    alter the meaning of the weights is refused. While a loop steps the model, the call gives 409.
    """
    host, name = host_of(request), request.path_params["name"]
    return reply((await configuring.configure(host, name, await _spec_text(request))).status())


@router.delete("/{name}", openapi_extra=described(schemas.Deleted))
async def delete(request: Request) -> Response:
    """End the model's streams and delete it. It can be recovered for a week, by default."""
    name = request.path_params["name"]
    await host_of(request).delete(name)
    return reply({"deleted": name})


@router.post("/{name}/recover", openapi_extra=described(schemas.Status) | {"parameters": [_BACK]})
async def recover(request: Request) -> Response:
    """Bring back a deleted model of this name, with its checkpoints."""
    if (back := request.query_params.get("back", "1")) not in map(str, range(1, KEPT_PER_NAME + 1)):
        raise BadInput(f"back is from 1 to {KEPT_PER_NAME}, got {back!r:.40}")
    return reply((await host_of(request).recover(request.path_params["name"], int(back))).status())


@router.get("/{name}/status", openapi_extra=described(schemas.Status))
async def status(request: Request) -> Response:
    """The mode, what is learned, the lag, and the state of the model's files."""
    return reply(model_of(request).status())


@router.get("/{name}/parameters", openapi_extra=described(schemas.Parameters))
async def parameters(request: Request) -> Response:
    """An arm's identified masses, friction and payload, each with its standard deviation."""
    hosted = model_of(request)
    if (found := await identified(hosted.model, hosted.writer)) is None:
        raise Unsupported(
            f"{hosted.name!r} has no physical parameters: only an arm that has no `terms` of its own, and "
            "was not stored in format 1, has them"
        )
    return reply(found)


@router.get("/{name}/dynamics", openapi_extra=described(schemas.Dynamics))
async def dynamics(request: Request) -> Response:
    """An arm's gravity, mass matrix, Coriolis torque and friction, as the numbers that clients evaluate."""
    hosted = model_of(request)
    numbers = await whole_robot(hosted.model, hosted.writer)
    return reply({"joints": [output.name for output in hosted.spec.outputs], "numbers": numbers})


@router.post("/{name}/freeze", openapi_extra=described(schemas.Status))
async def freeze(request: Request) -> Response:
    """Stop learning, and go on answering. A model in shadow mode stays silent until it is resumed."""
    return await _switch(request, "freeze")


@router.post("/{name}/shadow", openapi_extra=described(schemas.Status))
async def shadow(request: Request) -> Response:
    """Go on learning, while the output of `step` fades to zero."""
    return await _switch(request, "shadow")


@router.post("/{name}/resume", openapi_extra=described(schemas.Status) | {"parameters": [_FORCE]})
async def resume(request: Request) -> Response:
    """Learn and answer, also after the supervisor has tripped.

    From shadow mode, it gives 409 if commissioning finds, or has found, the present caller wired wrongly.
    """
    hosted = model_of(request)
    await hosted.resume(_is_set(request, "force"))
    return reply(hosted.status())


@router.post("/{name}/relearn", openapi_extra=described(schemas.Status))
async def relearn(request: Request) -> Response:
    """Say that the robot has changed and that nothing touches it: `step` learns what the model now misses."""
    hosted = model_of(request)
    await hosted.relearn()
    return reply(hosted.status())


@router.post("/{name}/reset", openapi_extra=described(schemas.Status))
async def reset(request: Request) -> Response:
    """Forget everything learned. The mode stays, and the checkpoint `undo` keeps the state before."""
    return reply((await history.reset(host_of(request), request.path_params["name"])).status())


def _is_set(request: Request, key: str) -> bool:
    if (value := request.query_params.get(key, "false")) not in ("true", "false"):
        raise BadInput(f"{key} is true or false, got {value!r:.40}")
    return value == "true"


async def _spec_text(request: Request) -> str:
    body = await read_body(request, min(host_of(request).limits.max_body, MAX_CHARACTERS))
    try:
        return body.decode()
    except UnicodeDecodeError as error:
        raise BadSpec(f"a spec is UTF-8 text, but byte {error.start} is not") from None


async def _switch(request: Request, action: Literal["freeze", "shadow"]) -> Response:
    hosted = model_of(request)
    await hosted.set_mode(action)
    return reply(hosted.status())
