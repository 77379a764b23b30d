"""From each target to the servos' command."""

import logging

import numpy as np

from cmac_client import Smoother
from cmac_client.wire import Array
from lerobot_robot_cmac.arm import Arm
from lerobot_robot_cmac.hosts import Host
from lerobot_robot_cmac.pace import SLOWEST_HZ, Pace

logger = logging.getLogger(__name__)


class Loop:
    """Until the loop's rate is known and a model is ready, the command is the target."""

    def __init__(self, arm: Arm, host: Host, smoothness: float) -> None:
        self.arm, self.host, self.pace, self._smoothness = arm, host, Pace(), smoothness
        self.applied: Array | None = None  # The last command, as the robot's own limits left it.
        self._smoother: Smoother | None = None
        self._rate_hz: int | None = None
        self._last: Array | None = None  # The last target, if the model saw it.
        self._trouble: str | None = None

    def command(self, target: Array, position: Array, now: float) -> Array:
        """`position` is measured, and `now` is in seconds."""
        arm, elapsed, last = self.arm, self.pace.tick(now), self._last
        inside, self._last = target.clip(arm.low, arm.high), None
        if (rate_hz := self.pace.rate_hz) and rate_hz != self._rate_hz:
            self.host.open(rate_hz)
            self._smoother = Smoother(arm.spec(rate_hz), inside, rate_hz, smoothness=self._smoothness)
            self._rate_hz, last = rate_hz, None
        self._report()
        if not (rate_hz and self._smoother and (model := self.host.model)):
            return inside
        if last is None or elapsed is None:
            self._smoother.restart(inside)
            model.restart()
            self.applied, last, elapsed = None, inside, 1
        for passed in np.linspace(last, inside, elapsed + 1)[1:]:
            desired = self._smoother.step(passed)
        self._last, path = inside, desired[: len(inside)].copy()
        # The plain robot would be sent no more than this, so an error beyond it is not the model's.
        desired[: len(path)] = self.reachable(path, position)
        # The model takes `applied` only for the tick just before.
        learn = elapsed == 1 or bool(np.isinf(arm.reach).all())
        offset = model.step(desired, position=position, applied=self.applied, elapsed=elapsed, learn=learn)
        command: Array = (path + offset).clip(arm.low, arm.high)
        return command

    def reachable(self, target: Array, position: Array) -> Array:
        """What `max_relative_target` leaves of a target."""
        clipped: Array = target.clip(position - self.arm.reach, position + self.arm.reach)
        return clipped

    def interrupt(self) -> None:
        """The servos got another command, so the next one starts a new run."""
        self._last = None

    def _report(self) -> None:
        slow = f"the loop runs below {SLOWEST_HZ:g} Hz" if self.pace.is_too_slow else None
        if (trouble := slow or self.host.trouble()) and trouble != self._trouble:
            logger.warning("The arm follows as its plain servos do: %s", trouble)
        self._trouble = trouble
