"""The faults that take a position model's offset away. All are judged from raw ticks alone.

The command minus the position is the error that the servo would make alone, so the offset's worth can be
measured while it is on. That is untrue of a joint that a surface or a hand carries. These hold it to one side
of its path, so only an error that shows on both sides counts against the offset.
"""

import math
from typing import Annotated, TypeAlias

from cmac_service.control.law import Fault
from cmac_service.control.position.weighing import Servos, accrued, follows
from cmac_service.control.position.window import COMMAND, DESIRED, MEASURED, Window, newest
from cmac_service.control.records import Table, smoothed, table_of
from cmac_service.kernels.jit import inner, kernel

ASTRAY_S = 3.0  # Of motion far from the command. A shove is over sooner.
# The offset harms if the RMS error is so many times that of the servo alone, and above so many rad,
WORSE, LEAST_WORSE = 2.0, 0.01
WORSE_S = 0.5  # for so many seconds of motion.
MEANS_S = 2.0  # Of motion: the memory of the means, which must hold a way there and back.
SHOWN = 0.3  # rad²/s: the integral of the desired speed's square that shows the scale of a reading.
# One joint that stands may be blocked. A reading is stale if not one bit of it changes for so many seconds,
STALE_S, STALE_JOINTS, STALE_WAY = 1.0, 2, 0.05  # while so many joints are asked to move by so many rad.

NO_FAULT, STRAYS, HARMS, STALE, SHRUNK = range(5)
FAULTS = {
    STRAYS: Fault(
        "{joint} moves, but far from where it is told to be. Check that `position` has the command's sign, "
        "order and unit, and that the servo is fast and strong enough"
    ),
    HARMS: Fault(
        "{joint} tracks worse with the offset than its servo would alone. If the servo or its settings "
        "changed, reset the model"
    ),
    STALE: Fault(
        "{joint} is asked to move, and no joint's reading changes at all. Check that `position` is read anew "
        "at every tick, and that the servos are on"
    ),
    SHRUNK: Fault(
        "the readings of {joint} and others go along with their paths, but less than a twentieth as far. "
        "Check that `position` has the command's unit, and that nothing holds the arm"
    ),
}


class Watch:
    astray_s: float
    worse_s: float
    above_square: float  # The mean square of the positive errors,
    below_square: float  # of the negative ones,
    alone_square: float  # and of the servo's own.
    reading: float  # When any joint's last changed, or NaN.
    asked_then: float  # The desired position at that time.
    is_left: bool  # The desired position has since moved away from there,
    stale_s: float  # so long ago.
    fault: int


Watches: TypeAlias = Annotated[Table[Watch], table_of(Watch)]


@inner
def _is_stale(watches: Watches, servos: Servos, window: Window, dt: float) -> bool:
    is_fresh, left = False, 0
    for j in range(len(watches)):
        is_fresh |= newest(window, j, MEASURED) != watches[j].reading
    for j in range(len(watches)):
        watch, asked = watches[j], newest(window, j, DESIRED)
        if is_fresh:
            watch.reading, watch.asked_then = newest(window, j, MEASURED), asked
            watch.stale_s, watch.is_left = 0.0, False
        watch.is_left |= abs(asked - watch.asked_then) > STALE_WAY * servos[j].radian
        watch.stale_s += dt * watch.is_left
        left += watch.stale_s >= STALE_S
    return left >= STALE_JOINTS


@inner
def _is_shrunk(servos: Servos) -> bool:
    """One joint that hardly moves may be on a stop that gives a little, and so may any while others move."""
    shrunk, any_follows = 0, False
    for servo in servos:
        if servo.asked_square > SHOWN * servo.radian**2:
            shrunk += servo.along > math.sqrt(servo.asked_square * servo.speed_square / 2)
            any_follows |= follows(servo)
    return shrunk >= STALE_JOINTS and not any_follows


@kernel
def supervise(watches: Watches, servos: Servos, window: Window, dt: float) -> bool:
    """Set each joint's `fault`, after `dt` more seconds. Return whether there is one."""
    found, is_stale, is_shrunk = False, _is_stale(watches, servos, window, dt), _is_shrunk(servos)
    for j in range(len(watches)):
        watch, servo, position = watches[j], servos[j], newest(window, j, MEASURED)
        if servo.driven:
            error, alone = newest(window, j, DESIRED) - position, newest(window, j, COMMAND) - position
            watch.above_square = smoothed(watch.above_square, max(error, 0.0) ** 2, dt, MEANS_S)
            watch.below_square = smoothed(watch.below_square, min(error, 0.0) ** 2, dt, MEANS_S)
            watch.alone_square = smoothed(watch.alone_square, alone**2, dt, MEANS_S)
            square = 2 * min(watch.above_square, watch.below_square)
            is_worse = square > WORSE**2 * watch.alone_square + (LEAST_WORSE * servo.radian) ** 2
            watch.worse_s = min(accrued(watch.worse_s, is_worse, dt), WORSE_S)
            watch.astray_s = min(accrued(watch.astray_s, servo.astray, dt), ASTRAY_S)
        servo.suspect = watch.astray_s > 0
        watch.fault = (
            STRAYS if watch.astray_s >= ASTRAY_S else HARMS if watch.worse_s >= WORSE_S else NO_FAULT
        )
        if is_shrunk and not follows(servo):
            watch.fault = SHRUNK
        if is_stale and watch.is_left:
            watch.fault = STALE
        found |= watch.fault != NO_FAULT
    return found
