"""The RMS tracking error of each joint, lately and while the output was off."""

from typing import Annotated, Any, TypeAlias

import numpy as np

from cmac_service.control.records import Table, smoothed, table_of
from cmac_service.kernels.jit import inlined

TRACKING_S = 4.0  # Long enough to read steadily over a cycle of a task.


class Meter:
    """Mean squares, each with the seconds that it covers so far."""

    square: float
    seconds: float
    square_off: float
    seconds_off: float


Meters: TypeAlias = Annotated[Table[Meter], table_of(Meter)]


@inlined
def note_error(meter: Meter, error: float, output_on: bool, dt: float) -> None:
    """Count an error, in the position's unit, that lasted `dt` seconds."""
    meter.square = smoothed(meter.square, error**2, dt, meter.seconds)
    meter.seconds = min(meter.seconds + dt, TRACKING_S)
    if not output_on:
        meter.square_off = smoothed(meter.square_off, error**2, dt, meter.seconds_off)
        meter.seconds_off = min(meter.seconds_off + dt, TRACKING_S)


def tracking_status(meters: Meters) -> dict[str, Any]:
    """The errors in the position's unit, or None where no tick has been counted."""
    return {
        f"tracking_error{when}": np.sqrt(meters[f"square{when}"]).tolist()
        if meters[f"seconds{when}"].any()
        else None
        for when in ("", "_off")
    }
