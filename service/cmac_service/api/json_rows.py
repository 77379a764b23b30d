"""The program that turns large JSON into arrays, in a process of its own: see `json_process.py`.

It imports nothing of the service, so that it starts in milliseconds. It reads calls from standard input
until that closes, and answers each on standard output. `LENGTH` is an unsigned 64-bit number.

    call     LENGTH of the text, LENGTH for the most lists that it may hold, the text
    answer   LENGTH of the summary, the summary as JSON, then each array of its `shapes` as float64
"""

import gc
import json
import re
import struct
import sys
from array import array
from itertools import chain
from typing import Any

from pydantic_core import from_json

LENGTH = struct.Struct("=Q")
MAX_REST_BYTES = 65536  # Of a call without its lists of numbers.

_NUMBERS = {int, float}
_BARE_NOT_FINITE = re.compile(rb"[\[,]\s*+([-+]?(?:nan|inf|infinity))\s*+[,\]]", re.IGNORECASE)


def bare_not_finite(text: bytes) -> str | None:
    """The first `nan` or `inf` in a list, as printf writes them."""
    found = _BARE_NOT_FINITE.search(text)
    return found[1].decode() if found else None


def split(text: bytes, max_lists: int) -> tuple[dict[str, Any], list["array[float]"]]:
    """Take the lists of numbers out of a call, and leave the rest for the server to check.

    The summary holds `rest` and `shapes`; or `invalid` and `not_finite`; or `excess`, which is a message.
    """
    if text.count(b"[") + text.count(b"{") > max_lists:
        return {"excess": "this call has more rows than a batch may hold; send it in parts"}, []
    try:
        call = from_json(text)
    except ValueError as error:
        return {"invalid": f"Invalid JSON: {error}", "not_finite": bare_not_finite(text)}, []
    shapes, arrays = {}, []
    for key, value in call.items() if isinstance(call, dict) else ():
        if isinstance(value, list) and value:
            rows = value if isinstance(value[0], list) else [value]
            call[key] = _fault_in(rows, nested=rows is value)
            if not call[key]:
                shapes[key] = [len(rows), len(rows[0])] if rows is value else [len(value)]
                arrays.append(_as_floats(rows))
    rest = json.dumps(call)
    if len(rest) > MAX_REST_BYTES:
        return {"excess": f"apart from its rows, a call has at most {MAX_REST_BYTES} bytes"}, []
    return {"rest": rest, "shapes": shapes}, arrays


def _fault_in(rows: list[Any], *, nested: bool) -> list[Any]:
    """A short list with the same fault as this one, so that it is refused in the same words. Else empty."""
    if set(map(type, rows)) != {list}:
        return [[0], next(row for row in rows if not isinstance(row, list))]
    if not set(map(type, chain.from_iterable(rows))) <= _NUMBERS:
        row = [0, next(entry for entry in chain.from_iterable(rows) if type(entry) not in _NUMBERS)]
        return [row] if nested else row
    return [[0], [0, 0]] if len(set(map(len, rows))) > 1 else []


def _as_floats(rows: list[list[float]]) -> "array[float]":
    numbers = array("d")
    for row in rows:
        try:
            numbers.fromlist(row)
        except OverflowError:  # A whole number with hundreds of digits. As text it gives infinity.
            numbers.fromlist([float(str(number)) for number in row])
    return numbers


def _answer_one() -> bool:
    calls, answers = sys.stdin.buffer, sys.stdout.buffer
    if len(head := calls.read(2 * LENGTH.size)) < 2 * LENGTH.size:
        return False
    (size,), (max_lists,) = LENGTH.iter_unpack(head)
    summary, arrays = split(calls.read(size), max_lists)
    encoded = json.dumps(summary).encode()
    answers.writelines([LENGTH.pack(len(encoded)), encoded, *arrays])
    answers.flush()
    return True


if __name__ == "__main__":
    gc.disable()  # JSON has no cycles, and collections would take as long as the parsing.
    try:
        while _answer_one():
            pass
    except BrokenPipeError:  # The server has gone.
        sys.exit(1)
