"""A job that every controller is given alike: the same arm, noise, motion and load."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from arm_demo.rivals import FeedbackOnly
from arm_demo.robot import Robot
from arm_demo.servos import ServoSimulation
from arm_demo.simulation import Conditions, Feedforward, Plant, Simulation, Trace
from arm_demo.trajectories import CYCLE_S, Array, Trajectory

PUSH_FROM_S, PUSH_S = 1.0, 1.0  # When in its cycle the push begins, and how long it lasts.
PUSH_RISE_S = 0.1  # About that of a hand.


@dataclass(frozen=True)
class Trial:
    robot: Robot
    conditions: Conditions
    trajectory: Trajectory
    cycles: int
    payload_kg: float = 0.0
    unloaded: int = 0
    """Cycles before the payload is picked up."""
    command: str = "torque"
    """Or `position`: the arm is behind servos."""
    push_nm: float = 0.0
    """On the first joint, in one more cycle after the others."""
    unscored: int = 0
    """Cycles that follow all others, and give no trace."""

    def plant(self) -> Plant:
        """A fresh arm."""
        return (ServoSimulation if self.command == "position" else Simulation)(self.robot, self.conditions)

    def load_kg(self, cycle: int) -> float:
        """What the arm carries in a cycle, counted from 0."""
        return self.payload_kg if self.unloaded <= min(cycle, self.cycles - 1) else 0.0

    def push(self, rows: int) -> Array:
        """The outside torque in Nm on each joint, at `rows` even times through the push's cycle."""
        since_s = np.arange(rows) * CYCLE_S / rows - PUSH_FROM_S
        torque = np.zeros((rows, len(self.robot.joints)))
        torque[:, 0] = self.push_nm * np.clip(np.minimum(since_s, PUSH_S - since_s) / PUSH_RISE_S, 0, 1)
        return torque

    def traces(self, controller: Feedforward) -> Iterator[Trace]:
        """Drive a fresh arm, one cycle at a time."""
        plant = self.plant()
        scored = self.cycles + bool(self.push_nm)
        for cycle in range(scored + self.unscored):
            if cycle == self.unloaded:
                plant.set_payload(self.load_kg(cycle))
            reference = plant.reference(self.trajectory, cycle)
            is_pushed = self.push_nm and cycle == self.cycles
            trace = plant.run(controller, reference, self.push(len(reference)) if is_pushed else None)
            if cycle < scored:
                yield trace

    def errors(self, controller: Feedforward) -> list[float]:
        """RMS error for each cycle, in mrad."""
        return [trace.rms_mrad for trace in self.traces(controller)]

    def is_stable(self, controller: Feedforward) -> bool:
        """The motion fits within the torque limits, so a command that keeps passing them oscillates."""
        return not any(map(self.saturates, self.traces(controller)))

    def saturates(self, trace: Trace) -> bool:
        """Whether a joint is asked for more than its limit on over 1% of the ticks."""
        over = np.abs(trace.feedback + trace.feedforward) > self.robot.torque
        return bool(over.any(axis=1).mean() > 0.01)

    def stressed(self) -> dict[str, Self]:
        """The same job in a loop that is not what its spec says, wherever PD alone is still stable."""
        usual = self.conditions
        changes = {
            "gains halved": replace(usual, gains=usual.gains / 2),
            "gains doubled": replace(usual, gains=usual.gains * 2),
            "five times the noise": replace(usual, noise=usual.noise * 5),
            "10 ms more delay": replace(usual, delay_s=usual.delay_s + 0.01),
        }
        trials = {name: replace(self, conditions=conditions) for name, conditions in changes.items()}
        return {name: trial for name, trial in trials.items() if trial.is_stable(FeedbackOnly())}
