"""Starting with what is there: declared models, damaged ones, a full disk, no home."""

import json
import os
import resource
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

import httpx
import pytest

import cmac_client
import cmac_service
from cmac_client import Client
from cmac_client.errors import Conflict, StorageError
from cmac_service import Model
from cmac_service.storage.folder import Folder
from support.oracles.closed_form import paper_spec
from support.plants.traffic import Plant, arm_spec, everywhere
from support.rigs.servers import Server, patched
from support.rigs.waiting import eventually
from tests.spec.test_read_back import LINE


def problems(server):
    health = httpx.get(f"{server.url}/healthz", trust_env=False).json()
    assert (health["status"] == "ok") == (not health["problems"])
    return {(problem["model"], problem["kind"]) for problem in health["problems"]}


def test_declared_models_are_made_and_bad_ones_stop_no_others(start_server, tmp_path):
    folder = Folder(tmp_path / "data")
    for name in ("damaged", "changed"):
        folder.create(name, Model(paper_spec(1))).close()
    folder.close()
    for path in (tmp_path / "data/models/damaged").iterdir():
        path.write_bytes(b"nothing")
    (tmp_path / "arm.json").write_text(json.dumps(arm_spec(1)))
    (tmp_path / "models.toml").write_text(
        'arm = "arm.json"\nchanged = "arm.json"\n'
        '[line]\ninputs = [{name = "x", min = 0, max = 1}]\noutputs = [{name = "y"}]\n'
    )
    server = start_server("--models", tmp_path / "models.toml")
    assert problems(server) == {("damaged", "unusable"), ("changed", "declaration")}
    with Client(server.url, "") as client:
        assert [model["name"] for model in client.models()] == ["arm", "changed", "line"]
        with pytest.raises(Conflict, match="cannot be loaded"):
            client.create("damaged", paper_spec(1))
        client.delete("damaged")
        client.delete("changed")
    assert not problems(server)


def test_a_full_disk_shows_in_health_and_metrics_while_control_goes_on(start_server):
    server, plant = start_server(), Plant(1)
    with Client(server.url, "") as client:
        client.create("arm", arm_spec(1))
        with client.stream("arm") as stream:
            before = resource.prlimit(server.process.pid, resource.RLIMIT_FSIZE)
            resource.prlimit(server.process.pid, resource.RLIMIT_FSIZE, (1000, before[1]))
            plant.run(stream.step, 300)
            with pytest.raises(StorageError):
                client.save("arm")
            assert problems(server) == {("arm", "storage")}
            metrics = httpx.get(f"{server.url}/metrics", trust_env=False).text
            assert 'cmac_storage_failing{model="arm"} 1' in metrics
            samples = client.status("arm")["samples"]
            plant.run(stream.step, 300)
            assert client.freeze("arm")["samples"] > samples
            resource.prlimit(server.process.pid, resource.RLIMIT_FSIZE, before)
            eventually(lambda: not problems(server), pause=0.02)


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        ([], "another server is using"),
        (["--port", "70000"], "--port or CMAC_PORT"),
        (["--token", "hunter2"], "8 to 512"),
    ],
)
def test_a_server_that_cannot_start_says_why(server, flags, message):
    command = [sys.executable, "-m", "cmac_service", "serve", "--port", "0", "--data", server.data, *flags]
    result = subprocess.run(command, capture_output=True, text=True, timeout=120)
    assert result.returncode == 1 and message in result.stderr
    assert "Traceback" not in result.stderr and "hunter2" not in result.stderr


# Every kernel is loaded in the same way, so those of a small model stand for all.
FEW_KERNELS = """
import os, time
from cmac_service.hosting import host

def compile_few(whole=host.compile_all):
    whole(without=("arm", "control", "learners.dense", "learners.inverse_qr"))
    while not os.path.exists("../data/asked"):
        time.sleep(0.01)

host.compile_all = compile_few
"""


def test_an_arbitrary_user_needs_no_home_and_writes_only_to_the_data_folder():
    """With nowhere to cache kernels, this server compiles them, and is alive but not ready meanwhile."""
    # Root ignores permissions. In a user namespace it is a plain user, with no entry in /etc/passwd.
    stranger = ["unshare", "--user", "--map-user=54321", "--map-group=54321"] if os.getuid() == 0 else []
    if subprocess.run([*stranger, "true"]).returncode:
        pytest.skip("root cannot make a user namespace here; run the tests as another user")
    with tempfile.TemporaryDirectory() as root:
        install, data = Path(root, "install"), Path(root, "data")
        for package in (cmac_service, cmac_client):
            source = Path(package.__file__).parent
            shutil.copytree(source, install / source.name, ignore=shutil.ignore_patterns("__pycache__"))
        data.mkdir()
        launcher = [*stranger, *patched(install / "launcher.py", FEW_KERNELS)]
        for path in [install.parent, install, *install.rglob("*")]:
            path.chmod(0o555)
        data.chmod(0o777)
        env = {
            "PYTHONPATH": str(install),
            "HOME": "/nonexistent",
            "XDG_CACHE_HOME": "",
            "NUMBA_CACHE_DIR": "",
        }
        with (
            Server(data, env=env, cwd=install, wait=False, launcher=launcher) as server,
            Client(server.url, "") as client,
        ):
            assert httpx.get(f"{server.url}/readyz", timeout=60, trust_env=False).status_code == 503
            assert not problems(server)
            (data / "asked").touch()
            client.wait_ready(240)
            client.create("line", LINE | {"learner": {"kind": "lms"}})
            with client.stream("line") as stream:
                stream.update([0.5], [1.0])
                assert stream.predict([0.5])[0] > 0
            assert client.save("line")["samples"] == 1
        assert not list(install.rglob("__pycache__"))


def test_it_serves_without_what_only_posix_has(start_server, tmp_path):
    (tmp_path / "launcher.py").write_text(
        "import asyncio, os, sys\n"
        "sys.modules.update(uvloop=None, resource=None)\n"
        "import scipy.linalg, cmac_service.api.server, cmac_service.dashboard.telemetry\n"
        "from cmac_service.cli.main import main\n"
        "for name in dir(os):\n"
        "    if name.startswith(('sched_', 'sysconf', 'getpriority', 'setpriority', 'getuid', 'fork')):\n"
        "        delattr(os, name)\n"
        "sys.platform, asyncio.ProactorEventLoop = 'win32', asyncio.SelectorEventLoop\n"
        "sys.exit(main(sys.argv[sys.argv.index('serve') :]))\n"
    )
    server = start_server(launcher=[sys.executable, tmp_path / "launcher.py"])
    with Client(server.url, "") as client:
        client.create("arm", arm_spec(1))
        client.update("arm", *everywhere(1, 5000))
        with client.stream("arm") as stream:
            assert stream.predict(everywhere(1, 20_000)[0]).shape == (20_000, 1)
            Plant(1).run(stream.step, 100)
        assert client.save("arm")["samples"] > 5000
    assert server.stop() == 0
