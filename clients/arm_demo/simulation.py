"""The closed loop: a MuJoCo arm, noisy sensors, late and limited motors, PD, and a feedforward on trial."""

import math
from dataclasses import dataclass
from typing import Protocol

import mujoco
import numpy as np

from arm_demo.dynamics import set_payload
from arm_demo.robot import Robot
from arm_demo.trajectories import CYCLE_S, Array, Trajectory

POSITION_NOISE = 2e-5  # Standard deviation in rad: about that of a 16-bit encoder.
VELOCITY_NOISE = 2e-3  # In rad/s.
LONGEST_STEP_S = 0.002  # Of the physics. A longer tick is split.
UNUSED = ("CONTACT", "EQUALITY", "LIMIT", "SENSOR", "ISLAND")


class Feedforward(Protocol):
    """A model, a stream, a real-time handle or a rival. Its arguments are never written to afterwards."""

    def step(self, desired: Array, feedback: Array, velocity: Array, /) -> Array | float: ...


@dataclass(frozen=True)
class Conditions:
    rate_hz: float = 1000.0
    delay_s: float = 0.002
    """From a command to its torque, rounded to the physics' step."""
    noise: float = 1.0
    """Multiplies both sensors' noise."""
    gains: float = 1.0
    """Multiplies the PD gains that really act. The learner is not told."""
    seed: int = 0


@dataclass(frozen=True)
class Trace:
    """One row a tick, one column a joint."""

    desired: Array
    position: Array
    feedback: Array
    feedforward: Array

    @property
    def error(self) -> Array:
        """Of the true position, which the controller never sees."""
        return self.desired - self.position

    @property
    def rms_mrad(self) -> float:
        return float(1000 * np.sqrt(np.mean(self.error**2)))

    def thinned(self, rows: int) -> "Trace":
        """A copy small enough to keep for drawing."""
        kept = np.arange(rows) * len(self.desired) // rows
        return Trace(self.desired[kept], self.position[kept], self.feedback[kept], self.feedforward[kept])


class Simulation:
    """An arm that starts at rest at home and keeps its state from one `run` to the next."""

    def __init__(self, robot: Robot, conditions: Conditions) -> None:
        self.robot, self.conditions = robot, conditions
        self._substeps = math.ceil(1 / (conditions.rate_hz * LONGEST_STEP_S) - 1e-9)
        self.model = _motorised(robot, 1 / (conditions.rate_hz * self._substeps), conditions.delay_s)
        self.data = mujoco.MjData(self.model)
        self.data.qpos[:] = robot.space.home
        self._random = np.random.default_rng([conditions.seed, 2])

    def set_payload(self, kg: float) -> None:
        set_payload(self.model, kg)

    def reference(self, trajectory: Trajectory, cycle: int = 0) -> Array:
        """The desired state for each tick of one cycle."""
        ticks = round(CYCLE_S * self.conditions.rate_hz)
        return trajectory(CYCLE_S * (cycle + np.arange(ticks) / ticks))

    def run(self, controller: Feedforward, reference: Array) -> Trace:
        """One tick for each row of `reference`."""
        model, data, substeps = self.model, self.data, self._substeps
        kp, kd = self.conditions.gains * self.robot.kp, self.conditions.gains * self.robot.kd
        positions, velocities, _ = np.hsplit(reference, 3)
        noise = self.conditions.noise * self._random.standard_normal((2, *positions.shape))
        # Whatever does not depend on the arm's state is worked out for all ticks at once.
        demands = kp * (positions - POSITION_NOISE * noise[0]) + kd * velocities
        trace = Trace(positions, *np.empty((3, *positions.shape)))
        qpos, qvel, command, step = data.qpos, data.qvel, data.ctrl, controller.step
        for desired, demand, velocity, position, feedback, feedforward in zip(
            reference,
            demands,
            VELOCITY_NOISE * noise[1],
            trace.position,
            trace.feedback,
            trace.feedforward,
            strict=True,
        ):
            position[:] = qpos
            velocity += qvel
            np.subtract(demand, kp * qpos + kd * velocity, feedback)
            feedforward[:] = step(desired, feedback, velocity)
            np.add(feedback, feedforward, command)
            mujoco.mj_step(model, data, substeps)
        return trace


def _motorised(robot: Robot, step_s: float, delay_s: float) -> mujoco.MjModel:
    arm = robot.arm.copy()
    arm.option.timestep = step_s
    arm.option.disableflags = sum(int(getattr(mujoco.mjtDisableBit, f"mjDSBL_{name}")) for name in UNUSED)
    late = round(delay_s / step_s)
    for number, (joint, limit) in enumerate(zip(arm.joints, robot.torque, strict=True)):
        joint.name = str(number)
        arm.add_actuator(
            target=joint.name,
            trntype=mujoco.mjtTrn.mjTRN_JOINT,
            forcerange=[-limit, limit],
            # Half a step short, so that rounding in the clock cannot pick the command before.
            delay=max(late - 0.5, 0) * step_s,
            nsample=late + 1 if late else 0,
        )
    return arm.compile()
