"""Two plants for the loop: the demo's MuJoCo arms, and point masses whose dynamics are one line."""

from dataclasses import replace
from functools import cache

import numpy as np

from arm_demo.rivals import FeedbackOnly
from arm_demo.robot import load_robot
from arm_demo.simulation import Conditions, Simulation
from arm_demo.trajectories import cyclic
from cmac_service import Model

RATE = 250
ARMS = ["two", "six", "seven"]
load_robot = cache(load_robot)


class Rig:
    """An arm, its task, and a model with default settings. `kp` and `kd` scale the gains, in the spec too."""

    def __init__(self, arm="two", *, kp=1.0, kd=1.0, rate_hz=RATE, **conditions):
        robot = load_robot(arm)
        self.robot = replace(robot, kp=kp * robot.kp, kd=kd * robot.kd)
        self.simulation = Simulation(self.robot, Conditions(rate_hz, **conditions))
        self.model = Model(self.robot.spec(rate_hz), threads=1)
        self.task = self.simulation.reference(cyclic(robot.space, 0))

    def run(self, step=None, reference=None):
        controller = self.model if step is None else Controller(step)
        return self.simulation.run(controller, self.task if reference is None else reference)

    def errors(self, cycles, step=None, reference=None):
        return np.array([self.run(step, reference).rms_mrad for _ in range(cycles)])

    def alone(self, cycles):
        return self.errors(cycles, FeedbackOnly().step)

    def pick_up(self):
        self.simulation.set_payload(self.robot.payload_kg)


class Controller:
    def __init__(self, step):
        self.step = step


def joint(name="j", **changes):
    ranges = {"position": [-1.5, 1.5], "velocity": 3, "acceleration": 12}
    return {"name": name, **ranges, "torque": 100, "kp": 800, "kd": 80, **changes}


def arm_spec(count=1, **changes):
    return {"arm": {"rate_hz": RATE, "joints": [joint(f"j{j}", **changes) for j in range(count)]}}


def sines(count, seconds=4.0):
    """Desired states that start at rest and repeat every 2 s."""
    phase, size = np.pi * np.arange(round(seconds * RATE))[:, None] / RATE, np.linspace(0.4, 0.2, count)
    return np.hstack(
        [size * (1 - np.cos(phase)), size * np.pi * np.sin(phase), size * np.pi**2 * np.cos(phase)]
    )


def needed(desired):
    """The point masses' inverse dynamics."""
    q, v, a = np.hsplit(desired, 3)
    return 2 * a + 3 * v + 20 * np.cos(q)


def swing(step, desired, *, most=np.inf, velocity_lag=0):
    """Drive point masses, integrated exactly for a held torque. Return their errors and the feedforwards."""
    count = desired.shape[1] // 3
    q, v, errors, outputs = desired[0, :count].copy(), np.zeros(count), [], []
    readings = [v] * velocity_lag
    for row in desired:
        readings.append(v)
        measured = readings[-1 - velocity_lag]
        errors.append(row[:count] - q)
        feedback = 800 * errors[-1] + 80 * (row[count : 2 * count] - measured)
        outputs.append(step(row, feedback, measured) + np.zeros(count))
        a = (np.clip(feedback + outputs[-1], -most, most) - 3 * v - 20 * np.cos(q)) / 2
        q, v = q + v / RATE + a / (2 * RATE**2), v + a / RATE
    return np.array(errors), np.array(outputs)


def rms(values):
    return np.sqrt(np.mean(np.square(values)))
