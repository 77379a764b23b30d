"""A user's own MJCF or URDF with the identified numbers in it. MuJoCo says where the file's bodies are."""

import re
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from tempfile import NamedTemporaryFile

import mujoco
import numpy as np

from cmac_client.errors import BadFile, BadInput
from cmac_service.arm.physical import Physical
from cmac_service.arm.possible import pseudo_inertia
from cmac_service.arm.rigid_body import INCLUDED, link_parameters, plan_tree
from cmac_service.export.twin import mjcf, urdf
from cmac_service.export.twin.converting import as_mjcf, load_fault
from cmac_service.export.twin.elements import Element, parse
from cmac_service.export.twin.inertias import Inertial, moved, placement, share_out
from cmac_service.kernels.jit import Matrix
from cmac_service.spec.arm import Arm
from cmac_service.spec.robot_files import describe_robot
from cmac_service.spec.robot_files.choosing import zero_pose
from cmac_service.spec.robot_files.joints import carriers, joint_name
from cmac_service.spec.robot_files.reading import LEAST_MASS, RobotFile, read_robot
from cmac_service.spec.textfile import open_text

_ALIKE = 1e-4  # m or rad between two frames, or a share of a link's largest parameter.
_THINNEST = 1e-3  # m. A body that the file leaves flat, or worse, becomes so thick.
_BARE = "export without --robot for a bare twin"
_OVERRIDES = ("inertiafromgeom", "settotalmass", "boundmass", "boundinertia")  # Of an MJCF's inertials.


def rewritten(path: Path, out: Path, arm: Arm, physical: Physical, notes: list[str]) -> str:
    """The text for `out`. It is read back first, and refused unless it holds the identified links."""
    stated, robot = _read_arm(path, arm), read_robot(path)
    _check_geometry(path, arm, stated)
    if any(coupling.kind != "motor" for coupling in stated.couplings):
        raise BadFile(f"a joint of {path} follows another in mid-chain, and so has no link to fill; {_BARE}")
    document, old, new = _read(path), path.resolve().parent, out.resolve().parent
    root, is_turned = document.children()[0], not np.allclose(arm.gravity, stated.gravity)
    if root.tag == "mujoco" and out.suffix.lower() == ".urdf":
        raise BadInput(f"a URDF cannot keep what is in the MJCF {path.name}; write an .xml, or {_BARE}")
    if root.tag == "robot":
        _edit_urdf(root, robot, arm, physical, notes)
        if out.suffix.lower() == ".urdf":
            urdf.relocate(root, old, new)
            if is_turned:
                notes.append(f"URDF holds no gravity; set your simulator's to {arm.gravity}")
        else:
            document, old = parse(as_mjcf(root, old, new, arm, notes)), new
            with _saved(document, out) as converted:
                root, robot = document.children()[0], read_robot(converted)
    if root.tag == "mujoco":
        _include(root, old, notes)
        _edit_mjcf(root, robot, arm, physical, notes)
        mjcf.set_shared_drives(root, arm, physical)
        mjcf.relocate(root, old, new)
        if is_turned:
            for option in root.children("option") or [root.add("option")]:
                option.set(gravity=arm.gravity)
    with _saved(document, out) as draft:
        _check_geometry(path, arm, written := _read_arm(draft, arm))
        errors = np.abs(link_parameters(written.links) - physical.links)[:, :10].max(axis=1)
        if (errors > _ALIKE * np.abs(physical.links[:, :10]).max(axis=1)).any():
            raise BadFile(f"{path} overrides the masses that are written into it; {_BARE}")
        if fault := load_fault(draft):
            if not load_fault(path):
                raise BadFile(
                    f"MuJoCo loads {path} but not its twin ({fault}); write it beside that, or {_BARE}"
                )
            notes.append(f"MuJoCo loads neither {path.name} nor its twin here: {fault}")
    return str(document)


def _read(path: Path) -> Element:
    with open_text(path, may_declare=True) as file:
        return parse(re.sub(r"""\A\s*(<\?xml[^>]*encoding\s*=\s*["'])[\w-]+""", r"\1utf-8", file.read()))


def _read_arm(path: Path, arm: Arm) -> Arm:
    return Arm(**describe_robot(path, [joint.name for joint in arm.joints]).spec["arm"])


@contextmanager
def _saved(document: Element, out: Path) -> Iterator[Path]:
    """Beside `out`, so that relative paths hold."""
    with NamedTemporaryFile(dir=out.parent, prefix=".", suffix=out.suffix.lower(), delete=False) as file:
        file.write(str(document).encode())
    try:
        yield Path(file.name)
    finally:
        Path(file.name).unlink()


def _check_geometry(path: Path, arm: Arm, stated: Arm) -> None:
    ours, theirs = plan_tree(arm), plan_tree(stated)
    differs = (np.abs(ours.frames - theirs.frames)[:, :INCLUDED].max(axis=1) > _ALIKE) | (
        ours.parents != theirs.parents
    )
    if differs.any():
        raise BadFile(
            f"the joint {arm.joints[differs.argmax()].name!r} lies elsewhere in {path} than in the model; "
            f"give the file that the model was made from, or {_BARE}"
        )


