"""Time saving, loading and replay, beside a plain write and read of as many bytes."""

import argparse
import os
import shutil
import tempfile
import time
from collections import defaultdict
from contextlib import contextmanager
from pathlib import Path

import numpy as np

from benchmarks.markdown import row, table
from cmac_service import Model
from cmac_service.storage.files import ModelFiles
from cmac_service.storage.folder import Folder
from cmac_service.storage.recovery import Recovery

# Terms that couple all weights, as an arm's do. Resolution 128 gives 1,000 weights; 420, ten times the file.
INPUTS = [{"name": f"x{axis}", "min": 0, "max": 1} for axis in range(8)]
OUTPUTS = [{"name": f"y{axis}"} for axis in range(7)]
REPLAYED = 1000


def trained(resolution, rng):
    terms = [{"inputs": [column["name"]], "layers": 2, "resolution": resolution} for column in INPUTS]
    model = Model({"inputs": INPUTS, "outputs": OUTPUTS, "terms": terms, "learner": {"regularization": 0}})
    model.update(rng.random((30 * resolution, 8)), rng.random((30 * resolution, 7)))
    return model


def measure(resolution, rounds, scratch):
    rng, times = np.random.default_rng(0), defaultdict(list)

    @contextmanager
    def timed(label):
        start = time.perf_counter()
        yield
        times[label].append(time.perf_counter() - start)

    folder = Folder(scratch / "data")
    store = folder.create("model", trained(resolution, rng))
    file, plain = scratch / "model", scratch / "plain"
    for _ in range(rounds):
        with timed("`Model.save`"):
            store.model.save(file)
        content = file.read_bytes()
        with timed("Plain write and fsync of as many bytes"), plain.open("wb") as target:
            target.write(content)
            os.fsync(target.fileno())
        with timed("`Model.load`"):
            Model.load(file)
        with timed("Plain read of as many bytes"):
            plain.read_bytes()
        plain.unlink()
        with timed("Learning pauses for a snapshot"):
            saving = store.snapshot()
        saving.result()

        batches = list(
            zip(rng.random((REPLAYED // 10, 10, 8)), rng.random((REPLAYED // 10, 10, 7)), strict=True)
        )
        twin = Model.load(file)
        with timed(f"Learning {REPLAYED:,} samples, ten at a time"):
            for batch in batches:
                twin.update(*batch)
        with timed("The same, journaled"):
            for batch in batches:
                store.update(*batch)
        store.flush()
        with timed("Loading, then replaying them"):
            Recovery(ModelFiles(folder.path / "models/model"))
        with timed("A rollback, until it is durable"):
            replacement = store.archive.load("latest")
            store.replace(replacement)
        store.archive.snapshots()  # Waits for `undo`.
        with timed("Storing a mode"):
            store.store_mode(store.model).result()
    heading = f"{store.model.status()['weights']:,} weights, {len(content) / 1e6:.1f} MB"
    store.close()
    folder.close()
    shutil.rmtree(folder.path)
    return heading, {label: 1e3 * np.array(values) for label, values in times.items()}


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--quick", action="store_true", help="three rounds, not seven")
    rounds = 3 if parser.parse_args().quick else 7
    with tempfile.TemporaryDirectory() as scratch:
        results = dict(measure(resolution, rounds, Path(scratch)) for resolution in (128, 420))
    table(["Milliseconds: median (range)", *results])
    for label in next(iter(results.values())):
        spans = (times[label] for times in results.values())
        row(label, *(f"{np.median(ms):.1f} ({ms.min():.1f}–{ms.max():.1f})" for ms in spans))


if __name__ == "__main__":
    main()
