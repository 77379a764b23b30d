"""The client's wheel on the Python and the NumPy of ROS 2 Humble, with nothing else installed."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from support.plants.traffic import arm_spec

ROOT = Path(__file__).parents[2]
ENVIRONMENT = ROOT / "build" / "python310"  # Kept, so that only the first run installs.
PROGRAM = """
import asyncio, pkgutil, sys, time
import cmac_client
from cmac_client import Client, errors

assert sys.version_info[:2] == (3, 10)
for module in pkgutil.iter_modules(cmac_client.__path__):
    __import__("cmac_client." + module.name)
url, name = sys.argv[1:]
client, tick = Client(url), ([0, 0, 0], [1.0], [0.0])
client.update(name, [[0, 0, 0]] * 50, [[2]] * 50, dt=0.01)
assert client.predict(name, [0, 0, 0], confidence=True).deviation.shape == (1,)
assert client.dynamics(name).torque([0], [0], [0])[0] > 1
with client.stream(name) as stream:
    assert stream.step(*tick, position=[0])[0] > 0 and not stream.contact

async def predict():
    async with client.async_stream(name) as stream:
        return await stream.predict([0, 0, 0])

assert asyncio.run(predict())[0] > 1
with client.realtime(name) as model:
    while not model.step(*tick).any():
        time.sleep(0.001)
    assert model.status().connected
try:
    client.stream("absent")
except errors.UnknownModel:
    print("done")
"""


def find_python310():
    candidates = [*Path.home().glob(".pyenv/versions/3.10.*/bin/python"), shutil.which("python3.10")]
    for python in filter(None, candidates):
        if subprocess.run([python, "-c", "import ensurepip"], capture_output=True).returncode == 0:
            return python
    pytest.skip("there is no Python 3.10; the lint still checks the client's types against it")


@pytest.mark.external
def test_the_client_runs_on_python_310(client, create, tmp_path):
    python = ENVIRONMENT / "bin" / "python"
    clean = {key: value for key, value in os.environ.items() if key not in ("PYTHONPATH", "PIP_CONSTRAINT")}
    if not (ENVIRONMENT / "bin" / "pip").exists():
        subprocess.run([find_python310(), "-m", "venv", ENVIRONMENT], env=clean, check=True)
    build = [sys.executable, "-m", "hatchling", "build", "--target", "wheel", "--directory", tmp_path]
    subprocess.run(build, cwd=ROOT / "clients" / "python", check=True, capture_output=True)
    pip, (wheel,) = [python, "-m", "pip", "--quiet", "--disable-pip-version-check"], tmp_path.glob("*.whl")
    subprocess.run([*pip, "uninstall", "--yes", "cmac-client"], env=clean, check=True)
    subprocess.run([*pip, "install", "--no-compile", wheel, "numpy==1.21.5"], env=clean, check=True)
    command = [python, "-I", "-c", PROGRAM, client.url, create(arm_spec(1))]
    ran = subprocess.run(command, capture_output=True, text=True, timeout=90)
    assert ran.stdout == "done\n", ran.stderr
