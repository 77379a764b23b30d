"""Store a model in the present format, as a kill leaves it: `python -m tests.storage.formats.make`.

Run this once for each new format version. The folders of released versions never change.
"""

import json
import shutil
import tempfile
from pathlib import Path

from cmac_service.model import Model
from cmac_service.storage import modelfile
from cmac_service.storage.folder import Folder
from tests.storage.models import PROBES, SPEC, teach

STORED = SPEC | {
    "outputs": [{"name": "y", "limit": 5, "rate_limit": 100}],
    "terms": [
        {"inputs": ["x", "v"], "layers": 2, "resolution": 6},
        {"inputs": ["x"], "times": ["v"], "layers": 2, "resolution": 4, "basis": "tent"},
    ],
    "control": {"rate_hz": 100, "kp": [100], "kd": [20], "velocities": ["v"]},
}


def behaviour(model, probes):
    """What the model is, and what one more sample makes of it."""
    found = {"samples": model.network.samples, "mode": model.mode, "y": model.predict(probes).tolist()}
    model.network.update(probes[0], [1.0])
    return found | {"y_after_a_sample": model.predict(probes).tolist()}


def main():
    target = Path(__file__).with_name(f"version-{modelfile.VERSION}")
    shutil.rmtree(target, ignore_errors=True)
    with tempfile.TemporaryDirectory() as scratch:
        store = Folder(Path(scratch)).create("arm", Model(STORED))
        teach(store, range(12))
        newest = store.snapshot().result()["name"]
        teach(store, range(12, 16))
        store.model.freeze()
        store.store_mode(store.model).result()
        store.flush()
        target.mkdir()
        for path in [*Path(scratch).glob(f"models/arm/{newest}.*"), *Path(scratch).glob("models/arm/mode-*")]:
            shutil.copy(path, target)
        probes = PROBES[:8].tolist()
        (target / "expected.json").write_text(
            json.dumps({"x": probes} | behaviour(store.model, probes)) + "\n"
        )
        store.close()


if __name__ == "__main__":
    main()
