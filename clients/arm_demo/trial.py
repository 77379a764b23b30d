"""A job that every controller is given alike: the same arm, noise, motion and load."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from arm_demo.rivals import FeedbackOnly
from arm_demo.robot import Robot
from arm_demo.simulation import Conditions, Feedforward, Simulation, Trace
from arm_demo.trajectories import Trajectory


@dataclass(frozen=True)
class Trial:
    robot: Robot
    conditions: Conditions
    trajectory: Trajectory
    cycles: int
    payload_kg: float = 0.0
    unloaded: int = 0
    """Cycles before the payload is picked up."""

    def traces(self, controller: Feedforward) -> Iterator[Trace]:
        """Drive a fresh arm, one cycle at a time."""
        simulation = Simulation(self.robot, self.conditions)
        for cycle in range(self.cycles):
            if cycle == self.unloaded:
                simulation.set_payload(self.payload_kg)
            yield simulation.run(controller, simulation.reference(self.trajectory, cycle))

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
