"""Have the first release write a data folder, and note what its models do.

Run it with that release, and nothing else, on PYTHONPATH: `python tests/storage/released/make.py`.
The server is killed, so the folder holds journals that no snapshot covers.
"""

import json
import shutil
import subprocess
import sys
import tempfile
import time
from math import cos, sin
from pathlib import Path

import numpy as np

from cmac_client import Client

HERE = Path(__file__).parent
JOINT = {"name": "hinge", "position": [-1, 1], "velocity": 3, "acceleration": 9, "torque": 30}
ARM = {"arm": {"rate_hz": 250, "joints": [JOINT | {"kp": 400, "kd": 40}]}}
LINE = {
    "inputs": [{"name": "x", "min": -1, "max": 1}],
    "outputs": [{"name": "y"}],
    "terms": [{"inputs": ["x"], "layers": 2, "resolution": 8}],
}


def swing(client, ticks):
    position, velocity = 0.0, 0.2
    with client.stream("arm") as model:
        for tick in range(ticks):
            phase = 2 * tick / 250
            desired = [sin(phase) / 10, cos(phase) / 5, -0.4 * sin(phase)]
            feedback = 400 * (desired[0] - position) + 40 * (desired[1] - velocity)
            torque = feedback + model.step(desired, [feedback], [velocity])[0]
            velocity += (torque - 9.81 * cos(position) - velocity) / 250
            position += velocity / 250


def live(client, probes):
    """Returns what each checkpoint predicts."""
    rng, held = np.random.default_rng(0), {"arm": {}, "Line": {}}

    def save(model, name):
        time.sleep(0.3)
        held[model][client.save(model, name)["name"]] = client.predict(model, probes[model]).tolist()

    def learn_line():
        x = rng.uniform(-1, 1, (9, 1))
        client.update("Line", x, np.sin(3 * x))

    client.create("arm", ARM)
    swing(client, 500)
    save("arm", "tuned")
    swing(client, 150)
    client.update("arm", probes["arm"][:2], [[9.0], [10.0]])
    client.shadow("arm")
    client.freeze("arm")

    client.create("Line", LINE)
    for name in ("Wed", None, "mon"):
        learn_line()
        save("Line", name)
    learn_line()
    held["Line"]["undo"] = client.predict("Line", probes["Line"]).tolist()
    client.restore("Line", "Wed")
    learn_line()

    client.create("gone", LINE)
    client.update("gone", [0.5], [1.0])
    client.delete("gone")
    time.sleep(1)
    return held


def main():
    rng = np.random.default_rng(1)
    probes = {"arm": rng.uniform(-0.1, 0.1, (6, 3)).tolist(), "Line": rng.uniform(-1, 1, (6, 1)).tolist()}
    with tempfile.TemporaryDirectory() as scratch:
        data = Path(scratch, "data")
        command = [sys.executable, "-m", "cmac_service", "serve", "--port", "0", "--data", data]
        with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as server:
            try:
                client = Client(server.stdout.readline().split()[-1])
                client.wait_ready(240)
                expected = {
                    name: {
                        "status": {key: client.status(name)[key] for key in ("mode", "reason", "samples")},
                        "x": probes[name],
                        "y": client.predict(name, probes[name]).tolist(),
                        "checkpoints": checkpoints,
                        "snapshots": client.snapshots(name),
                    }
                    for name, checkpoints in live(client, probes).items()
                }
            finally:
                server.kill()
        (data / "lock").unlink()
        shutil.make_archive(HERE / "data", "xztar", data, owner="root", group="root")
    (HERE / "expected.json").write_text(json.dumps(expected | {"declared": ARM}) + "\n")


if __name__ == "__main__":
    main()
