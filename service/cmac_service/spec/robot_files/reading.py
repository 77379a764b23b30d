"""Read an MJCF or URDF file for its masses and joints alone, so that missing meshes do no harm."""

import logging
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from xml.parsers.expat import ExpatError

import mujoco

from cmac_client.errors import BadFile
from cmac_service.spec.robot_files.document import read_document
from cmac_service.spec.robot_files.mjcf import read_mjcf
from cmac_service.spec.robot_files.robot import LEAST_MASS, RobotFile
from cmac_service.spec.robot_files.urdf import read_urdf

__all__ = ["LEAST_MASS", "RobotFile", "quietly", "read_robot"]


def read_robot(path: Path) -> RobotFile:
    """Compile a robot's bodies, joints and drives. Raises `BadFile` with the cause and what to do."""
    try:
        root, text = read_document(path)
        with quietly():
            return read_urdf(root) if root.tag == "robot" else read_mjcf(path, text)
    except BadFile:
        raise
    except OSError as error:
        raise BadFile(f"cannot read {path}: {error.strerror or error}") from None
    except UnicodeError:
        raise BadFile(f"cannot read the names in {path}; save it, and what it includes, as UTF-8") from None
    except (ExpatError, ValueError, EOFError) as error:
        raise BadFile(f"cannot read {path} as MJCF or URDF: {' '.join(str(error).split())}") from None


@contextmanager
def quietly() -> Iterator[None]:
    """Left alone, MuJoCo prints its warnings and appends them to a file in the working folder."""
    callers_handler = mujoco.get_mju_user_warning()
    mujoco.set_mju_user_warning(logging.getLogger(__name__).debug)
    try:
        yield
    finally:
        mujoco.set_mju_user_warning(callers_handler)
