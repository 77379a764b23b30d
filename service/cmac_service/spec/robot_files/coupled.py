"""A file's couplings among the chosen joints: those that the spec holds, names as left out, or refuses."""

from collections.abc import Sequence
from itertools import compress
from typing import Any

import mujoco
import numpy as np

from cmac_client.errors import Unsupported
from cmac_service.spec.coupling import MAX_COUPLINGS
from cmac_service.spec.robot_files.choosing import find_fingers, zero_pose
from cmac_service.spec.robot_files.joints import HINGE, carriers, joint_name
from cmac_service.spec.robot_files.robot import Coupling, RobotFile

Entry = dict[str, Any]

_COAXIAL = 1e-5  # rad and m between two axes.


def spec_couplings(
    robot: RobotFile, joints: Sequence[int], described: Sequence[Entry]
) -> tuple[list[Entry], list[str]]:
    """The entries of `arm.couplings`, and a note for each that is left out. `described` are the joints'."""
    chosen = {entry["name"]: entry for entry in described}
    held_fingers, entries, notes = find_fingers(robot) - chosen.keys(), list[Entry](), []
    moving = _moving(robot, set(chosen))
    for coupling in robot.couplings:
        first = coupling.joints[0]
        if coupling.kind == "motor" and coupling.ratios and len(entries) < MAX_COUPLINGS:
            pairs = zip(coupling.joints, coupling.ratios, strict=True)
            entry = {"kind": "motor", "joints": (ratios := {j: r for j, r in pairs if r and j in chosen})}
            if len(ratios) > 1 and entry not in entries:
                entries.append(entry)
        elif coupling.kind == "tie" and first in moving and (carried := _carried(robot, joints, first)):
            entries.append(_linkage(robot, joints, coupling, carried, chosen))
            if mass := robot.stated.masses[robot.model.jnt_bodyid[carried[0][0]]]:
                notes.append(f"{coupling}; its {mass:.3g} kg are taken to move with {coupling.joints[1]}")
        elif not held_fingers.issuperset(coupling.joints):
            notes.append(f"{coupling}; the spec cannot hold that")
    return entries, notes


def _moving(robot: RobotFile, chosen: set[str]) -> set[str]:
    """The followers that are not chosen, and move with a joint that is."""
    ties, moving = [tie for tie in robot.couplings if tie.kind == "tie"], set(chosen)
    for tie in ties * len(ties):  # A follower may follow a follower.
        if moving.intersection(compress(tie.joints[1:], tie.ratios[1:]) if tie.ratios else tie.joints[1:]):
            moving.add(tie.joints[0])
    return moving - chosen


def _carried(robot: RobotFile, joints: Sequence[int], follower: str) -> list[tuple[int, int]]:
    """The follower's number, with that of each chosen joint that it carries with no other between."""
    model, found = robot.model, []
    for joint in joints:
        above = (j for j in carriers(model, model.jnt_bodyid[joint]) if j < joint)
        nearest = next((j for j in above if j in joints or joint_name(model, j) == follower), None)
        found += [(nearest, joint)] if nearest is not None and nearest not in joints else []
    return found


def _linkage(
    robot: RobotFile, joints: Sequence[int], tie: Coupling, carried: list[tuple[int, int]], chosen: Entry
) -> Entry:
    """A follower on the next joint's axis only adds to that one's angle, as a parallelogram's does.

    Any other in mid-chain is refused: held still, it would put every link beyond it in the wrong place.
    """
    model, pose, pair = robot.model, mujoco.MjData(robot.model), list(carried[0])
    pose.qpos = zero_pose(robot, joints)
    mujoco.mj_kinematics(model, pose)
    (follower, name), (axis, other) = (joint_name(model, j) for j in pair), pose.xaxis[pair]
    apart = np.cross(axis, [other, *np.diff(pose.xanchor[pair], axis=0)])
    parent = chosen[name]["link"].get("parent")
    is_coaxial = (model.jnt_type[pair] == HINGE).all() and np.abs(apart).max() < _COAXIAL
    if not (is_coaxial and len(carried) == 1 and tie.ratios and tie.joints[1:] == (parent,)):
        raise Unsupported(
            f"{tie}, and {follower!r} carries {name!r}. A spec has one link for each joint, so it cannot "
            f"hold that. Choose only the joints before {follower!r}, or do without geometry: fit without "
            "--robot, or write the joints' limits yourself"
        )
    ratio = -tie.ratios[1] * round(float(axis @ other))
    ends = np.sort(ratio * np.array(chosen[parent]["position"])) + chosen[name]["position"]
    return {"kind": "linkage", "joints": {parent: ratio, name: 1.0}, "position": ends.tolist()}
