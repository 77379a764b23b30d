"""What MuJoCo itself makes of a file."""

import os
from pathlib import Path

import mujoco

from cmac_client.errors import BadFile
from cmac_service.export.twin import mjcf
from cmac_service.export.twin.elements import Element, parse
from cmac_service.spec.arm import Arm
from cmac_service.spec.robot_files.reading import quietly

_MESH_FORMATS = (".stl", ".obj", ".msh")


def load_fault(path: Path) -> str | None:
    """Why MuJoCo does not load a file, if it does not."""
    try:
        with quietly():
            mujoco.MjModel.from_xml_path(str(path))
    except ValueError as error:
        return " ".join(str(error).split())
    return None


def as_mjcf(root: Element, old: Path, new: Path, arm: Arm, notes: list[str]) -> str:
    """A URDF in the folder `old` as an MJCF in `new`, with motors and the shapes that MuJoCo reads."""
    lost = []
    for link in root.children("link"):
        for shape in link.children("visual", "collision"):
            for mesh in shape.walk("mesh"):
                if found := _find(mesh.get("filename"), old):
                    mesh.set(filename=str(found))
                else:
                    lost.append(mesh.get("filename"))
                    link.content.remove(shape)
    if lost:
        notes.append(
            f"{len(lost)} meshes are missing, or in a format that MuJoCo does not read, such as {lost[0]}"
        )
    kept = dict.fromkeys(("discardvisual", "fusestatic", "strippath"), "false")
    root.only("mujoco").only("compiler", meshdir=None, **kept)
    try:
        with quietly():
            spec = mujoco.MjSpec.from_string(str(root))
            _free_the_first_links(spec, spec.compile())
            document = parse(spec.to_xml())
    except ValueError as error:
        raise BadFile(
            f"MuJoCo cannot convert the URDF ({' '.join(str(error).split())}); write a .urdf"
        ) from None
    for mesh in document.walk("mesh"):
        mesh.set(file=Path(os.path.relpath(mesh.get("file"), new)).as_posix())
    mjcf.add_motors(document.children()[0], arm)
    return str(document)


def _free_the_first_links(spec: mujoco.MjSpec, model: mujoco.MjModel) -> None:
    """MuJoCo lets a link overlap its parent, unless that is fixed to the world. There it would jam."""
    shaped = [body for body in range(model.nbody) if model.body_geomnum[body]]
    for body in shaped:
        if (weld := model.body_weldid[body]) and not model.body_weldid[model.body_parentid[weld]]:
            for fixed in (other for other in shaped if not model.body_weldid[other]):
                spec.add_exclude(bodyname1=model.body(fixed).name, bodyname2=model.body(body).name)


def _find(address: str, folder: Path) -> Path | None:
    """A mesh by its path, or by the end of its package:// address in a folder above the robot's file."""
    scheme, _, rest = address.rpartition("://")
    mesh = Path(rest)
    places = [folder / mesh]
    if scheme == "package":
        places += [up / end for up in [folder, *folder.parents] for end in (mesh, Path(*mesh.parts[1:]))]
    return next(
        (place for place in places if place.suffix.lower() in _MESH_FORMATS and place.is_file()), None
    )