def _edit_urdf(root: Element, robot: RobotFile, arm: Arm, physical: Physical, notes: list[str]) -> None:
    links, joints = ({each.get("name"): each for each in root.children(tag)} for tag in ("link", "joint"))
    model = robot.model
    if "world" not in links and any(parent.get("link") == "world" for parent in root.walk("parent")):
        root.add("link", name="world")
    names = {body: name for body in range(1, model.nbody) if (name := model.body(body).name) in links}
    unsound = {body for body, name in names.items() if not urdf.is_sound(links[name])}
    for body, inertial in _inertials(robot, arm, physical, unsound).items():
        urdf.set_inertial(links[names[body]], inertial)
    for j, joint in enumerate(arm.joints):
        urdf.set_drive(joints[joint.name], physical, j)
    if repaired := [names[body] for body in sorted(unsound) if robot.stated.masses[body]]:
        notes.append(
            f"these links had an impossible inertia, and now have a possible one: {', '.join(repaired)}"
        )


def _edit_mjcf(root: Element, robot: RobotFile, arm: Arm, physical: Physical, notes: list[str]) -> None:
    model = robot.model
    bodies = [root, *(body for world in root.children("worldbody") for body in world.walk("body"))]
    if [body.get("name") for body in bodies[1:]] != [model.body(k).name for k in range(1, model.nbody)]:
        raise BadFile(
            f"the MJCF makes other bodies than it lists, by <attach>, <replicate> or fusestatic; {_BARE}"
        )
    overrides = [each for each in root.children("compiler") if any(map(each.get, _OVERRIDES))]
    for compiler in overrides:
        compiler.set(**dict.fromkeys(_OVERRIDES))
    restated = set(range(1, model.nbody)) if overrides else set()
    for body, inertial in _inertials(robot, arm, physical, restated).items():
        mjcf.set_inertial(bodies[body], inertial)
    # The identified numbers are the whole of it, so no compensation, spring or actuator may add to them.
    numbers = _numbers(robot, arm)
    lifted = [b for b in range(model.nbody) if model.body_gravcomp[b] and {*carriers(model, b)} & {*numbers}]
    for body in lifted:
        bodies[body].set(gravcomp=0)
    if lifted or model.jnt_stiffness[numbers].any():
        notes.append("the file's joint springs and gravcomp are off; the identified masses stand in for them")
    for j, number in enumerate(numbers):
        body = model.jnt_bodyid[number]
        joint = bodies[body].children("joint", "freejoint")[number - model.body_jntadr[body]]
        mjcf.set_drive(joint, arm, physical, j)
        if model.jnt_stiffness[number]:
            joint.set(stiffness=0, springdamper=(0, 0))
        for drive in (each for group in root.children("actuator") for each in group.children()):
            if arm.joints[j].name in (drive.get("joint"), drive.get("jointinparent")):
                drive.set(
                    **{key: 0 for key in ("armature", "damping") if getattr(model, f"actuator_{key}").any()}
                )


def _include(parent: Element, folder: Path, notes: list[str]) -> None:
    """Put the content of included files in their place."""
    for child in parent.children():
        if child.tag == "include":
            path, place = folder / child.get("file"), parent.content.index(child)
            _include(included := _read(path).children()[0], folder, notes)
            parent.content[place : place + 1] = included.content
            notes.append(f"{child.get('file')} is copied in, and no longer included")
        else:
            _include(child, folder, notes)


def _numbers(robot: RobotFile, arm: Arm) -> list[int]:
    numbers = {joint_name(robot.model, number): number for number in range(robot.model.njnt)}
    return [numbers[joint.name] for joint in arm.joints]


def _inertials(robot: RobotFile, arm: Arm, physical: Physical, restated: set[int]) -> dict[int, Inertial]:
    """For the bodies that change, and the `restated`. A link is shared among its bodies."""
    model, joints, pose = robot.model, _numbers(robot, arm), mujoco.MjData(robot.model)
    pose.qpos = zero_pose(robot, joints)
    mujoco.mj_kinematics(model, pose)
    attitudes = pose.xmat.reshape(-1, 3, 3)
    frames = [placement(*each) for each in zip(pose.xpos, attitudes, strict=True)]
    restated = restated | {body for body in model.jnt_bodyid.tolist() if not robot.stated.masses[body]}
    parts = {
        b: _possible(robot, pose, b) for b in range(model.nbody) if robot.stated.masses[b] or b in restated
    }
    changed = {body: parts[body] for body in restated}
    owners = {body: next((j for j in carriers(model, body) if j in joints), None) for body in parts}
    for joint, link in zip(joints, pseudo_inertia(physical.links), strict=True):
        if not (members := [body for body, owner in owners.items() if owner == joint]):
            raise BadFile(
                f"the joint {joint_name(model, joint)!r} moves no body of its own to hold a mass; {_BARE}"
            )
        members.sort(key=lambda body: body != model.jnt_bodyid[joint])
        whole = moved(link, placement(pose.xanchor[joint], attitudes[model.jnt_bodyid[joint]]))
        shares = zip(members, share_out(whole, [parts[body] for body in members]), strict=True)
        changed |= {body: share for body, share in shares if share is not parts[body]}
    return {
        body: Inertial.of(moved(each, np.asarray(np.linalg.inv(frames[body]))))
        for body, each in changed.items()
    }


def _possible(robot: RobotFile, pose: mujoco.MjData, body: int) -> Matrix:
    """A body's pseudo-inertia in the world's frame: the file's, if that is possible."""
    mass, moments = max(robot.stated.masses[body], 2 * LEAST_MASS), robot.stated.moments[body]
    spreads = moments.sum() / 2 - moments
    spreads = np.where(spreads > 1e-9 * moments.sum(), spreads, mass * _THINNEST**2)
    return moved(np.diag([*spreads, mass]), placement(pose.xipos[body], pose.ximat[body].reshape(3, 3)))
