"""Checkpoints: save, list, restore, delete, download and upload."""

import os
from collections.abc import Iterator
from typing import BinaryIO

from fastapi import APIRouter, Request, Response
from fastapi.responses import StreamingResponse
from pydantic import TypeAdapter

from cmac_client.errors import BadInput
from cmac_service.api import schemas
from cmac_service.api.bodies import SMALL_BYTES, chunks, read_body
from cmac_service.api.calls import Call
from cmac_service.api.openapi import FILE, described
from cmac_service.api.parsing import C, parse
from cmac_service.api.replies import reply
from cmac_service.api.roles import Role
from cmac_service.api.routes import MODE_PARAMETER, host_of, mode_of
from cmac_service.hosting import history
from cmac_service.storage.catalog import Checkpoint

CHUNK_BYTES = 2**18

router = APIRouter(prefix="/v1/models/{name}/snapshots", tags=["snapshots"])


class SaveCall(Call):
    """Keep the model as a checkpoint."""

    name: str | None = None
    """The checkpoint's name. Without one it is named by the time, and only the newest such saves are kept."""
    overwrite: bool | str = True
    """False refuses a name that is taken. An `id` from the list replaces only that content."""


class RestoreCall(Call):
    """Roll back to a snapshot."""

    id: str | None = None
    """The snapshot's `id`, as it was listed. If its content has changed since, nothing is restored."""


_SAVE, _RESTORE = TypeAdapter(SaveCall), TypeAdapter(RestoreCall)


@router.post("", openapi_extra=described(schemas.Snapshot, SaveCall, optional=True))
async def save(request: Request) -> Response:
    """Save the model as it is after every earlier call. The reply comes once it is on the disk.

    The control role cannot replace a checkpoint that an admin saved or uploaded.
    """
    call = await _options(_SAVE, request)
    checkpoint = Checkpoint(call.name, call.overwrite, by_admin=request.scope["role"] >= Role.ADMIN)
    return reply(await history.save(host_of(request), request.path_params["name"], checkpoint))


@router.get("", openapi_extra=described(schemas.Snapshots))
async def list_snapshots(request: Request) -> Response:
    """The model's checkpoints and automatic snapshots, oldest first."""
    return reply({"snapshots": await history.snapshots(host_of(request), request.path_params["name"])})


@router.post("/{snapshot}/restore", openapi_extra=described(schemas.Status, RestoreCall, optional=True))
async def restore(request: Request) -> Response:
    """Roll back, exactly. Queued samples are discarded, the mode stays, and `undo` keeps the state before."""
    call = await _options(_RESTORE, request)
    hosted = await history.restore(host_of(request), expected_id=call.id, **request.path_params)
    return reply(hosted.status())


@router.delete("/{snapshot}", openapi_extra=described(schemas.Deleted))
async def delete_snapshot(request: Request) -> Response:
    """Delete a checkpoint for good."""
    await history.remove(host_of(request), **request.path_params)
    return reply({"deleted": request.path_params["snapshot"]})


@router.get("/{snapshot}", openapi_extra=described(FILE))
async def download(request: Request) -> Response:
    """The file that `Model.load` reads. `latest` is the model as it is now."""
    file = await history.download(host_of(request), **request.path_params)
    headers = {
        "content-length": str(os.fstat(file.fileno()).st_size),
        "content-disposition": 'attachment; filename="{name}-{snapshot}.safetensors"'.format(
            **request.path_params
        ),
    }
    return StreamingResponse(_read(file), headers=headers, media_type=FILE)


@router.put("/{snapshot}", openapi_extra=described(schemas.Snapshot, FILE) | {"parameters": [MODE_PARAMETER]})
async def upload(request: Request) -> Response:
    """Keep a model file as a checkpoint, which `restore` then puts to use.

    Its spec may differ from the model's only in settings, and the model keeps its own. If there is no model
    of this name, one is created from the file, in the file's mode unless `mode` is `shadow`.
    """
    host, mode = host_of(request), mode_of(request)
    content = chunks(request, min(host.limits.max_upload, host.limits.max_memory))
    return reply(await history.upload(host, content=content, mode=mode, **request.path_params))


async def _options(kind: TypeAdapter[C], request: Request) -> C:
    """The body is optional, so a guard that was put in the query would otherwise be passed over."""
    if request.query_params:
        raise BadInput(f"this call takes its options as a JSON body, got the query {request.url.query!r:.80}")
    return await parse(kind, await read_body(request, SMALL_BYTES) or b"{}")


def _read(file: BinaryIO) -> Iterator[bytes]:
    with file:
        while chunk := file.read(CHUNK_BYTES):
            yield chunk
