"""One model's telemetry, packed once a beat for all who watch it."""

from typing import Any, NamedTuple

from cmac_service.dashboard.packets import pack
from cmac_service.hosting.hosted import Hosted
from cmac_service.hosting.recorder import MODES, TREND_COLUMNS
from cmac_service.spec import Spec


class Place(NamedTuple):
    """How many rows of the recorder's tables a viewer has been sent."""

    trace: int = 0
    trend: int = 0


class Feed:
    def __init__(self, hosted: Hosted) -> None:
        self.hosted = hosted
        self.viewers = 0
        spec = hosted.spec
        self.about = pack(
            "about",
            {
                "name": hosted.name,
                **spec.model_dump(include={"inputs", "outputs"}),
                "learner": spec.learner.kind,
                "rate_hz": spec.control.rate_hz if spec.control and not hosted.lacking else None,
                "joints": _joints(spec),
                "stride": hosted.recorder.stride,
                "modes": MODES,
                "trend_columns": TREND_COLUMNS,
            },
        )
        self._beat = -1
        self._status: dict[str, Any] = {}
        self._end = Place()
        self._packets: dict[Place, bytes] = {}

    def news(self, beat: int, place: Place) -> tuple[bytes, Place]:
        """The status and the rows after `place`, and the place after them.

        Viewers that keep up are all at one place, and share a packet. Nothing is queued for one that does
        not: it gets what the recorder still holds when it is ready again.
        """
        recorder = self.hosted.recorder
        if beat > self._beat:
            recorder.catch_up()
            self._beat, self._status, self._packets = beat, self.hosted.status(), {}
            self._end = Place(recorder.trace.count, recorder.trend.count)
        if place not in self._packets:
            self._packets[place] = pack(
                "news",
                {"status": self._status, "now": recorder.now(), "trace_end": self._end.trace},
                trace=recorder.trace.between(place.trace, self._end.trace),
                trend=recorder.trend.between(place.trend, self._end.trend),
            )
        return self._packets[place], self._end


def _joints(spec: Spec) -> list[tuple[int, int]]:
    """For each output of an arm, which inputs are its joint's position and velocity."""
    if not (spec.control and spec.control.positions and spec.control.velocities):
        return []
    places = {column.name: place for place, column in enumerate(spec.inputs)}
    pairs = zip(spec.control.positions, spec.control.velocities, strict=True)
    return [(places[position], places[velocity]) for position, velocity in pairs]
