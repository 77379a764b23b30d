"""Tie the simulation's ticks to the wall clock."""

import time
from typing import Any

from arm_demo.simulation import Feedforward


class Paced:
    """Calls `controller.step` once a period.

    When the simulator itself falls a whole period behind, the tick is counted in `late` and the schedule
    moves on from there. Catching up in a burst would send ticks faster than any real arm does.
    """

    def __init__(self, controller: Feedforward, rate_hz: float) -> None:
        self._step, self._period = controller.step, 1 / rate_hz
        self._due = time.monotonic()
        self.late = 0

    def step(self, *given: Any, **named: Any) -> Any:
        """Wait until the tick is due, then pass it on."""
        wait = self._due - time.monotonic()
        if wait > 0:
            time.sleep(wait)
        elif wait < -self._period:
            self.late += 1
            self._due -= wait
        self._due += self._period
        return self._step(*given, **named)
