"""Cut the serial arm out of a model that may also hold a gripper, a floating base or a whole scene."""

from collections.abc import Sequence
from typing import NamedTuple

import mujoco
import numpy as np

from cmac_service.spec.robot_files.joints import carriers, drives, movable_joints, rotor_inertia

PAYLOAD = "payload"  # The body at the tip that carries the load.
NO_MASS = 1e-9  # MuJoCo refuses a true zero.
FILTERS = int(mujoco.mjtDyn.mjDYN_FILTER), int(mujoco.mjtDyn.mjDYN_FILTEREXACT)


class Servo(NamedTuple):
    """A position servo, as its joint feels it."""

    kp: float  # Nm/rad
    kd: float  # Nm·s/rad
    smoothing_s: float  # The time constant of its filter on the command.


def arm_joints(model: mujoco.MjModel) -> list[int]:
    """The longest run of hinges and slides from the world outwards, less the fingers at its end."""
    movable = movable_joints(model)
    paths = [
        [j for j in movable if j <= last and j in carriers(model, model.jnt_bodyid[last])] for last in movable
    ]
    longest = max(paths, key=len)
    # A fork in the outer half is a hand. One in the inner half is a second arm, a head or a wheel.
    forks = [len(set(path) & set(longest)) for path in paths if path[-1] not in longest]
    return longest[: min((fork for fork in forks if 2 * fork > len(longest)), default=len(longest))]


def bare_arm(model: mujoco.MjModel, joints: Sequence[int]) -> mujoco.MjSpec:
    """A copy with the arm's masses and `joints`, and a place for a payload. Other joints are locked."""
    rest = mujoco.MjData(model)
    mujoco.mj_kinematics(model, rest)
    mujoco.mj_comPos(model, rest)
    arm = mujoco.MjSpec()
    arm.compiler.degree = False
    arm.option.gravity = model.opt.gravity
    root, last = model.jnt_bodyid[joints[0]], model.jnt_bodyid[joints[-1]]
    copies = {root: arm.worldbody.add_body(pos=rest.xpos[root], quat=rest.xquat[root])}
    for body in range(root + 1, model.nbody):
        if parent := copies.get(model.body_parentid[body]):
            copies[body] = parent.add_body(pos=model.body_pos[body], quat=model.body_quat[body])
    for body, copy in copies.items():
        copy.explicitinertial = True
        copy.mass = max(model.body_mass[body], NO_MASS)
        copy.inertia = model.body_inertia[body] + NO_MASS
        copy.ipos, copy.iquat = model.body_ipos[body], model.body_iquat[body]
        copy.gravcomp = model.body_gravcomp[body]
    for joint in joints:
        _copy_joint(model, joint, copies[model.jnt_bodyid[joint]])
    # The tip lies as far beyond the last link's centre of mass as the last joint lies before it.
    tip = 2 * rest.subtree_com[last] - rest.xanchor[joints[-1]]
    local = rest.xmat[last].reshape(3, 3).T @ (tip - rest.xpos[last])
    copies[last].add_body(
        name=PAYLOAD, pos=local, explicitinertial=True, mass=NO_MASS, ipos=[0, 0, 0], inertia=[NO_MASS] * 3
    )
    return arm


def stated_servo(model: mujoco.MjModel, joint: int) -> Servo | None:
    """The joint's position actuator, if it has one."""
    for drive, gear in drives(model, joint):
        _, stiffness, damping = -(gear**2) * model.actuator_biasprm[drive, :3]
        if model.actuator_biastype[drive] == int(mujoco.mjtBias.mjBIAS_AFFINE) and stiffness > 0:
            is_filtered = model.actuator_dyntype[drive] in FILTERS
            return Servo(stiffness, damping, model.actuator_dynprm[drive, 0] if is_filtered else 0.0)
    return None


def _copy_joint(model: mujoco.MjModel, joint: int, body: mujoco.MjsBody) -> None:
    dof, position = model.jnt_dofadr[joint], model.jnt_qposadr[joint]
    copy = body.add_joint(
        type=mujoco.mjtJoint(model.jnt_type[joint]),
        pos=model.jnt_pos[joint],
        axis=model.jnt_axis[joint],
        ref=model.qpos0[position],
        springref=model.qpos_spring[position],
        armature=rotor_inertia(model, joint),
        frictionloss=model.dof_frictionloss[dof],
    )
    copy.stiffness[:] = model.jnt_stiffness[joint], *model.jnt_stiffnesspoly[joint]
    copy.damping[:] = model.dof_damping[dof], *model.dof_dampingpoly[dof]
    for drive, gear in drives(model, joint):  # MuJoCo scales every order by the gear's square.
        copy.damping[:] += gear**2 * np.r_[model.actuator_damping[drive], model.actuator_dampingpoly[drive]]
