"""Who steps a model. A loop's window and observer follow one robot, so one caller steps at a time."""

from typing import Protocol

from cmac_client.errors import Busy, CmacError

ANONYMOUS = 0
_HTTP = -1


class Stream(Protocol):
    """An open connection to a model."""

    @property
    def peer(self) -> str: ...

    def end(self, reason: CmacError) -> None:
        """Apply no further frame, tell the peer why, and close."""


class Seat:
    def __init__(self, name: str) -> None:
        self.holder: Stream | None = None
        self._name = name
        self._caller = ANONYMOUS  # The last one to sit here, by the number that it keeps across connections.

    def take(self, stream: Stream | None, caller: int = ANONYMOUS) -> bool:
        """Seat a stream, or with None one HTTP request. True if the caller is not the one before."""
        if stream is not None and stream is self.holder:
            return False
        caller = _HTTP if stream is None else caller
        returning = caller != ANONYMOUS and caller == self._caller
        if self.holder is not None:
            if not returning:
                raise Busy(
                    f"{self._name!r} is being stepped by the stream from {self.holder.peer}, and a model "
                    "learns from one loop at a time; close that stream, or give this robot its own model"
                )
            self.holder.end(Busy("the same caller has connected again, and its new stream takes over"))
        self.holder, self._caller = stream, caller
        return not returning

    def leave(self, stream: Stream) -> None:
        if stream is self.holder:
            self.holder = None
