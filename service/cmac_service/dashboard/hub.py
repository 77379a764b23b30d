"""All that a server's dashboards share. Viewers add sends, but never a second copy of any work."""

import asyncio
import logging
import time
from collections.abc import Iterator
from contextlib import contextmanager

from cmac_client.errors import UnknownModel
from cmac_service.dashboard.feed import Feed
from cmac_service.dashboard.packets import pack
from cmac_service.dashboard.slices import Cut, Slice
from cmac_service.hosting.host import Host
from cmac_service.hosting.hosted import Hosted

LIST_S = 1.0
RENEW_S = 1.0  # No slice is renewed sooner.
# Of one core, for all slices of all models together.
FIRST_SHARE = 0.25  # Somebody has just asked, and waits.
RENEW_SHARE = 0.02

log = logging.getLogger(__name__)


class Hub:
    """Belongs to the event loop."""

    def __init__(self, host: Host) -> None:
        self.host = host
        self._feeds: dict[Hosted, Feed] = {}
        self._slices: dict[tuple[Hosted, Cut], Slice] = {}
        self._slicer: asyncio.Task[None] | None = None
        self._listing, self._listed_at = b"", -LIST_S

    def listing(self) -> bytes:
        """The models and their states. It is the same object until it is made anew."""
        if time.monotonic() - self._listed_at >= LIST_S:
            models = [
                {
                    "name": name,
                    "mode": hosted.model.mode,
                    "samples": hosted.model.samples,
                    "stepping": hosted.ownership.owner is not None,
                }
                for name, hosted in sorted(self.host.models.items())
            ]
            self._listing = pack("models", {"models": models, "unusable": self.host.unusable})
            self._listed_at = time.monotonic()
        return self._listing

    @contextmanager
    def feed(self, hosted: Hosted) -> Iterator[Feed]:
        """The model's one feed, for as long as the block lasts."""
        feed = self._feeds[hosted] = self._feeds.get(hosted) or Feed(hosted)
        feed.viewers += 1
        try:
            yield feed
        finally:
            feed.viewers -= 1
            if not feed.viewers:
                del self._feeds[hosted]

    @contextmanager
    def slice(self, hosted: Hosted, cut: Cut) -> Iterator[Slice]:
        """A slice that is kept fresh for as long as the block lasts."""
        shared = self._slices[hosted, cut] = self._slices.get((hosted, cut)) or Slice(hosted, cut)
        shared.viewers += 1
        if self._slicer is None or self._slicer.done():
            self._slicer = asyncio.create_task(self._renew_slices())
        try:
            yield shared
        finally:
            shared.viewers -= 1
            if not shared.viewers:
                del self._slices[hosted, cut]

    async def _renew_slices(self) -> None:
        """One at a time and the oldest first, so that more viewers get older slices, not more of a core."""
        while self._slices:
            due = time.monotonic() - RENEW_S
            stale = [each for each in self._slices.values() if each.tried_at < due and each.is_stale]
            if not stale:
                await asyncio.sleep(RENEW_S / 8)
                continue
            oldest = min(stale, key=lambda each: each.tried_at)
            try:
                await oldest.make(self._share)
            except Exception as error:
                if not isinstance(error, UnknownModel):  # Deleted meanwhile.
                    log.exception("a slice of model %r failed", oldest.hosted.name)
            oldest.tried_at = time.monotonic()

    def _share(self) -> float:
        return RENEW_SHARE if all(each.tried_at for each in self._slices.values()) else FIRST_SHARE
