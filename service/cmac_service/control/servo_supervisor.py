"""The two faults that take a position model's offset away. Both are judged from raw ticks alone.

The command minus the position is the error that the servo would make alone, so the offset's worth can be
measured while it is on.
"""

from typing import Annotated, Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

from cmac_service.control.servo_samples import Servos
from cmac_service.control.servo_window import COMMAND, DESIRED, MEASURED, Window, newest
from cmac_service.kernels.jit import array_of, kernel

ASTRAY_S = 3.0  # Of motion far from the command. A shove is over sooner.
WORSE = 2.0  # Times the error of the servo alone,
LEAST_WORSE = 0.01  # and at least so many rad,
WORSE_S = 1.0  # over so much motion.

NO_FAULT, STRAYS, HARMS = range(3)
MESSAGES = {
    STRAYS: (
        "{joint} moves, but far from where it is told to be. Check that `position` has the command's sign, "
        "order and unit, and that the servo is fast and strong enough; then resume"
    ),
    HARMS: (
        "{joint} tracks worse with the offset than its servo would alone. Check that the offset is added to "
        "the command. If the servo or its settings changed, reset the model or let it learn in shadow mode; "
        "then resume"
    ),
}

WATCH = np.dtype([("astray_s", "f8"), ("error_square", "f8"), ("alone_square", "f8"), ("fault", "i8")])
Watches: TypeAlias = Annotated[NDArray[Any], array_of(WATCH)]


@kernel
def supervise(watches: Watches, servos: Servos, window: Window, dt: float, output_on: bool) -> bool:
    """Set each joint's `fault`, after `dt` more seconds. Return whether there is one."""
    found = False
    for j in range(len(watches)):
        watch, servo, position = watches[j], servos[j], newest(window, j, MEASURED)
        if servo.driven:
            watch.astray_s = min(max(watch.astray_s + (dt if servo.astray else -dt / 2), 0.0), ASTRAY_S)
            share = min(dt / WORSE_S, 1.0)
            watch.error_square += share * ((newest(window, j, DESIRED) - position) ** 2 - watch.error_square)
            watch.alone_square += share * ((newest(window, j, COMMAND) - position) ** 2 - watch.alone_square)
        servo.suspect, watch.fault = watch.astray_s > 0, NO_FAULT
        if output_on and watch.astray_s >= ASTRAY_S:
            watch.fault = STRAYS
        elif (
            output_on
            and watch.error_square > WORSE**2 * watch.alone_square + (LEAST_WORSE * servo.radian) ** 2
        ):
            watch.fault = HARMS
        found |= watch.fault != NO_FAULT
    return found
