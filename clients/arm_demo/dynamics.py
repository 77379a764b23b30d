"""What an arm's rigid-body model says along a trajectory."""

import mujoco
import numpy as np

from arm_demo.chain import NO_MASS, PAYLOAD
from arm_demo.trajectories import Array

PAYLOAD_DENSITY = 2700.0  # An aluminium ball, in kg/m³.


def set_payload(model: mujoco.MjModel, kg: float) -> None:
    """Give the tip's load this mass, in kg."""
    radius = (3 * kg / (4 * np.pi * PAYLOAD_DENSITY)) ** (1 / 3)
    model.body(PAYLOAD).mass = kg + NO_MASS
    model.body(PAYLOAD).inertia = 0.4 * kg * radius**2 + NO_MASS
    mujoco.mj_setConst(model, mujoco.MjData(model))


def inertias(model: mujoco.MjModel, desired: Array) -> Array:
    """The mass matrix at each desired state."""
    data, matrices = mujoco.MjData(model), np.empty((len(desired), model.nv, model.nv))
    for row, matrix in zip(desired, matrices, strict=True):
        data.qpos[:] = row[: model.nv]
        mujoco.mj_fwdPosition(model, data)
        mujoco.mj_fullM(model, data, matrix)
    return matrices


class InverseDynamics:
    """The torque that a desired state needs, with the joints' friction."""

    def __init__(self, model: mujoco.MjModel) -> None:
        self._model, self._data = model, mujoco.MjData(model)

    def __call__(self, desired: Array) -> Array:
        data = self._data
        data.qpos[:], data.qvel[:], data.qacc[:] = desired.reshape(3, -1)
        mujoco.mj_inverse(self._model, data)
        return np.array(data.qfrc_inverse)
