"""What an engineer would use in place of the learner. Each adds to the same PD controller or servo."""

from typing import Protocol

import mujoco
import numpy as np

from arm_demo.dynamics import InverseDynamics
from arm_demo.robot import Robot
from arm_demo.simulation import Conditions
from arm_demo.trajectories import Array


class FeedbackOnly:
    """Adds nothing: PD alone, or the servo alone."""

    def step(self, *given: object, **named: object) -> float:
        """This tick's addition to the command."""
        return 0.0


class LeadWithIntegral:
    """For position commands: `lead_s` times the desired speed, plus `ki` times the error's integral."""

    def __init__(self, lead_s: Array, ki: float, rate_hz: float) -> None:
        self._lead_s, self._share = lead_s, ki / rate_hz
        self._integral = np.zeros(len(lead_s))

    def step(self, desired: Array, *unused: None, position: Array) -> Array:
        """This tick's addition to the command."""
        wanted, speed, _ = desired.reshape(3, -1)
        self._integral += self._share * (wanted - position)
        offset: Array = self._lead_s * speed + self._integral
        return offset


class Integral:
    """Makes PD a PID, with ki = kp / `time_s`, and an integral clamped to the torque limit."""

    def __init__(self, robot: Robot, conditions: Conditions, time_s: float) -> None:
        self._kd, self._limit = conditions.gains * robot.kd, robot.torque
        self._share = 1 / (time_s * conditions.rate_hz)
        self._speeds = slice(len(robot.joints), 2 * len(robot.joints))
        self._torque = np.zeros(len(robot.joints))

    def step(self, desired: Array, feedback: Array, velocity: Array) -> Array:
        """This tick's addition to the command."""
        proportional = feedback - self._kd * (desired[self._speeds] - velocity)
        self._torque = _within(self._torque + self._share * proportional, self._limit)
        return self._torque


class Observer:
    """A disturbance observer on the nominal plant M·a = τ − d, with M constant and diagonal.

    It adds M·a_desired + d̂, where d̂ is τ − M·a through a first-order low-pass of `time_s`.
    M is `inertia` times each joint's true mean inertia.
    """

    def __init__(self, robot: Robot, conditions: Conditions, time_s: float, inertia: float) -> None:
        self._mass, self._limit = inertia * robot.inertia, robot.torque
        self._mass_per_tick = self._mass * conditions.rate_hz
        self._share = 1 - np.exp(-1 / (time_s * conditions.rate_hz))
        self._accelerations = slice(2 * len(robot.joints), None)
        self._disturbance, self._torque, self._velocity = np.zeros((3, len(robot.joints)))

    def step(self, desired: Array, feedback: Array, velocity: Array) -> Array:
        """This tick's addition to the command."""
        unexplained = self._torque - self._mass_per_tick * (velocity - self._velocity)
        self._disturbance += self._share * (unexplained - self._disturbance)
        output: Array = self._mass * desired[self._accelerations] + self._disturbance
        self._torque, self._velocity = _within(feedback + output, self._limit), velocity
        return output


class ComputedTorque:
    """Inverse dynamics at the desired state, with every link's mass and inertia `masses` times the truth.

    It knows the geometry, the rotors and the friction exactly, and nothing of a payload.
    """

    def __init__(self, robot: Robot, masses: float) -> None:
        model = robot.arm.compile()
        model.body_mass *= masses
        model.body_inertia *= masses
        mujoco.mj_setConst(model, mujoco.MjData(model))
        self._torque = InverseDynamics(model)

    def step(self, desired: Array, feedback: Array, velocity: Array) -> Array:
        """This tick's addition to the command."""
        return self._torque(desired)


class Approximator(Protocol):
    def predict(self, x: Array, /) -> Array: ...
    def update(self, x: Array, y: Array, /) -> object: ...


class ClassicalCmac:
    """Feedback-error learning as first proposed: the feedback torque is the error of an LMS model."""

    def __init__(self, robot: Robot, model: Approximator) -> None:
        self._model, self._limit = model, robot.torque
        self._learning = True

    def freeze(self) -> None:
        """Stop learning."""
        self._learning = False

    def step(self, desired: Array, feedback: Array, velocity: Array) -> Array:
        """This tick's addition to the command."""
        output = _within(self._model.predict(desired), self._limit)
        if self._learning:
            self._model.update(desired, output + feedback)
        return output


def _within(torque: Array, limit: Array) -> Array:
    return np.minimum(np.maximum(torque, -limit), limit)  # A third of np.clip's time.
