"""An arm in MuJoCo whose gains are far too soft to carry it, and a hand that can guide it."""

from dataclasses import replace
from functools import cache
from itertools import pairwise

import mujoco
import numpy as np

from arm_demo.dynamics import set_payload
from arm_demo.robot import load_robot
from arm_demo.trajectories import wandering
from cmac_service import Model

RATE_HZ, SUBSTEPS = 250, 2
BANDWIDTH = 10.0  # rad/s. On PD alone, the tips of the built-in arms sag by 10 cm and more.
NOISE = 2e-5, 2e-3  # Of a measured position and velocity.


@cache
def soft_robot(source):
    robot = load_robot(source)
    return replace(robot, kp=robot.inertia * BANDWIDTH**2, kd=2 * BANDWIDTH * robot.inertia)


class SoftArm:
    """It starts at rest at `start`, or at home. A command acts one tick late."""

    def __init__(self, source, start=None, payload=0.0, noise=NOISE, seed=0):
        self.robot = soft_robot(source)
        self.model = self.robot.arm.compile()
        self.model.opt.timestep = 1 / (RATE_HZ * SUBSTEPS)
        set_payload(self.model, payload)
        self.data, self._posed = mujoco.MjData(self.model), mujoco.MjData(self.model)
        self.data.qpos[:] = self.robot.space.home if start is None else start
        self._command = self.gravity(self.data.qpos)  # Its brakes have held it until now.
        self._noise, self._random = np.array(noise)[:, None], np.random.default_rng(seed)

    def measure(self):
        """Position and velocity."""
        return [self.data.qpos, self.data.qvel] + self._noise * self._random.standard_normal(
            (2, self.model.nv)
        )

    def apply(self, torque, outside=0.0):
        self.data.qfrc_applied[:], self._command = self._command + outside, torque
        mujoco.mj_step(self.model, self.data, SUBSTEPS)

    def track(self, desired, step, seen=1.0, **told):
        """One tick of PD plus `step`, which sees `seen` times the velocity. Gives both torques."""
        (q, v), (goal, speed, _) = self.measure(), desired.reshape(3, -1)
        feedback = self.robot.kp * (goal - q) + self.robot.kd * (speed - seen * v)
        feedforward = step(desired, feedback, seen * v, position=q, **told)
        self.apply(feedback + feedforward)
        return feedback, feedforward

    def tip(self, q=None):
        """The last link's center, in m, now or at `q`."""
        self._posed.qpos[:] = self.data.qpos if q is None else q
        mujoco.mj_kinematics(self.model, self._posed)
        return self._posed.xipos[-1].copy()

    def gravity(self, q):
        self._posed.qpos[:] = q
        mujoco.mj_forward(self.model, self._posed)
        return self._posed.qfrc_bias.copy()

    def friction(self, v):
        return self.model.dof_frictionloss * np.tanh(v / 0.01) + self.model.dof_damping * v

    def torque(self, desired):
        """The exact inverse dynamics."""
        (q, v, a), data, inertial = desired.reshape(3, -1), self._posed, np.empty(self.model.nv)
        data.qpos[:], data.qvel[:] = q, v
        mujoco.mj_forward(self.model, data)
        mujoco.mj_mulM(self.model, data, inertial, a)
        data.qvel[:] = 0
        return inertial + data.qfrc_bias + self.friction(v)


def moves(poses, seconds):
    """Rows of desired states, from each pose to the next in so many seconds, with the least jerk."""
    s = np.arange(round(seconds * RATE_HZ))[:, None] / (seconds * RATE_HZ)
    shape = 10 * s**3 - 15 * s**4 + 6 * s**5, 30 * (s * (1 - s)) ** 2, 60 * s * (1 - s) * (1 - 2 * s)
    return np.vstack([
        np.hstack([a + (b - a) * shape[0], (b - a) * shape[1] / seconds, (b - a) * shape[2] / seconds**2])
        for a, b in pairwise(poses)
    ])  # fmt: skip


def poses(source, count, seed, share=1.0):
    """Drawn from that share of the workspace. The spec's ranges are 1.25 times as wide."""
    home, reach = soft_robot(source).space
    return home + share * reach * np.random.default_rng([seed, 7]).uniform(-1, 1, (count, len(home)))


@cache
def trained(source, geometry=True, through="step", seconds=30, seed=0):
    """A model that has seen the arm wander: in its loop, or afterwards as the rows that `fit` would make."""
    robot = soft_robot(source)
    rows = wandering(robot.space, seed)(np.arange(seconds * RATE_HZ) / RATE_HZ)
    arm, model = SoftArm(source, rows[0, : len(robot.kp)]), Model(robot.spec(RATE_HZ, geometry=geometry))
    states, torques = [], []
    for row in rows:
        states.append(np.append(arm.data.qpos, arm.data.qvel))
        arm.track(row, model.step)
        torques.append(arm.data.qfrc_applied.copy())
    if through == "fit":
        model, states = Model(model.spec), np.array(states)
        accelerations = np.diff(np.hsplit(states, 2)[1], axis=0) * RATE_HZ
        model.update(np.hstack([(states[1:] + states[:-1]) / 2, accelerations]), torques[:-1], dt=1 / RATE_HZ)
    return model
