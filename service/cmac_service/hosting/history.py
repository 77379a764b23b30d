"""Going back and forth in a model's life: checkpoints, rollback, reset, download and upload.

Only a rollback, a reset and the making of a model hold the model's name, so no save delays a rollback.
"""

import asyncio
import logging
from collections.abc import AsyncIterator, Callable
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import ExitStack
from functools import partial
from pathlib import Path
from typing import BinaryIO, TypeVar

from cmac_client.errors import StorageError
from cmac_service.hosting.host import Host
from cmac_service.hosting.hosted import Hosted
from cmac_service.hosting.patience import refuse_if_disk_hangs, unless_disk_hangs, writes
from cmac_service.hosting.recorder import Kind
from cmac_service.model import Model
from cmac_service.spec.reading import stored_spec
from cmac_service.storage import modelfile
from cmac_service.storage.archive import Archive, Replacement
from cmac_service.storage.catalog import Checkpoint, SnapshotInfo
from cmac_service.storage.disk import reporting
from cmac_service.storage.names import LATEST, check_checkpoint_name, check_name
from cmac_service.storage.snapshots import TURN_S, Occupied
from cmac_service.storage.worker import on_own_thread
from cmac_service.storage.workspace import LOAD_COPIES

T = TypeVar("T")

_readers = ThreadPoolExecutor(8, "read")  # Apart, so that a disk that hangs ties up no other threads.

log = logging.getLogger(__name__)


@writes
async def save(host: Host, name: str, checkpoint: Checkpoint) -> SnapshotInfo:
    """Returns once the checkpoint is on the disk. Learning waits only for the copy."""
    hosted = host.get(name)
    saved = await _in_turn(hosted, partial(hosted.store.save, checkpoint, wait=False))
    hosted.recorder.mark("checkpoint", f"{saved['name']!r} saved")
    return saved


async def snapshots(host: Host, name: str) -> list[SnapshotInfo]:
    """Oldest first."""
    return await _read(host.get(name).store.archive.snapshots)


@writes
async def remove(host: Host, name: str, snapshot: str) -> None:
    """Delete a checkpoint for good."""
    hosted = host.get(name)
    await asyncio.wrap_future(hosted.store.archive.remove(snapshot))
    hosted.recorder.mark("checkpoint", f"{snapshot!r} deleted")


async def restore(host: Host, name: str, snapshot: str, expected_id: str | None = None) -> Hosted:
    """Roll back. With `expected_id`, a snapshot whose content is another is refused."""
    return await _replace(
        host, name, lambda archive: archive.load(snapshot, expected_id), "rollback", f"to {snapshot!r}"
    )


async def reset(host: Host, name: str) -> Hosted:
    """Forget all that was learned."""
    refuse_if_disk_hangs()
    return await _replace(host, name, Archive.blank, "reset")


async def download(host: Host, name: str, snapshot: str) -> BinaryIO:
    """An open file, which the caller closes. `latest` is the model as it is now."""
    hosted = host.get(name)
    if snapshot == LATEST:
        return await writes(_in_turn)(hosted, partial(hosted.store.export, wait=False))
    return await _read(partial(hosted.store.archive.open_file, snapshot))


@writes
async def upload(
    host: Host, name: str, snapshot: str, content: AsyncIterator[bytes], mode: str = "learning"
) -> SnapshotInfo:
    """Keep a model file as a checkpoint. If there is no model of this name, it starts from the file.

    A new model has the mode in the file, unless `mode` is `shadow`.
    """
    check_name(name)
    check_checkpoint_name(snapshot)
    cleanup = ExitStack()
    try:
        with reporting("store the upload"):
            path = await asyncio.to_thread(cleanup.enter_context, host.folder.scratch()) / "the upload"
            file = cleanup.enter_context(await asyncio.to_thread(path.open, "wb"))
            async for chunk in content:
                await asyncio.to_thread(file.write, chunk)
            await asyncio.to_thread(file.close)
            return await _keep(host, name, snapshot, path, mode)
    finally:
        await asyncio.to_thread(cleanup.close)


async def _keep(host: Host, name: str, snapshot: str, path: Path, mode: str) -> SnapshotInfo:
    def make() -> Model:
        with host.folder.workspace.reserve(LOAD_COPIES * path.stat().st_size):
            model = Model.load(path)
        if mode == "shadow":
            model.shadow()
        return model

    spec = await asyncio.to_thread(lambda: stored_spec(modelfile.read_summary(path).meta))
    async with host.hold(name):
        if name not in host.models and name not in host.unusable:
            await host.add(name, spec, make)
            try:
                return await save(host, name, Checkpoint(snapshot))
            except Exception:
                await host.remove(name)
                raise
        hosted = host.get(name)
    kept = await asyncio.wrap_future(
        on_own_thread("load", partial(hosted.store.archive.keep, snapshot, path))
    )
    hosted.recorder.mark("checkpoint", f"{snapshot!r} uploaded")
    return kept


async def _replace(
    host: Host, name: str, prepare: Callable[[Archive], Replacement], kind: Kind, text: str = ""
) -> Hosted:
    """It takes effect before its reply or never, even if the disk is late: the weights move a robot."""
    async with host.hold(name):
        hosted = host.get(name)
        preparing = asyncio.wrap_future(on_own_thread("load", partial(prepare, hosted.store.archive)))
        try:
            storing = await hosted.replace(await unless_disk_hangs(preparing))
        finally:
            preparing.add_done_callback(_clean_up)
        hosted.recorder.mark(kind, text)
        log.info("model %r %s", name, f"rolled back {text}" if kind == "rollback" else "reset")
    if storing:
        outcome = f"the {kind} of {name!r} is in effect, but a restart would undo it until it is stored"
        refuse_if_disk_hangs(outcome)
        await unless_disk_hangs(_stored(storing, outcome), outcome)
    return hosted


async def _stored(storing: Future[None], outcome: str) -> None:
    try:
        await asyncio.wrap_future(storing)
    except StorageError as error:
        raise StorageError(f"{error}; {outcome}") from error


def _clean_up(preparing: asyncio.Future[Replacement]) -> None:
    if not preparing.cancelled() and not preparing.exception():
        _readers.submit(preparing.result().cleanup.close)


async def _read(job: Callable[[], T]) -> T:
    reading = _readers.submit(job)
    try:
        return await unless_disk_hangs(asyncio.wrap_future(reading))
    finally:
        reading.cancel()


async def _in_turn(hosted: Hosted, begin: Callable[[], Future[T]]) -> T:
    """Wait for other saves here, since on the writer that would hold up learning."""
    while True:
        try:
            saving = await hosted.writer.call(begin)
        except Occupied:
            await asyncio.sleep(TURN_S)
        else:
            return await asyncio.wrap_future(saving)
