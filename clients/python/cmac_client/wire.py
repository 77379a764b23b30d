"""The stream's binary frames, without I/O. The server and the client both use this module.

Every frame is a 16-byte header and then float64 numbers, all little-endian:

    offset  type  in a request       in a reply
    0       u8    kind               the request's kind
    1       u8    options            flags
    2       u16   lead, in ticks     the request's lead
    4       u32   rows               clamped rows; for a step, the lag in ticks
    8       u64   number             the request's number

The text frames (description, errors) are in `messages`. docs/protocol.md is the reference.
"""

import struct
from enum import IntFlag
from typing import Final, NamedTuple

import numpy as np
from numpy.typing import NDArray

from cmac_client.errors import MalformedFrame, WrongShape

Array = NDArray[np.float64]

HEADER: Final = struct.Struct("<BBHIQ")
FLOAT: Final = np.dtype("<f8")
MAX_LEAD: Final = 1000  # Ticks.
MAX_NUMBER: Final = 2**53  # JSON readers hold whole numbers exactly up to here.

# Kinds and options are plain integers: an enum's arithmetic would cost microseconds a tick.
PREDICT: Final = 1
UPDATE: Final = 2
STEP: Final = 3
CLAIM: Final = 4

CONFIDENCE: Final = 1  # The one option of PREDICT.

APPLIED: Final = 1  # Options of STEP. The first three each add a vector to the frame, in this order.
USED: Final = 2
AHEAD: Final = 4
NUMBERED: Final = 8  # The frame's number is the caller's tick number.
NO_LEARNING: Final = 16

_OPTIONS: Final = {PREDICT: CONFIDENCE, UPDATE: 0, STEP: 2 * NO_LEARNING - 1, CLAIM: 0}


class Flag(IntFlag):
    """What a reply says about its request."""

    CLAMPED = 1  # An input was outside its range.
    LIMITED = 2  # The output met its limit or its rate limit.
    NOT_LEARNED = 4  # This tick teaches the model nothing.
    FROZEN = 8
    SHADOW = 16
    TRIPPED = 32  # The guard has stopped the feedforward.
    SHED = 64  # The learner is behind and dropped samples.
    CONTACT = 128  # An outside torque acts on the arm.


class Predict(NamedTuple):
    number: int
    x: Array  # (rows, inputs)
    confidence: bool


class Update(NamedTuple):
    number: int
    x: Array  # (rows, inputs)
    y: Array  # (rows, outputs)


class Step(NamedTuple):
    number: int
    desired: Array
    feedback: Array | None  # Position commands need neither this nor `velocity`.
    velocity: Array | None
    tick: int | None  # None means the one after the last.
    applied: Array | None  # The total torque really applied on the previous tick.
    used: Array | None  # The feedforward that the caller uses on this tick.
    ahead: Array | None  # The desired state `lead` ticks from now. Without it the server extrapolates.
    lead: int  # The reply is for the tick this much later.
    learn: bool
    position: Array | None = None  # Measured.
    payload: float | None = None  # The mass now carried, in kg.


class Claim(NamedTuple):
    """Ask to be the one stream that steps the model. The number identifies the caller across connections."""

    number: int


Request = Predict | Update | Step | Claim


def number_of(frame: bytes) -> int | None:
    """The number to put in the error for a frame that was refused."""
    return int.from_bytes(frame[8:16], "little") if len(frame) >= HEADER.size else None


def decode_request(frame: bytes, inputs: int, outputs: int) -> Request:
    """Read a request to a model of this size. The arrays are read-only views; their values are unchecked."""
    size = len(frame)
    if size < HEADER.size or size % 8:
        raise MalformedFrame(f"a binary frame is a 16-byte header and 8 bytes a number; got {size} bytes")
    kind, options, lead, rows, number = HEADER.unpack_from(frame)
    known = _OPTIONS.get(kind)
    if known is None:
        raise MalformedFrame(f"a frame's kind is 1 (predict), 2 (update), 3 (step) or 4 (claim); got {kind}")
    if options & ~known:
        raise MalformedFrame(f"a frame of kind {kind} takes the option bits {known:#x}; got {options:#x}")
    if number > MAX_NUMBER:
        raise MalformedFrame(f"a frame's number is at most 2^53; got {number}")
    if lead > (MAX_LEAD if kind == STEP else 0):
        raise MalformedFrame(f"lead is at most {MAX_LEAD} in a step, and 0 in other frames; got {lead}")
    values = np.frombuffer(frame, FLOAT, -1, HEADER.size)
    if kind == STEP:
        if rows != 1:
            raise MalformedFrame(f"a step has 1 row; got {rows}")
        return _decode_step(values, options, lead, number, inputs, outputs)
    if kind == CLAIM:
        if rows or values.size:
            raise MalformedFrame(f"a claim is a header with 0 rows; got {rows} rows in {size} bytes")
        return Claim(number)
    width = inputs if kind == PREDICT else inputs + outputs
    if values.size != rows * width:
        row = f"{inputs} inputs" if kind == PREDICT else f"{inputs} inputs and {outputs} outputs"
        raise WrongShape(f"{rows} rows of {row} are {rows * width} numbers; got {values.size}")
    x = values[: rows * inputs].reshape(rows, inputs)
    if kind == PREDICT:
        return Predict(number, x, bool(options))
    return Update(number, x, values[rows * inputs :].reshape(rows, outputs))


def _decode_step(values: Array, options: int, lead: int, number: int, inputs: int, outputs: int) -> Step:
    middle = inputs + outputs
    end = middle + outputs
    desired, feedback, velocity = values[:inputs], values[inputs:middle], values[middle:end]
    applied = used = ahead = None
    if options & APPLIED:
        applied, end = values[end : end + outputs], end + outputs
    if options & USED:
        used, end = values[end : end + outputs], end + outputs
    if options & AHEAD:
        ahead, end = values[end : end + inputs], end + inputs
    if values.size != end:
        raise WrongShape(
            f"with {inputs} inputs, {outputs} outputs and options {options:#x}, "
            f"a step is {end} numbers; got {values.size}"
        )
    tick = number if options & NUMBERED else None
    learn = not options & NO_LEARNING
    return Step(number, desired, feedback, velocity, tick, applied, used, ahead, lead, learn)


def predict_reply(
    number: int, y: Array, clamped: int, confidence: tuple[Array, Array] | None = None
) -> bytes:
    """`confidence` is each row's variance, and each row's familiarity."""
    header = HEADER.pack(PREDICT, Flag.CLAMPED if clamped else 0, 0, clamped, number)
    return b"".join([header, *(array.tobytes() for array in (y, *(confidence or ())))])


def update_reply(number: int, clamped: int) -> bytes:
    return HEADER.pack(UPDATE, Flag.CLAMPED if clamped else 0, 0, clamped, number)


def step_reply(number: int, y: Array, flags: int, lag: int, lead: int) -> bytes:
    """`lag` is the number of ticks that the weights behind `y` have yet to learn."""
    return HEADER.pack(STEP, flags, lead, lag, number) + y.tobytes()


def claim_reply(number: int) -> bytes:
    return HEADER.pack(CLAIM, 0, 0, 0, number)
