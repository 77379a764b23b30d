"""The limiter: whatever is wanted, the output keeps within its magnitude and its rate.

With m the most that the total command may change in a tick, and Δf the feedback's change:

    |output| ≤ limit,   |Δoutput| ≤ max_step,   min(0, −m − Δf) ≤ Δoutput ≤ max(0, m − Δf)

So the output uses only the room that the feedback leaves, and is never forced to work against it.
"""

from typing import Annotated, TypeAlias

from cmac_service.control.records import Table, table_of, within
from cmac_service.kernels.jit import inlined

FADE_S = 0.25  # From the limit to zero, when the output is turned off.


class Limiter:
    limit: float
    max_step: float  # The rate limit times a tick.
    fade_step: float
    output: float


Limiters: TypeAlias = Annotated[Table[Limiter], table_of(Limiter)]


@inlined
def approach(limiter: Limiter, wanted: float, total_step: float, feedback_step: float) -> bool:
    """Move the output towards `wanted`, with m = `total_step`. Return whether a limit was in the way."""
    down = max(-limiter.max_step, min(0.0, -total_step - feedback_step))
    up = min(limiter.max_step, max(0.0, total_step - feedback_step))
    limiter.output = min(max(within(wanted, limiter.limit), limiter.output + down), limiter.output + up)
    return limiter.output != wanted


@inlined
def fade(limiter: Limiter, total_step: float, feedback_step: float) -> None:
    """Move the output gently towards zero."""
    approach(limiter, limiter.output - within(limiter.output, limiter.fade_step), total_step, feedback_step)
