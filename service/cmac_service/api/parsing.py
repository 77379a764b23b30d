"""JSON coming in: the call that it holds, or what is wrong with it."""

import codecs
import math
import reprlib
from typing import Any, TypeVar

import numpy as np
from pydantic import TypeAdapter, ValidationError
from pydantic_core import ErrorDetails

from cmac_client.errors import BadInput, CmacError, LimitExceeded, NotFinite, TooLarge, WrongShape
from cmac_client.wire import Array
from cmac_service.api.bodies import SMALL_BYTES
from cmac_service.api.calls import Call
from cmac_service.api.json_process import JsonProcess
from cmac_service.api.json_rows import bare_not_finite

C = TypeVar("C", bound=Call)

SPARE_LISTS = 1024  # Beside a call's rows, so that a few rows too many are refused by their count.

_MEMBERS = ("list[", "float")  # How pydantic names the members of `Rows` in a fault's place.
_process = JsonProcess()


async def parse(
    kind: TypeAdapter[C], text: bytes | bytearray, malformed: type[BadInput] = BadInput, *, max_rows: int = 0
) -> C:
    """`malformed` is raised where no more telling error applies. A large call's lists come as arrays."""
    start = len(codecs.BOM_UTF8) * text.startswith(codecs.BOM_UTF8)  # Some Windows programs write one.
    if len(text) <= SMALL_BYTES:
        return _validate(kind, bytes(text[start:]), malformed)
    summary, arrays = await _process.split(memoryview(text)[start:], 2 * max_rows + SPARE_LISTS)
    if "excess" in summary:
        raise LimitExceeded(summary["excess"])
    if "invalid" in summary:
        raise _invalid(summary["invalid"], summary["not_finite"], malformed)
    return _validate(kind, summary["rest"].encode(), malformed).model_copy(update=arrays)


def as_array(rows: Any, key: str) -> Array:
    """A call's row or rows as float64. `key` names them in the error."""
    try:
        return np.ascontiguousarray(rows, np.float64)
    except ValueError:
        raise WrongShape(f"the rows of `{key}` differ in length") from None


def _validate(kind: TypeAdapter[C], text: bytes, malformed: type[BadInput]) -> C:
    try:
        return kind.validate_json(text)
    except ValidationError as error:
        # A value that fits neither a row nor rows has a fault for each; the deepest says most.
        fault = max(error.errors(include_url=False), key=_depth)
        if fault["type"] == "json_invalid":
            raise _invalid(fault["msg"], bare_not_finite(text), malformed) from None
        raise _explain(fault, malformed) from None


def _invalid(message: str, not_finite: str | None, malformed: type[BadInput]) -> CmacError:
    if not_finite:
        return NotFinite(f"only finite numbers are taken, got {not_finite}")
    return (TooLarge if "number out of range" in message else malformed)(
        f"{message}; expected one JSON object"
    )


def _depth(fault: ErrorDetails) -> tuple[bool, int]:
    return fault["type"] == "float_type" and not isinstance(fault["input"], list), len(fault["loc"])


def _explain(fault: ErrorDetails, malformed: type[BadInput]) -> CmacError:
    keys = [step for step in fault["loc"] if isinstance(step, str) and not step.startswith(_MEMBERS)]
    where = f"`{keys[-1][:80]}`" if keys else "the call"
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
