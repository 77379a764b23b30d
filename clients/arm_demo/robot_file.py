"""Read an MJCF or URDF file for its masses and joints alone, so that missing meshes do no harm."""

import logging
from pathlib import Path
from xml.etree import ElementTree
from xml.sax.saxutils import quoteattr

import mujoco
import numpy as np

from cmac_client.errors import BadFile

MESH_FORMATS = {".stl", ".obj", ".msh"}
LEAST_MASS = 1e-6  # Stands in for the massless links that URDF puts between joints.

# Left alone, MuJoCo prints its warnings and appends them to a file in the working folder.
mujoco.set_mju_user_warning(logging.getLogger(__name__).debug)


def read_model(path: Path) -> tuple[mujoco.MjModel, list[str]]:
    """The compiled model, and notes on what had to be left out."""
    try:
        spec = _parse(path)
        notes = ["couplings between joints are not simulated"] if spec.equalities else []
        _drop_all_but_mechanics(spec)
        if lost := _keep_only_shapes_that_give_mass(spec, path):
            notes.append(f"no inertial and no readable mesh, so taken as massless: {', '.join(lost)}")
        spec.compiler.balanceinertia = True
        spec.compiler.boundmass, spec.compiler.boundinertia = LEAST_MASS, LEAST_MASS**2
        return spec.compile(), notes
    except BadFile:
        raise
    except (ElementTree.ParseError, ValueError) as error:
        raise BadFile(f"cannot read {path} as MJCF or URDF: {' '.join(str(error).split())}") from None


def _parse(path: Path) -> mujoco.MjSpec:
    root = ElementTree.fromstring(path.read_bytes().lstrip())
    if any("xacro}" in element.tag for element in root.iter()):
        raise BadFile(f"{path} is a xacro template; expand it first: xacro {path.name} > robot.urdf")
    for element in root.iter():
        element.tag = element.tag.rpartition("}")[2]
    if root.tag == "mujoco":
        if path.suffix == ".xml":  # The only suffix by which `from_file` knows MJCF.
            return mujoco.MjSpec.from_file(str(path))
        wrapper = f"<mujoco><include file={quoteattr(str(path.absolute()))}/></mujoco>"
        return mujoco.MjSpec.from_string(wrapper)
    if root.tag != "robot":
        raise BadFile(f"{path} starts with <{root.tag}>; expected <mujoco> (MJCF) or <robot> (URDF)")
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
