"""Read an MJCF or URDF file for its masses and joints alone."""

from pathlib import Path

import mujoco


def read_model(path: Path) -> tuple[mujoco.MjModel, list[str]]:
    return mujoco.MjModel.from_xml_path(str(path)), []
