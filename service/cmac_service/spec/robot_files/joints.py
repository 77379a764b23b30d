"""A compiled model's joints: their names, what carries them, and what drives them."""

import mujoco
import numpy as np

from cmac_client.errors import BadFile

HINGE, SLIDE = int(mujoco.mjtJoint.mjJNT_HINGE), int(mujoco.mjtJoint.mjJNT_SLIDE)
FREE = int(mujoco.mjtJoint.mjJNT_FREE)
_ON_A_JOINT = [int(mujoco.mjtTrn.mjTRN_JOINT), int(mujoco.mjtTrn.mjTRN_JOINTINPARENT)]
_DYNAMICS = mujoco.mjtDyn
_FOLLOWING = [
    int(kind) for kind in (_DYNAMICS.mjDYN_NONE, _DYNAMICS.mjDYN_FILTER, _DYNAMICS.mjDYN_FILTEREXACT)
]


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


def drives(model: mujoco.MjModel, joint: int) -> list[tuple[int, float]]:
    """Each actuator on the joint, with its gear ratio."""
    on_a_joint = np.isin(model.actuator_trntype, _ON_A_JOINT)
    found = np.flatnonzero(on_a_joint & (model.actuator_trnid[:, 0] == joint))
    return [(int(drive), float(model.actuator_gear[model.actuator_outadr[drive], 0])) for drive in found]


def rotor_inertia(model: mujoco.MjModel, joint: int) -> float:
    """The joint's armature and its actuators', as the joint feels them, in kg·m² or kg."""
    geared = sum(gear**2 * model.actuator_armature[drive] for drive, gear in drives(model, joint))
    return float(model.dof_armature[model.jnt_dofadr[joint]] + geared)


def tendon_ratios(model: mujoco.MjModel, tendon: int) -> dict[int, float]:
    """Each joint of a fixed tendon, with its coefficient. A tendon that runs through sites has none."""
    ratios: dict[int, float] = {}
    for wrap in range(model.tendon_adr[tendon], model.tendon_adr[tendon] + model.tendon_num[tendon]):
        if model.wrap_type[wrap] == int(mujoco.mjtWrap.mjWRAP_JOINT):
            joint = int(model.wrap_objid[wrap])
            ratios[joint] = ratios.get(joint, 0.0) + float(model.wrap_prm[wrap])
    return ratios


def stated_torque(model: mujoco.MjModel, joint: int) -> float:
    """The limit that the file puts on a joint's torque, in Nm or N; infinite if there is none.

    Several actuators on one joint are a motor's modes of control, so the strongest counts, and not their sum.
    """
    own = np.abs(model.jnt_actfrcrange[joint]).max() if model.jnt_actfrclimited[joint] else np.inf
    return float(min(own, max(strengths(model, joint), default=np.inf)))


def strengths(model: mujoco.MjModel, joint: int) -> list[float]:
    """The most that each actuator with a limit gives the joint, directly or through a fixed tendon."""
    found = [_force(model, drive) * abs(gear) for drive, gear in drives(model, joint)]
    for drive in np.flatnonzero(model.actuator_trntype == int(mujoco.mjtTrn.mjTRN_TENDON)).tolist():
        tendon, gear = model.actuator_trnid[drive, 0], model.actuator_gear[model.actuator_outadr[drive], 0]
        most = (
            np.abs(model.tendon_actfrcrange[tendon]).max() if model.tendon_actfrclimited[tendon] else np.inf
        )
        ratio = tendon_ratios(model, tendon).get(joint, 0.0)
        found.append(min(_force(model, drive), float(most)) * abs(float(gear) * ratio))
    return [strength for strength in found if 0 < strength < np.inf]


def _force(model: mujoco.MjModel, drive: int) -> float:
    """Zero if its group is disabled. A command's range counts only where the force is a multiple of it."""
    if 0 <= (group := int(model.actuator_group[drive])) <= 30 and model.opt.disableactuator >> group & 1:
        return 0.0
    force = np.abs(model.actuator_forcerange[drive]).max() if model.actuator_forcelimited[drive] else np.inf
    has_fixed_gain = model.actuator_gaintype[drive] == int(mujoco.mjtGain.mjGAIN_FIXED)
    if has_fixed_gain and model.actuator_biastype[drive] == int(mujoco.mjtBias.mjBIAS_NONE):
        control, gain = model.actuator_ctrladr[drive], abs(model.actuator_gainprm[drive, 0])
        is_clamped = not model.opt.disableflags & int(mujoco.mjtDisableBit.mjDSBL_CLAMPCTRL)
        if is_clamped and model.actuator_ctrllimited[control] and model.actuator_dyntype[drive] in _FOLLOWING:
            force = min(force, gain * np.abs(model.actuator_ctrlrange[control]).max())
        if model.actuator_actlimited[drive]:
            force = min(force, gain * np.abs(model.actuator_actrange[drive]).max())
    return float(force)
