"""The RMS tracking error of each joint, over the last seconds and while the output was last off.

The window is finite, and starts anew when the output is switched. A mean that fades would not do:
learning cuts the squared error a millionfold, so it would tell of the time before for a minute.
"""

from typing import Annotated, Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

from cmac_service.control.records import Table, table_of
from cmac_service.kernels.jit import inlined

BLOCKS, BLOCK_S = 9, 0.5  # Eight full blocks and one that fills: about 4 s, to span a cycle of a task.
LEAST_OFF_S = 1.0  # A shorter time without output, such as a trip just before a stop, is no measurement.

Blocks: TypeAlias = Annotated[NDArray[np.float64], (np.float64, BLOCKS)]


class Meter:
    """A ring of blocks, each with its integral of the squared error and its duration."""

    squares: Blocks
    seconds: Blocks
    block: int  # The one that fills.
    output_on: bool
    square_off: float  # The mean, when the output was last off.
    has_off: bool


Meters: TypeAlias = Annotated[Table[Meter], table_of(Meter)]


@inlined
def note_error(meter: Meter, error: float, output_on: bool, dt: float) -> None:
    """Count an error, in the position's unit, that lasted `dt` seconds."""
    if output_on != meter.output_on:
        meter.output_on = output_on
        for block in range(BLOCKS):
            meter.squares[block] = meter.seconds[block] = 0.0
    if meter.seconds[meter.block] >= BLOCK_S:
        meter.block = (meter.block + 1) % BLOCKS
        meter.squares[meter.block] = meter.seconds[meter.block] = 0.0
    meter.squares[meter.block] += error**2 * dt
    meter.seconds[meter.block] += dt
    if not output_on:
        square = seconds = 0.0
        for block in range(BLOCKS):
            square, seconds = square + meter.squares[block], seconds + meter.seconds[block]
        if seconds >= LEAST_OFF_S:
            meter.square_off, meter.has_off = square / seconds, True


def tracking_status(meters: Meters) -> dict[str, Any]:
    """The errors in the position's unit, or None where they have not been measured."""
    squares, seconds = meters["squares"].sum(axis=1), meters["seconds"].sum(axis=1)
    return {
        "tracking_error": np.sqrt(squares / seconds).tolist() if seconds.all() else None,
        "tracking_error_off": np.sqrt(meters["square_off"]).tolist() if meters["has_off"].all() else None,
    }
