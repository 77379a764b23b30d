"""A compiled model's joints: their names, what carries them, what drives them, and which make the arm."""

from collections import Counter
from collections.abc import Collection, Sequence

import mujoco
import numpy as np

from cmac_client.errors import BadFile, BadInput
from cmac_service.spec.arm import MAX_JOINTS

HINGE, SLIDE = int(mujoco.mjtJoint.mjJNT_HINGE), int(mujoco.mjtJoint.mjJNT_SLIDE)


def joint_name(model: mujoco.MjModel, joint: int) -> str:
    """Its name in the file, or else `joint_` and its number from 1."""
    return str(model.joint(joint).name or f"joint_{joint + 1}")


def movable_joints(model: mujoco.MjModel) -> list[int]:
    """Those that turn or slide. A robot without any is refused."""
    movable = [j for j in range(model.njnt) if model.jnt_type[j] in (HINGE, SLIDE)]
    if not movable:
        raise BadFile("the robot has no hinge or slide joint; expected an arm")
    return movable


def carriers(model: mujoco.MjModel, body: int) -> list[int]:
    """The joints that move a body, from the body towards the base."""
    joints: list[int] = []
    while body:
        first = model.body_jntadr[body]
        joints += reversed(range(first, first + model.body_jntnum[body]))
        body = model.body_parentid[body]
    return joints


def choose_joints(model: mujoco.MjModel, names: Sequence[str] | None, coupled: Collection[str]) -> list[int]:
    """The named joints in that order. Without names, all that are not `coupled` or carry one that is not."""
    known = {joint_name(model, j): j for j in movable_joints(model)}
    listed = ", ".join(known)
    if names is None:
        free = [j for name, j in known.items() if name not in coupled] or list(known.values())
        needed = {carrier for j in free for carrier in carriers(model, model.jnt_bodyid[j])}
        names = [name for name, j in known.items() if j in needed]
    if isinstance(names, str) or not 0 < len(names) <= MAX_JOINTS:
        raise BadInput(f"choose a list of 1 to {MAX_JOINTS} joints; the robot has {len(known)}: {listed}")
    for name, count in Counter(names).items():
        if name not in known:
            raise BadInput(f"the robot has no turning or sliding joint {name!r}; it has {listed}")
        if count > 1:
            raise BadInput(f"the joint {name!r} is chosen {count} times")
    return [known[name] for name in names]


def drives(model: mujoco.MjModel, joint: int) -> list[tuple[int, float]]:
    """Each actuator on the joint, with its gear ratio."""
    on_a_joint = model.actuator_trntype == int(mujoco.mjtTrn.mjTRN_JOINT)
    found = np.flatnonzero(on_a_joint & (model.actuator_trnid[:, 0] == joint))
    return [(int(drive), float(model.actuator_gear[model.actuator_outadr[drive], 0])) for drive in found]


def rotor_inertia(model: mujoco.MjModel, joint: int) -> float:
    """The joint's armature and its actuators', as the joint feels them, in kg·m² or kg."""
    geared = sum(gear**2 * model.actuator_armature[drive] for drive, gear in drives(model, joint))
    return float(model.dof_armature[model.jnt_dofadr[joint]] + geared)


def stated_torque(model: mujoco.MjModel, joint: int) -> float:
    """The tightest limit that the file puts on a joint's torque, in Nm or N; infinite if there is none."""
    driven = [_strength(model, drive) * abs(gear) for drive, gear in drives(model, joint)]
    own = np.abs(model.jnt_actfrcrange[joint]).max() if model.jnt_actfrclimited[joint] else np.inf
    return float(min(own, sum(driven) or np.inf))


def _strength(model: mujoco.MjModel, drive: int) -> float:
    force = np.abs(model.actuator_forcerange[drive]).max() if model.actuator_forcelimited[drive] else np.inf
    control = model.actuator_ctrladr[drive]
    if (
        model.actuator_biastype[drive] == int(mujoco.mjtBias.mjBIAS_NONE)
        and model.actuator_ctrllimited[control]
    ):
        command = np.abs(model.actuator_ctrlrange[control]).max()
        force = min(force, command * abs(model.actuator_gainprm[drive, 0]))
    return float(force)
