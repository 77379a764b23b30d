"""All of a server's models, by name, within its limits."""

import asyncio
import gc
import logging
from collections.abc import AsyncIterator, Callable, Mapping
from contextlib import asynccontextmanager
from difflib import get_close_matches
from weakref import WeakValueDictionary

from cmac_client.errors import CmacError, Conflict, LimitExceeded, NotReady, UnknownModel
from cmac_service.hosting.hosted import Hosted
from cmac_service.hosting.idle_time import IdleTime
from cmac_service.hosting.limits import Limits
from cmac_service.hosting.memory import Footprint, Memory
from cmac_service.hosting.patience import unless_disk_hangs, writes
from cmac_service.hosting.recorder import Recorder
from cmac_service.kernels.building import compile_all
from cmac_service.model import Model
from cmac_service.networks import memory_needed
from cmac_service.spec import Spec
from cmac_service.spec.comparing import differences, is_setting, listed
from cmac_service.storage.folder import Folder
from cmac_service.storage.names import check_name
from cmac_service.storage.store import Store

EXPIRE_EVERY_S = 3600.0

_STOPPING = "the server is stopping"

log = logging.getLogger(__name__)


class Host:
    """Every method belongs to the event loop, and sends what is slow to other threads."""

    def __init__(self, folder: Folder, limits: Limits) -> None:
        self.folder, self.limits = folder, limits
        self.ready = asyncio.Event()
        self.models: dict[str, Hosted] = {}
        self.unusable: dict[str, str] = {}  # Models that are stored but not served, and why.
        self.memory = Memory(limits.max_memory)
        self.idle_time = IdleTime()
        self._declared: Mapping[str, Spec] = {}
        self._not_as_declared: dict[str, str] = {}
        self._locks: WeakValueDictionary[str, asyncio.Lock] = WeakValueDictionary()

    async def start(self, declared: Mapping[str, Spec]) -> None:
        """Compile, load what is stored, and make what is declared. One bad model does not stop the others."""
        await asyncio.to_thread(compile_all)
        for name in await asyncio.to_thread(self.folder.names):
            try:
                store = await asyncio.to_thread(self.folder.open, name)
            except Exception as error:
                self.unusable[name] = str(error)
                log.error("model %r cannot be loaded: %s", name, error)
            else:
                self.memory.models[name] = await asyncio.to_thread(footprint_of, store.model.spec)
                await self._serve(store)
        self._declared = declared
        for name in declared:
            await self.declare(name)
        gc.freeze()  # A full collection would walk numba's objects and the models', for tens of ticks.
        self.ready.set()

    async def declare(self, name: str) -> None:
        """Make a model that `--models` names, or note that it is not as declared."""
        self._not_as_declared.pop(name, None)
        try:
            if name in self._declared:
                await self.create(name, self._declared[name])
        except CmacError as error:
            self._not_as_declared[name] = f"not as declared: {error}"
            log.error("model %r is %s", name, self._not_as_declared[name])

    async def expire_deleted(self) -> None:
        """Runs until it is cancelled."""
        while True:
            await asyncio.sleep(EXPIRE_EVERY_S)
            await asyncio.to_thread(self.folder.expire)

    def get(self, name: str) -> Hosted:
        """The model, or an error that says what the server has."""
        if hosted := self.models.get(name):
            return hosted
        if check_name(name) in self.unusable:
            raise Conflict(
                f"{name!r} is stored but cannot be loaded: {self.unusable[name]}; "
                "repair its files and restart, or delete it"
            )
        names = list(self.models)
        shown = names if len(names) <= 8 else get_close_matches(name, names, 8, 0)
        others = f" and {len(names) - len(shown)} more" if len(names) > len(shown) else ""
        listed = ", ".join(map(repr, shown)) or "none"
        raise UnknownModel(f"no model named {name!r}; this server has {listed}{others}")

    @asynccontextmanager
    async def hold(self, name: str) -> AsyncIterator[None]:
        """Keep other management of this name out. The three verbs go on."""
        lock = self._locks.setdefault(check_name(name), asyncio.Lock())
        turn = asyncio.ensure_future(lock.acquire())
        try:
            await unless_disk_hangs(turn)
            yield
        finally:
            if not turn.cancel():
                lock.release()

    async def create(self, name: str, spec: Spec, mode: str = "learning") -> bool:
        """False if the model was there already. It then keeps the mode that it has."""
        return not self.has(name, spec) and await self._create(name, spec, mode)

    def has(self, name: str, spec: Spec) -> bool:
        """Whether the model exists. Raises `Conflict` if it does with another spec."""
        if name not in self.models and name not in self.unusable:
            return False
        if places := differences(self.get(name).spec, spec):
            is_alike = all(map(is_setting, places))
            raise Conflict(
                f"{name!r} exists with a spec that differs in {listed(places)}, and was left as it is; "
                + ("`configure` changes that" if is_alike else "use another name, or delete it first")
            )
        return True

    async def add(self, name: str, spec: Spec, make: Callable[[], Model]) -> Hosted:
        """Within `hold`: make, store and serve a new model, if it will fit."""
        self._reserve(name, await asyncio.to_thread(footprint_of, spec))
        try:
            store = await asyncio.to_thread(lambda: self.folder.create(name, make()))
        except BaseException:
            del self.memory.models[name]
            raise
        log.info("model %r created", name)
        return await self._serve(store)

    async def remove(self, name: str) -> None:
        """Within `hold`: save the model and move it to where `recover` finds it."""
        if name in self.unusable:
            await asyncio.to_thread(self.folder.delete, name)
            del self.unusable[name]
        else:
            hosted = self.get(name)
            del self.models[name]
            try:
                await hosted.close(UnknownModel(f"the model {name!r} was deleted"))
                await asyncio.to_thread(self.folder.delete, name)
            except CmacError as error:
                self.unusable[name] = f"it was closed, but not deleted: {error}"
                raise
            finally:
                del self.memory.models[name]
            await self.idle_time.wait()  # Freeing a large model's memory takes about a tick.
        self._not_as_declared.pop(name, None)
        log.info("model %r deleted", name)

    @writes
    async def delete(self, name: str) -> None:
        """`remove`, in its turn."""
        async with self.hold(name):
            await self.remove(name)

    @writes
    async def recover(self, name: str, back: int) -> Hosted:
        """Serve a deleted model of this name again, if it will fit."""
        async with self.hold(name):
            store = await asyncio.to_thread(self.folder.recover, name, back)
            try:
                self._reserve(name, await asyncio.to_thread(footprint_of, store.model.spec))
            except LimitExceeded:
                await asyncio.to_thread(store.close)
                await asyncio.to_thread(self.folder.put_back, name)
                raise
            log.info("model %r recovered", name)
            return await self._serve(store)

    def problems(self) -> list[tuple[str, str, str]]:
        """What an operator should look at: each with its model, its kind and a message."""
        found = [(name, "unusable", why) for name, why in self.unusable.items()]
        found += [(name, "declaration", why) for name, why in self._not_as_declared.items()]
        for name, hosted in self.models.items():
            storage = hosted.store.status()
            found += [(name, "recovery", note) for note in storage["recovery"]]
            for kind, why in (("storage", storage["failure"]), ("learner", hosted.writer.failure)):
                if why:
                    found.append((name, kind, why))
        return found

    def stop_updates(self) -> None:
        """The first step of a stop: drop the long updates, and take no others."""
        for hosted in self.models.values():
            hosted.updates.drop(NotReady, _STOPPING, for_good=True)

    def unsaved(self) -> list[str]:
        """The models that a restart now would not bring back whole. Any thread may call it."""
        return [name for name, hosted in list(self.models.items()) if not hosted.store.is_saved]

    async def close(self) -> None:
        """Learn what is queued and save every model. `unsaved` then tells how that went."""

        async def close_one(hosted: Hosted) -> None:
            try:
                await hosted.close(NotReady(_STOPPING))
            except Exception:
                log.exception("model %r was not closed cleanly", hosted.name)

        await asyncio.gather(*map(close_one, self.models.values()))

    @writes
    async def _create(self, name: str, spec: Spec, mode: str) -> bool:
        async with self.hold(name):
            if self.has(name, spec):
                return False
            await self.add(name, spec, lambda: Model(spec, mode=mode))
            return True

    def _reserve(self, name: str, footprint: Footprint) -> None:
        if len(self.memory.models) >= self.limits.max_models:
            raise LimitExceeded(
                f"this server holds its limit of {self.limits.max_models} models; "
                "delete one, or raise --max-models"
            )
        self.memory.reserve(name, footprint)

    async def _serve(self, store: Store) -> Hosted:
        shared = self.memory, self.idle_time, asyncio.get_running_loop()
        self.models[store.name] = await asyncio.to_thread(Hosted, store, self.limits.max_rows, *shared)
        return self.models[store.name]


def footprint_of(spec: Spec) -> Footprint:
    """What a model of this spec takes on a server."""
    return Footprint(memory_needed(spec), Recorder.memory_needed(spec))
