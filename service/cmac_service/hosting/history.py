"""Going back and forth in a model's life: checkpoints, rollback, reset, download and upload."""

import asyncio
import logging
from collections.abc import AsyncIterator
from contextlib import ExitStack
from pathlib import Path
from typing import BinaryIO

from cmac_client.errors import StorageError
from cmac_service.hosting.host import Host
from cmac_service.hosting.hosted import Hosted
from cmac_service.model import Model
from cmac_service.spec import parse_spec
from cmac_service.storage import modelfile
from cmac_service.storage.layout import LATEST, Layout, SnapshotInfo
from cmac_service.storage.names import check_name

log = logging.getLogger(__name__)


async def save(host: Host, name: str, snapshot: str | None) -> SnapshotInfo:
    """Returns once the checkpoint is on the disk. Learning waits only for the copy."""
    async with host.hold(name):
        hosted = host.get(name)
        return await asyncio.wrap_future(await hosted.writer.call(hosted.store.save, snapshot))


async def snapshots(host: Host, name: str) -> list[SnapshotInfo]:
    async with host.hold(name):
        return await asyncio.to_thread(host.get(name).store.snapshots)


async def remove(host: Host, name: str, snapshot: str) -> None:
    async with host.hold(name):
        await asyncio.to_thread(host.get(name).store.remove, snapshot)


async def restore(host: Host, name: str, snapshot: str) -> Hosted:
    async with host.hold(name):
        hosted = host.get(name)
        await hosted.replace(await asyncio.to_thread(hosted.store.load, snapshot))
        log.info("model %r rolled back to %r", name, snapshot)
        return hosted


async def reset(host: Host, name: str) -> Hosted:
    async with host.hold(name):
        hosted = host.get(name)
        await hosted.replace(await asyncio.to_thread(Model, hosted.spec))
        log.info("model %r reset", name)
        return hosted


async def download(host: Host, name: str, snapshot: str) -> BinaryIO:
    """An open file, which the caller closes. `latest` is the model as it is now."""
    async with host.hold(name):
        hosted = host.get(name)
        if snapshot == LATEST:
            snapshot = (await asyncio.wrap_future(await hosted.writer.call(hosted.store.snapshot)))["name"]
        return await asyncio.to_thread(hosted.store.open_file, snapshot)


async def upload(host: Host, name: str, snapshot: str, content: AsyncIterator[bytes]) -> SnapshotInfo:
    """Keep a model file as a checkpoint. If there is no model of this name, it starts from the file."""
    check_name(name)
    cleanup = ExitStack()
    try:
        scratch = await asyncio.to_thread(cleanup.enter_context, host.folder.scratch())
        path = await asyncio.to_thread(Layout(scratch).checkpoint, snapshot)  # Refuses a bad name early.
        file = cleanup.enter_context(await asyncio.to_thread(path.open, "wb"))
        async for chunk in content:
            await asyncio.to_thread(file.write, chunk)
        await asyncio.to_thread(file.close)
        async with host.hold(name):
            return await _keep(host, name, snapshot, path)
    except OSError as error:
        raise StorageError(f"cannot store the upload: {error.strerror or error}") from error
    finally:
        await asyncio.to_thread(cleanup.close)


async def _keep(host: Host, name: str, snapshot: str, path: Path) -> SnapshotInfo:
    spec = await asyncio.to_thread(lambda: parse_spec(modelfile.read_meta(path)["spec"]))
    if host.has(name, spec):
        store = host.get(name).store
        return await asyncio.to_thread(lambda: store.keep(snapshot, Model.load(path)))
    hosted = await host.add(name, spec, lambda: Model.load(path))
    try:
        return await asyncio.wrap_future(await hosted.writer.call(hosted.store.save, snapshot))
    except Exception:
        await host.remove(name)
        raise
