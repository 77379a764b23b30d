"""Soft arms that run by the wall clock on real-time clients, while something goes wrong."""

import gc
import time
from collections import namedtuple
from dataclasses import dataclass, field, replace
from types import SimpleNamespace

import numpy as np

from cmac_client.wire import PAUSE_S
from support.plants.soft_arm import RATE_HZ, SoftArm, moves, poses

Tick = namedtuple(
    "Tick", "off_path feedback feedforward state flags seen"
)  # `off_path` is the tip's error, in m.


class Stalled(Exception):
    """This machine held up the loop for so long that the clients took it for a pause."""


def local(step):
    """A stand-in for a client, which needs no clock."""
    return SimpleNamespace(step=step, status=lambda: SimpleNamespace(state="", flags=0))


@dataclass
class Rider:
    """One arm and its client. It rests for `rest_s`, and then makes moves of `move_s`, unless it `stays`."""

    source: str
    model: object
    stays: bool = False
    payload: float = 0.0  # It is told once.
    seed: int = 0
    rest_s: float = 1.0
    move_s: float = 2.0
    seen: object = 1.0  # The factor on each joint's measured velocity. A zero is a dead sensor.
    ticks: list = field(default_factory=list)

    def __post_init__(self):
        path = poses(self.source, 6, self.seed, 0.8)[[0] * 7 if self.stays else [*range(6), 0]]
        self.rows, self.arm = moves(path, self.move_s), SoftArm(self.source, path[0], self.payload)

    def tick(self):
        row = self.rows[max(0, len(self.ticks) - round(self.rest_s * RATE_HZ)) % len(self.rows)]
        told = {"payload": self.payload} if self.payload and not self.ticks else {}
        off_path = self.arm.tip() - self.arm.tip(np.split(row, 3)[0])
        torques = self.arm.track(row, self.model.step, self.seen, **told)
        status = self.model.status()
        self.ticks.append(Tick(off_path, *torques, status.state, status.flags, self.seen))

    def lose_sensor(self, joint):
        """That joint's velocity reads zero from now on."""
        self.seen = np.ones(len(self.arm.robot.kp))
        self.seen[joint] = 0

    def replayed(self, step=None):
        """The same ride with the same sensors, off the clock and on `step`, or else on the true gravity."""
        step = step or (lambda desired, *_, **__: self.arm.gravity(np.split(desired, 3)[0]))
        twin = replace(self, model=local(step), ticks=[])
        for tick in self.ticks:
            twin.seen = tick.seen
            twin.tick()
        return twin

    def farthest(self, first, end=None):
        """From tick `first` on, in m: how far the tip left its path or, if it `stays`, where it was."""
        errors = np.array([tick.off_path for tick in self.ticks[first:end]])
        return float(np.linalg.norm(errors - self.stays * errors[0], axis=1).max())

    def drop(self, first, end=None):
        """From tick `first` on, in m: how far the tip sank below its path."""
        return float(max(-tick.off_path[2] for tick in self.ticks[first:end]))


class Ride:
    """All riders in one loop. A late tick is not made up for, as on a robot."""

    def __init__(self, riders):
        self.riders, self.ticks = riders, 0
        self.pause(0)

    def run(self, seconds):
        """Raises `Stalled`, and `ticks` then counts those before the stall."""
        gc.disable()  # In a large process, a collection can last as long as a pause.
        try:
            for _ in range(round(seconds * RATE_HZ)):
                time.sleep(max(0, self._due - time.monotonic()))
                began = time.monotonic()
                for rider in self.riders:
                    rider.tick()
                if time.monotonic() - self._began > PAUSE_S:
                    raise Stalled
                self.ticks, self._began = self.ticks + 1, began
                self._due = max(self._due + 1 / RATE_HZ, time.monotonic())
        finally:
            gc.enable()

    def run_until(self, condition, most_s=120):
        deadline = time.monotonic() + most_s
        while not all(map(condition, self.riders)):
            assert time.monotonic() < deadline, "it never happened"
            self.run(0.1)

    def pause(self, seconds):
        """The caller stalls, and the arms wait for it."""
        time.sleep(seconds)
        self._due = self._began = time.monotonic()
