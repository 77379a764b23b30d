"""The limiter: whatever is wanted, the output keeps within its magnitude and its rate.

With m the most that the total command may change in a tick, and Δf the feedback's change:

    |output| ≤ limit,   |Δoutput| ≤ max_step,   min(0, −m − Δf) ≤ Δoutput ≤ max(0, m − Δf)

So the output uses only the room that the feedback leaves, and is never forced to work against it.
With default settings, m is 1,000 Nm/s, and more only while the feedback alone would need about as much.
"""

from typing import Annotated, TypeAlias

from cmac_service.control.records import Table, smoothed, table_of, within
from cmac_service.kernels.jit import inlined

FADE_S = 0.25  # From the limit to zero, when the output is turned off.
SUSTAINED_S = 0.02  # A feedback alone would have to keep up with a change that lasts so long.
SLOWEST_S = 0.07  # Even a soft feedback takes up a jump of the torque in about this time.
HEADROOM = 1.5  # Over the rate that the feedback alone would need.


class Limiter:
    limit: float
    max_step: float  # The rate limit times a tick.
    fade_step: float
    output: float


class Room:
    """What the feedback alone would need of the total's rate, in torque for a tick."""

    ramp: float  # The change of the prediction that the motion sustains.
    jitter: float  # The mean size of the feedback's change.
    owed: float  # The impulse that the rate limit has withheld, over `SUSTAINED_S`.


Limiters: TypeAlias = Annotated[Table[Limiter], table_of(Limiter)]
Rooms: TypeAlias = Annotated[Table[Room], table_of(Room)]


@inlined
def note_changes(room: Room, usual_step: float, moved: float, feedback_step: float, dt: float) -> None:
    """Count how far the motion has `moved` the prediction in a tick. A jump counts little."""
    room.ramp = smoothed(room.ramp, within(moved, 2 * max(usual_step, abs(room.ramp))), dt, SUSTAINED_S)
    room.jitter = smoothed(room.jitter, abs(feedback_step), dt, FADE_S)


@inlined
def note_withheld(room: Room, withheld: float, jump: float, dt: float) -> None:
    """Count torque that the output lacks, as far as a recent `jump` of the prediction is the cause.

    Paying it back at once stops the velocity error sooner than the feedback would.
    """
    lacking = within(withheld + room.owed, 2 * abs(jump)) - room.owed
    room.owed = within(room.owed + lacking * dt / (SUSTAINED_S + dt), 4 * abs(jump))


@inlined
def total_step(room: Room, usual_step: float, largest_step: float, jump_step: float) -> float:
    """m. `jump_step` is the least that a feedback would need for a recent jump of the prediction."""
    is_needed = HEADROOM * (max(abs(room.ramp), jump_step) + room.jitter) > usual_step
    return largest_step if is_needed else usual_step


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
