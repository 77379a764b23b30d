"""The stream's text frames and handshake, without I/O. The server and the client both use this module."""

import base64
import json
import math
from collections.abc import Iterable
from dataclasses import asdict, dataclass, fields
from typing import Final

from cmac_client.errors import CmacError, MalformedFrame, Unsupported, error_class

PROTOCOL: Final = 1
SUBPROTOCOL: Final = "cmac.v1"  # Optional. A browser offers it beside its token, and the server selects it.
_TOKEN_PREFIX: Final = "bearer."


@dataclass(frozen=True)
class Description:
    """The first frame of every stream."""

    name: str
    inputs: list[str]
    outputs: list[str]
    rate_hz: float | None  # None where the model cannot step.
    limit: list[float | None]  # For each output.
    rate_limit: list[float | None]  # For each output, per second.
    mode: str
    max_rows: int
    max_frame_bytes: int
    command: str = "torque"  # Or "position".
    total_rate_limit: list[float | None] | None = None  # Of feedback plus feedforward, per second,
    usual_total_rate: list[float | None] | None = None  # and what it keeps to unless the replies move faster.
    position_range: list[tuple[float, float] | None] | None = None  # For position commands.
    outside_torque: bool = False  # Whether a step's reply can hold it.
    dynamics: bool = False  # Whether there is a copy to fall back on.
    max_payload: float | None = math.inf  # kg. None where the model takes no payload.
    motion_limit: list[float] | None = None  # With `dynamics`: the spec's velocities, then its accelerations.
    units: list[str] | None = None  # Of an arm's joints, and then of its efforts.

    def encode(self) -> str:
        """The frame's text."""
        return json.dumps({"protocol": PROTOCOL, "model": asdict(self)})

    @classmethod
    def decode(cls, text: str | bytes) -> "Description":
        """Read a stream's first frame. If that is a refusal, raise it."""
        try:
            message = json.loads(text)
            protocol = message["protocol"]
            if protocol != PROTOCOL:
                raise Unsupported(f"the server speaks protocol {protocol}, this client {PROTOCOL}: update it")
            model = message["model"]
            return cls(**{field.name: model[field.name] for field in fields(cls) if field.name in model})
        except (ValueError, KeyError, TypeError):
            raise decode_error(text) from None


def encode_error(error: CmacError, number: int | None = None) -> str:
    """A refusal is text, whether the request was text or binary."""
    return json.dumps({"id": number, "error": {"code": error.code, "message": str(error)}})


def decode_error(text: str | bytes) -> CmacError:
    """Read an error frame, or the body of an HTTP refusal."""
    try:
        error = json.loads(text)["error"]
        return error_class(error["code"])(error["message"])
    except (ValueError, KeyError, TypeError):
        return MalformedFrame(f"expected an answer from cmac-service, got {text[:200]!r}")


def offered_token(subprotocols: Iterable[str]) -> str | None:
    """The token in `bearer.<unpadded base64url>`: browsers can set no header, and URLs end up in logs."""
    for offer in subprotocols:
        if offer.startswith(_TOKEN_PREFIX):
            try:
                return base64.urlsafe_b64decode(offer.removeprefix(_TOKEN_PREFIX) + "==").decode()
            except ValueError:
                return None
    return None
