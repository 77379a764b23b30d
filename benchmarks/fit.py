"""`cmac-service fit` on a long CSV log of a seven-joint arm, against learning it row by row.

    python -m benchmarks.fit [--rows 1000000] [--stream-all]

The command is a whole process: start, reading, choosing the spec, learning, scoring and saving. Learning
and row by row are only the `update` calls, on the same spec. Past 100,000 rows the time of row by row is
extrapolated, unless --stream-all is given. The difference is between the predictions of the command's
model and of the streamed one, over the largest torque.
"""

import argparse
import json
import os
import subprocess
import sys
import time
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np

from support.arm_log import arm_columns

JOINTS, RATE, PIECE = 7, 1000.0, 20_000
STREAMED = 100_000
HEADINGS = [
    *("Rows", "Weights", "Command, s", "Peak, MB", "Learning, s", "Row by row, s"),
    *("Over learning", "Over command", "Difference"),
]


def write_log(path, rows):
    """In pieces, since a child's peak memory starts at its parent's."""
    with path.open("w") as file:
        for first in range(0, rows, PIECE):
            columns = arm_columns(min(PIECE, rows - first), JOINTS, RATE, first)
            header = "" if first else ",".join(columns)
            np.savetxt(
                file, np.column_stack(list(columns.values())), "%.12g", ",", header=header, comments=""
            )


def run_fit(log):
    """Seconds, peak bytes and the report."""
    options = ["--inputs", "q*", "--outputs", "tau*", "--json", "--save", log.with_suffix(".model")]
    start = time.perf_counter()
    with subprocess.Popen(
        [sys.executable, "-m", "cmac_service", "fit", log, *options], stdout=subprocess.PIPE
    ) as fit:
        output = fit.stdout.read()
        _, status, usage = os.wait4(fit.pid, 0)
    if status:
        sys.exit(f"fit failed on {log.name}")
    report = json.loads(output)
    return time.perf_counter() - start, usage.ru_maxrss * (1 if sys.platform == "darwin" else 1024), report


def compare(log, stream_all):
    """Seconds to learn every row in batches and row by row, and how far the predictions then differ."""
    from threadpoolctl import threadpool_limits

    from cmac_service import Model
    from cmac_service.logs.scoring import learn
    from cmac_service.logs.source import Observer

    table = np.loadtxt(log, delimiter=",", skiprows=1)
    x, y = table[:, 1:-JOINTS].copy(), table[:, -JOINTS:].copy()
    fitted = Model.load(log.with_suffix(".model"))
    count = len(x) if stream_all else min(len(x), STREAMED)
    # A short stream starts from the fitted model, so that it pays for all the cells of the whole log.
    streamed = Model(fitted.spec) if count == len(x) else Model.load(log.with_suffix(".model"))
    with threadpool_limits(1, "blas"):
        start = time.perf_counter()
        learn(Model(fitted.spec), x, y, Observer(), "")
        middle = time.perf_counter()
        for row, target in zip(x[:count], y[:count], strict=True):
            streamed.update(row, target)
        row_by_row = (time.perf_counter() - middle) * len(x) / count
    difference = abs(streamed.predict(x[::10]) - fitted.predict(x[::10])).max() / abs(y).max()
    return middle - start, row_by_row, difference if count == len(x) else None


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rows", type=int, default=1_000_000)
    parser.add_argument("--stream-all", action="store_true")
    args = parser.parse_args()
    with TemporaryDirectory() as folder:
        logs = {rows: Path(folder, f"{rows}.csv") for rows in (args.rows // 10, args.rows)}
        for rows, log in logs.items():
            write_log(log, rows)
        write_log(warm_up := Path(folder, "warm.csv"), 2000)
        run_fit(warm_up)  # Compiles the kernels if they are not cached.
        fits = {rows: run_fit(log) for rows, log in logs.items()}
        print("| " + " | ".join(HEADINGS) + " |\n" + "|---" * len(HEADINGS) + "|")
        for rows, (seconds, peak, report) in fits.items():
            learning, row_by_row, difference = compare(logs[rows], args.stream_all)
            print(
                f"| {rows:,} | {report['weights']:,} | {seconds:.1f} | {peak / 1e6:.0f} | {learning:.1f} "
                f"| {row_by_row:.0f}{' (extrapolated)' if difference is None else ''} "
                f"| {row_by_row / learning:.1f} | {row_by_row / seconds:.1f} "
                f"| {'' if difference is None else f'{difference:.0e}'} |"
            )


if __name__ == "__main__":
    main()
