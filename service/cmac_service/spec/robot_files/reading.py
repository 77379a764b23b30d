"""Read an MJCF or URDF file for its masses and joints alone, so that missing meshes do no harm."""

import logging
from pathlib import Path
from typing import NamedTuple
from xml.etree import ElementTree
from xml.sax.saxutils import quoteattr

import mujoco
import numpy as np

from cmac_client.errors import BadFile

MAX_BYTES = 32 * 2**20
MESH_FORMATS = {".stl", ".obj", ".msh"}
LEAST_MASS = 1e-6  # Stands in for the massless links that URDF puts between joints.


class RobotFile(NamedTuple):
    """A compiled robot, and what its file says that MuJoCo does not keep."""

    model: mujoco.MjModel
    speeds: dict[str, float]  # The joints' top speeds in rad/s or m/s, where a URDF states them.
    coupled: set[str]  # Joints that mimic another, or are mimicked.
    notes: list[str]  # What had to be left out.


def read_robot(path: Path) -> RobotFile:
    """Compile a robot's bodies, joints and drives. Raises `BadFile` with the cause and what to do."""
    # Left alone, MuJoCo prints its warnings and appends them to a file in the working folder.
    callers_handler = mujoco.get_mju_user_warning()
    mujoco.set_mju_user_warning(logging.getLogger(__name__).debug)
    try:
        root = _read_xml(path)
        speeds = _stated_speeds(root)
        spec = _parse_urdf(root) if root.tag == "robot" else _parse_mjcf(path)
        couplings = [tie for tie in spec.equalities if int(tie.type) == int(mujoco.mjtEq.mjEQ_JOINT)]
        coupled = {name for tie in couplings for name in (tie.name1, tie.name2)}
        _drop_all_but_mechanics(spec)
        lost = _keep_only_shapes_that_give_mass(spec, path)
        notes = [f"no inertial and no readable mesh, so taken as massless: {', '.join(lost)}"] if lost else []
        spec.compiler.balanceinertia = True
        spec.compiler.boundmass, spec.compiler.boundinertia = LEAST_MASS, LEAST_MASS**2
        return RobotFile(spec.compile(), speeds, coupled, notes)
    except BadFile:
        raise
    except OSError as error:
        raise BadFile(f"cannot read {path}: {error.strerror or error}") from None
    except (ElementTree.ParseError, ValueError, LookupError) as error:
        raise BadFile(f"cannot read {path} as MJCF or URDF: {' '.join(str(error).split())}") from None
    finally:
        mujoco.set_mju_user_warning(callers_handler)


def _read_xml(path: Path) -> ElementTree.Element:
    """The root of a URDF or an MJCF, without namespaces."""
    with path.open("rb") as file:
        content = file.read(MAX_BYTES + 1)
    if len(content) > MAX_BYTES:
        raise BadFile(f"{path} is larger than the limit of {MAX_BYTES >> 20} MiB for a robot's file")
    expand = f"{path} is a xacro template; expand it first: xacro {path.name} > robot.urdf"
    if path.suffix.lower() == ".xacro":
        raise BadFile(expand)
    root = ElementTree.fromstring(content.lstrip())
    if any("xacro}" in element.tag for element in root.iter()):
        raise BadFile(expand)
    for element in root.iter():
        element.tag = element.tag.rpartition("}")[2]
    if root.tag not in ("mujoco", "robot"):
        raise BadFile(
            f"{path} starts with <{root.tag}>; expected <mujoco> (MJCF) or <robot> (URDF). "
            "Export the robot as one of these"
        )
    return root


def _stated_speeds(root: ElementTree.Element) -> dict[str, float]:
    """MuJoCo has no place for them."""
    limits = {
        joint.get("name", ""): limit for joint in root.findall("joint") for limit in joint.findall("limit")
    }
    speeds = {name: float(limit.get("velocity", 0)) for name, limit in limits.items()}
    return {name: speed for name, speed in speeds.items() if 0 < speed < np.inf}


def _parse_mjcf(path: Path) -> mujoco.MjSpec:
    if path.suffix == ".xml":  # The only suffix by which `from_file` knows MJCF.
        return mujoco.MjSpec.from_file(str(path))
    return mujoco.MjSpec.from_string(f"<mujoco><include file={quoteattr(str(path.absolute()))}/></mujoco>")


