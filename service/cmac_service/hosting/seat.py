"""Who steps a model. A loop's window and observer follow one robot, so one caller steps at a time."""

from time import monotonic
from typing import Protocol

from cmac_client.errors import Busy, CmacError

ANONYMOUS = 0
_HTTP = -1
HTTP_SILENCE_S = 10.0  # HTTP has no connection to close, so a loop that is silent for so long has ended.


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
        self._taken = 0.0

    def knows(self, stream: Stream | None, caller: int = ANONYMOUS) -> bool:
        """Whether this is the caller that sat here last, whose loop goes on."""
        if stream is None:
            return self._caller == _HTTP and monotonic() - self._taken < HTTP_SILENCE_S
        return stream is self.holder or (caller != ANONYMOUS and caller == self._caller)

    def take(self, stream: Stream | None, caller: int = ANONYMOUS) -> bool:
        """Seat a stream, or with None one HTTP request. True if the caller is not the one before."""
        if stream is not None and stream is self.holder:
            return False
        returning = self.knows(stream, caller)
        if self.holder is not None:
            if not returning:
                raise Busy(
                    f"{self._name!r} is being stepped by the stream from {self.holder.peer}, and a model "
                    "learns from one loop at a time; close that stream, or give this robot its own model"
                )
            self.holder.end(Busy("the same caller has connected again, and its new stream takes over"))
        self.holder, self._caller, self._taken = stream, _HTTP if stream is None else caller, monotonic()
        return not returning

    def leave(self, stream: Stream) -> None:
        if stream is self.holder:
            self.holder = None
