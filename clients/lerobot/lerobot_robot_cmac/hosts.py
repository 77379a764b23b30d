"""Where the model lives: in this process and a file, or on a server."""

import logging
from concurrent.futures import Future, ThreadPoolExecutor
from pathlib import Path
from time import monotonic, sleep
from typing import Protocol

import cmac_service
from cmac_client import Client, Realtime
from cmac_client.errors import BadFile, Busy
from cmac_client.wire import Flag
from lerobot_robot_cmac.arm import Arm
from lerobot_robot_cmac.settings import Settings

logger = logging.getLogger(__name__)

_ANY_RATE_HZ = 30  # Of a new model, until the loop's is known.
_TIMEOUT_S, _RETRY_S = 10.0, 1.0
_LASTING_S = 10.0  # An error that no contact of a task keeps up.


class Host(Protocol):
    def open(self, rate_hz: int) -> None:
        """Serve a loop at that rate, without holding it up. What was learned holds for any rate."""

    @property
    def model(self) -> "cmac_service.Model | Realtime | None":
        """What to step, once there is one."""

    def trouble(self) -> str | None:
        """Why the arm gets no offsets, if that is a fault."""

    def close(self) -> None:
        """Keep what was learned."""


class Local:
    """In this process, and in a file between runs."""

    def __init__(self, arm: Arm, folder: Path, settings: Settings) -> None:
        self._arm, self._is_frozen, self._path = arm, settings.frozen, folder / f"{arm.model_name}.model"
        logger.info("Loading the model. The first run compiles it, which can take a minute.")
        self.model = self._stored() or cmac_service.Model(arm.spec(_ANY_RATE_HZ), threads=1)
        if settings.frozen and not self.model.samples:
            raise BadFile(f"cmac.frozen needs a model that has learned and not tripped, in {self._path}")
        if settings.frozen:
            self.model.freeze()
        if settings.relearn:
            self.model.relearn()
        logger.info("The model has learned %d samples, and is kept in %s.", self.model.samples, self._path)

    def open(self, rate_hz: int) -> None:
        self.model.configure(rate_hz=rate_hz)

    def trouble(self) -> str | None:
        return self.model.reason and f"{self.model.reason}. Here the next run learns afresh instead"

    def close(self) -> None:
        if (lasting := self.model.status()["unexplained"]) and lasting["seconds"] > _LASTING_S:
            logger.warning(
                "Nothing was learned in the last %.0f s, because something kept the arm off its path. If the "
                "arm itself has changed, run once with --robot.cmac.relearn=true.",
                lasting["seconds"],
            )
        if self.model.samples and not self._is_frozen:
            self._path.parent.mkdir(parents=True, exist_ok=True)
            self.model.save(self._path)

    def _stored(self) -> "cmac_service.Model | None":
        if not self._path.exists():
            return None
        try:
            model = cmac_service.Model.load(self._path, threads=1)
        except BadFile as error:
            raise BadFile(f"{error}. Delete {self._path} to learn afresh") from None
        arm = model.spec.arm
        if not (
            arm and arm.command == "position" and [joint.name for joint in arm.joints] == self._arm.names
        ):
            raise BadFile(f"{self._path} is a model of another arm. Delete it to learn afresh")
        if model.output_on:
            return model
        logger.warning("The last run's model is not used, because it was switched off: %s", model.reason)
        return None


class Remote:
    """On a server, which keeps it. No request is waited for once the arm moves."""

    def __init__(self, arm: Arm, url: str) -> None:
        self._arm, self._client = arm, Client(url, timeout=_TIMEOUT_S)
        if arm.model_name not in (model["name"] for model in self._client.models()):
            self._client.create(arm.model_name, arm.spec(_ANY_RATE_HZ))
        logger.info("The model is %r on %s.", arm.model_name, url)
        self._worker = ThreadPoolExecutor(1)
        self._opened: Future[Realtime] = Future()
        self._rate_hz, self._retry_at, self._failure = _ANY_RATE_HZ, 0.0, ""

    def open(self, rate_hz: int) -> None:
        self._opened.add_done_callback(_hang_up)
        self._opened = self._worker.submit(self._connect, rate_hz)
        self._rate_hz, self._retry_at = rate_hz, monotonic() + _RETRY_S

    @property
    def model(self) -> Realtime | None:
        opened = self._opened
        return opened.result() if opened.done() and not opened.exception() else None

    def trouble(self) -> str | None:
        if (model := self.model) is None:
            if self._opened.done() and (error := self._opened.exception()) and monotonic() > self._retry_at:
                self._failure = str(error)
                self.open(self._rate_hz)
            return self._failure or None
        status, self._failure = model.status(), ""
        if not status.connected:
            return "the server does not answer, or no longer has this model"
        return "the model has tripped; see its dashboard" if Flag.TRIPPED in status.flags else None

    def close(self) -> None:
        self._opened.add_done_callback(_hang_up)
        self._worker.shutdown()
        self._client.close()

    def _connect(self, rate_hz: int, tries: int = 40) -> Realtime:
        name = self._arm.model_name
        try:
            if self._client.spec(name)["arm"]["rate_hz"] != rate_hz:  # Only an admin may change it.
                self._client.configure(name, rate_hz=rate_hz)
            return self._client.realtime(name, joints=self._arm.names, rate_hz=rate_hz)
        except Busy:  # The server may not yet have seen the stream at the last rate end.
            if not tries:
                raise
            sleep(0.05)
            return self._connect(rate_hz, tries - 1)


def _hang_up(opened: Future[Realtime]) -> None:
    if not opened.exception():
        opened.result().close()
