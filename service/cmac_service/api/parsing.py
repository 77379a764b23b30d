"""JSON coming in, without holding up the event loop.

A parser holds the GIL until it is done, so another thread alone would not help: 10 MB would stop every
control loop for 100 ms. The rows of a large call are therefore cut out and parsed a few at a time.
"""

import asyncio
import codecs
import math
import re
import reprlib
from typing import Any, TypeVar

import numpy as np
from pydantic import TypeAdapter, ValidationError
from pydantic_core import ErrorDetails

from cmac_client.errors import BadInput, CmacError, LimitExceeded, NotFinite, TooLarge, WrongShape
from cmac_client.wire import Array
from cmac_service.api.calls import Call, Numbers, Rows

C = TypeVar("C", bound=Call)
T = TypeVar("T")

SMALL_BYTES = 16384  # Parsed in about the time of a trip to another thread.
MAX_REST_BYTES = 65536  # Of a call without its rows.

_MEMBERS = ("list[", "float")  # How pydantic names the members of `Rows` in a fault's place.
_ROWS: TypeAdapter[Numbers] = TypeAdapter(Rows, config={"strict": True})
_OPENING = re.compile(rb'"([xy])"\s*+:\s*+\[\s*+(?!\])')
_ROW = rb"\[[^\]]{0,32768}+\]"
_SOME_ROWS = re.compile(_ROW + rb"(?:\s{0,999}+,\s{0,999}+" + _ROW + rb"){0,47}+")
_SOME_NUMBERS = re.compile(rb"[^,\]]{1,999}+(?:,[^,\]]{1,999}+){0,1023}+")
_BARE_NOT_FINITE = re.compile(
    rb"[\[,]\s*+([-+]?(?:nan|inf|infinity))\s*+[,\]]", re.IGNORECASE
)  # From printf.
_SEPARATOR = re.compile(rb"\s{0,999}+([,\]])\s{0,999}+")


async def parse(kind: TypeAdapter[C], text: bytes, malformed: type[BadInput] = BadInput) -> C:
    """`malformed` is raised where no more telling error applies. A large `x` or `y` comes as an array."""
    text = text.removeprefix(codecs.BOM_UTF8)  # Some Windows programs write one.
    if len(text) <= SMALL_BYTES:
        return _validate(kind, text, malformed)
    return await asyncio.to_thread(_parse_large, kind, text, malformed)


def _parse_large(kind: TypeAdapter[C], text: bytes, malformed: type[BadInput]) -> C:
    rest, arrays, position = b"", {}, 0
    while len(rest) <= MAX_REST_BYTES and (found := _OPENING.search(text, position, position + SMALL_BYTES)):
        rest += text[position : found.end()] + b"]"
        key = found[1].decode()
        arrays[key], position = _read_array(text, found.end(), key, malformed)
    if len(rest) + len(text) - position > MAX_REST_BYTES:
        raise LimitExceeded(f"apart from the rows of `x` and `y`, a call has at most {MAX_REST_BYTES} bytes")
    return _validate(kind, rest + text[position:], malformed).model_copy(update=arrays)


def as_array(rows: Any, key: str) -> Array:
    try:
        return np.ascontiguousarray(rows, np.float64)
    except ValueError:
        raise _ragged(key) from None


def _read_array(text: bytes, position: int, key: str, malformed: type[BadInput]) -> tuple[Array, int]:
    """Read from an array's first element to past its end."""
    some = _SOME_ROWS if text.startswith(b"[", position) else _SOME_NUMBERS
    pieces = []
    while (piece := some.match(text, position)) and (separator := _SEPARATOR.match(text, piece.end())):
        pieces.append(as_array(_validate(_ROWS, b"[%b]" % piece[0], malformed, key), key))
        if pieces[-1].shape[1:] != pieces[0].shape[1:]:
            raise _ragged(key)
        if not len(pieces[-1]):
            break
        position = separator.end()
        if separator[1] == b"]":
            return np.concatenate(pieces), position
    raise malformed(f"`{key}` is not a list of numbers or of rows, from byte {position} on")


def _ragged(key: str) -> WrongShape:
    return WrongShape(f"the rows of `{key}` differ in length")


def _validate(kind: TypeAdapter[T], text: bytes, malformed: type[BadInput], key: str = "") -> T:
    try:
        return kind.validate_json(text)
    except ValidationError as error:
        # A value that fits neither a row nor rows has a fault for each; the deepest says most.
        fault = max(error.errors(include_url=False), key=_depth)
        if fault["type"] == "json_invalid" and (word := _BARE_NOT_FINITE.search(text)):
            raise NotFinite(f"only finite numbers are taken, got {word[1].decode()}") from None
        raise _explain(fault, key, malformed) from None


def _depth(fault: ErrorDetails) -> tuple[bool, int]:
    return fault["type"] == "float_type" and not isinstance(fault["input"], list), len(fault["loc"])


def _explain(fault: ErrorDetails, key: str, malformed: type[BadInput]) -> CmacError:
    if fault["type"] == "json_invalid":
        error = TooLarge if "number out of range" in fault["msg"] else malformed
        return error(f"{fault['msg']}; expected one JSON object")
    keys = [step for step in fault["loc"] if isinstance(step, str) and not step.startswith(_MEMBERS)]
    where = f"`{keys[-1][:80] if keys else key}`" if keys or key else "the call"
    if fault["type"] == "missing":
        return malformed(f"{where} is missing")
    if fault["type"] == "extra_forbidden":
        return malformed(f"`{str(fault['loc'][-1])[:80]}` is not a key of this call")
    if fault["type"] in ("union_tag_not_found", "union_tag_invalid"):
        return malformed('`op` must be predict, update, step or claim, as in {"op": "predict", "x": [0.5]}')
    given = reprlib.repr(fault["input"])
    if fault["type"] == "float_type" and _spells_not_finite(fault["input"]):
        return NotFinite(f"{where} must hold finite numbers, got {given.replace('None', 'null')}")
    if fault["type"] == "list_type" or (fault["type"] == "float_type" and isinstance(fault["input"], list)):
        return WrongShape(f"{where} must be a row of numbers, or a list of rows; got {given}")
    return malformed(f"{where}: {fault['msg'][:200]}; got {given}")


def _spells_not_finite(given: Any) -> bool:
    """JavaScript writes NaN and infinity as null, and others write them as text."""
    try:
        return given is None or (isinstance(given, str) and not math.isfinite(float(given)))
    except ValueError:
        return False
