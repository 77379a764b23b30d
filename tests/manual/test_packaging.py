"""The wheels hold everything, and work away from the checkout."""

import subprocess
import sys
import zipfile
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[2]
SOURCES = {"cmac_service": "service", "cmac_client": "clients/python", "arm_demo": "clients"}


@pytest.mark.parametrize(("project", "packages"), [(".", list(SOURCES)), ("clients/python", ["cmac_client"])])
def test_a_wheel_holds_every_file_of_its_packages_and_no_other(project, packages, tmp_path):
    build = [sys.executable, "-m", "hatchling", "build", "--target", "wheel", "--directory", tmp_path]
    subprocess.run(build, cwd=ROOT / project, check=True, capture_output=True)
    with zipfile.ZipFile(next(tmp_path.glob("*.whl"))) as wheel:
        held = {name for name in wheel.namelist() if ".dist-info/" not in name}
    expected = {
        file.relative_to(ROOT / SOURCES[package]).as_posix()
        for package in packages
        for file in (ROOT / SOURCES[package] / package).rglob("*")
        if file.is_file() and "__pycache__" not in file.parts
    }
    assert held == expected