def _parse_urdf(root: ElementTree.Element) -> mujoco.MjSpec:
    root[:] = [element for element in root if element.tag in ("link", "joint", "mujoco")]
    for link in root.findall("link"):
        unused = {"visual"} if link.find("inertial") is None else {"visual", "collision"}
        link[:] = [element for element in link if element.tag not in unused]
    for inertia in root.iterfind("link/inertial/inertia"):
        _make_physical(inertia)
    spec = mujoco.MjSpec.from_string(ElementTree.tostring(root, encoding="unicode"))
    spec.compiler.fusestatic = False
    return spec


def _make_physical(inertia: ElementTree.Element) -> None:
    """Placeholders and rounding leave many URDF tensors singular or indefinite, which MuJoCo refuses."""
    keys = np.array([["ixx", "ixy", "ixz"], ["ixy", "iyy", "iyz"], ["ixz", "iyz", "izz"]])
    moments, axes = np.linalg.eigh([[float(inertia.get(key, 0)) for key in row] for row in keys])
    tensor = axes * np.maximum(moments, 1e-6 * moments.max() + LEAST_MASS**2) @ axes.T
    inertia.attrib = {str(key): str(value) for key, value in zip(keys.flat, tensor.flat, strict=True)}


def _drop_all_but_mechanics(spec: mujoco.MjSpec) -> None:
    """Keep bodies, shapes, joints, keyframes' positions, and the joints' drives for their limits."""
    on_a_joint = int(mujoco.mjtTrn.mjTRN_JOINT)
    for element in [
        *spec.sensors,
        *(drive for drive in spec.actuators if int(drive.trntype) != on_a_joint),
        *spec.equalities,
        *spec.tendons,
        *spec.pairs,
        *spec.excludes,
        *spec.tuples,
        *spec.skins,
        *spec.lights,
        *spec.materials,
        *spec.textures,
    ]:
        spec.delete(element)
    for shape in [*spec.geoms, *spec.sites, *spec.meshes]:
        shape.material = ""
    for key in spec.keys:
        key.ctrl, key.act = [], []


def _keep_only_shapes_that_give_mass(spec: mujoco.MjSpec, path: Path) -> list[str]:
    """Returns the bodies whose mass depends on a mesh that cannot be had."""
    meshes = {mesh.name or Path(mesh.file).stem: mesh for mesh in spec.meshes}
    files = {name: _find(mesh.file, path.parent, spec.meshdir) for name, mesh in meshes.items() if mesh.file}
    always_from_shapes = spec.compiler.inertiafromgeom == int(
        mujoco.mjtInertiaFromGeom.mjINERTIAFROMGEOM_TRUE
    )
    lost = []
    for body in spec.bodies:
        gives_mass = body.parent is not None and (always_from_shapes or not body.explicitinertial)
        shapes = [shape for shape in body.geoms if gives_mass and files.get(shape.meshname, path)]
        if gives_mass and body.geoms and not shapes:
            lost.append(body.name)
        for shape in body.geoms:
            if shape not in shapes:
                spec.delete(shape)
    used = {shape.meshname for shape in spec.geoms}
    for name, mesh in meshes.items():
        if name not in used:
            spec.delete(mesh)
        elif mesh.file:
            mesh.name, mesh.file = name, str(files[name])
    for field in spec.hfields:
        spec.delete(field)
    spec.strippath = False
    return lost


def _find(address: str, folder: Path, mesh_folder: str) -> Path | None:
    """A mesh by its path, or by the end of its package:// address in a folder above the robot's file."""
    scheme, _, rest = address.rpartition("://")
    mesh, folder = Path(rest), folder.absolute()
    places = [folder / mesh_folder / mesh, folder / mesh_folder / mesh.name]
    if scheme == "package":
        places += [
            above / end for above in [folder, *folder.parents] for end in (mesh, Path(*mesh.parts[1:]))
        ]
    return next((place for place in places if place.suffix.lower() in MESH_FORMATS and place.is_file()), None)
