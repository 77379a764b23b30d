"""A robot's file as the arm form, with usual values for the limits that the file does not state."""

import math
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import mujoco
import numpy as np

from cmac_service.spec.geometry import EARTH
from cmac_service.spec.robot_files.joints import SLIDE, carriers, choose_joints, joint_name, stated_torque
from cmac_service.spec.robot_files.links import links_of
from cmac_service.spec.robot_files.reading import LEAST_MASS, read_robot

# Motion outside a range is clamped, which costs more than a loose range does, so these are generous.
TURNING_SPEED, SLIDING_SPEED = 4.0, 1.0  # rad/s and m/s.
RAMP_S = 0.1  # From rest to top speed. No format states an acceleration.
SLIDING_REACH = 2.0  # m, to either side.
HEADROOM = 2.0  # A missing torque limit is this many times what the links need,
MASSLESS_TORQUE = 50.0  # or this, in Nm or N, if the file has no masses either.


def describe(
    path: Path, names: Sequence[str] | None
) -> tuple[dict[str, Any], dict[str, list[str]], list[str]]:
    """The spec, each joint's guessed keys, and notes on what was left out."""
    robot = read_robot(path)
    model, notes = robot.model, list(robot.notes)
    joints = choose_joints(model, names, robot.coupled)
    entries, guessed = [], {}
    for joint, link in zip(joints, links_of(model, joints), strict=True):
        name, slides = joint_name(model, joint), bool(model.jnt_type[joint] == SLIDE)
        limited, torque = bool(model.jnt_limited[joint]), stated_torque(model, joint)
        reach = SLIDING_REACH if slides else math.pi
        speed = robot.speeds.get(name) or (SLIDING_SPEED if slides else TURNING_SPEED)
        stated = {
            "position": limited or not slides,
            "velocity": name in robot.speeds,
            "acceleration": False,
            "torque": math.isfinite(torque),
        }
        guessed[name] = [key for key, is_stated in stated.items() if not is_stated]
        entries.append(
            {
                "name": name,
                "position": model.jnt_range[joint].tolist() if limited else [-reach, reach],
                "velocity": speed,
                "acceleration": float(f"{speed / RAMP_S:.3g}"),
                "torque": torque if stated["torque"] else _ample_torque(model, joint, speed / RAMP_S),
                **({"sliding": True} if slides else {} if limited else {"periodic": True}),
                "link": link,
            }
        )
    arm: dict[str, Any] = {}
    if model.opt.gravity.any() and tuple(model.opt.gravity) != EARTH:  # Zero only mimics compensation.
        arm["gravity"] = model.opt.gravity.tolist()
    depths = [len(set(joints).intersection(carriers(model, model.jnt_bodyid[joint]))) for joint in joints]
    if depths[-1] < max(depths):
        arm["payload_joint"] = entries[depths.index(max(depths))]["name"]
    if held := [joint_name(model, joint) for joint in range(model.njnt) if joint not in joints]:
        notes.append(f"held fixed: {', '.join(held)}")
    return {"arm": arm | {"joints": entries}}, guessed, notes


def _ample_torque(model: mujoco.MjModel, joint: int, acceleration: float) -> float:
    """Enough to lift and to accelerate all that the joint carries, stretched out, in any direction."""
    pose = mujoco.MjData(model)
    mujoco.mj_kinematics(model, pose)
    levers, need = {}, model.dof_armature[model.jnt_dofadr[joint]] * acceleration
    for body in range(model.jnt_bodyid[joint], model.nbody):
        parent = model.body_parentid[body]
        if body == model.jnt_bodyid[joint]:
            levers[body] = np.linalg.norm(pose.xpos[body] - pose.xanchor[joint])
        elif parent in levers:
            levers[body] = levers[parent] + np.linalg.norm(model.body_pos[body])
        if body in levers and model.body_mass[body] > LEAST_MASS:
            slides = model.jnt_type[joint] == SLIDE
            lever = 1.0 if slides else levers[body] + np.linalg.norm(model.body_ipos[body])
            need += model.body_mass[body] * lever * (-EARTH[2] + lever * acceleration)
            need += 0.0 if slides else model.body_inertia[body].max() * acceleration
    return float(f"{HEADROOM * need:.2g}") or MASSLESS_TORQUE
