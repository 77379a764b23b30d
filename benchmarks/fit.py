"""`cmac-service fit` on a long CSV log of a seven-joint arm, against learning it row by row.

    python -m benchmarks.fit [--rows 1000000] [--stream-all]

Each `fit` is a whole process: start, reading, choosing the spec, learning, scoring and saving. The rival is
only the `update` calls, one a row, on the same spec. It streams the short log, or with --stream-all both.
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

from tests.logs.arm_log import arm_columns

JOINTS, RATE, PIECE = 7, 1000.0, 20_000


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


def stream(log):
    """Seconds a row, and the largest difference from the fitted model over the largest torque."""
    from cmac_service import Model

    table = np.loadtxt(log, delimiter=",", skiprows=1)
    x, y = table[:, 1:-JOINTS].copy(), table[:, -JOINTS:].copy()
    fitted = Model.load(log.with_suffix(".model"))
    streamed = Model(fitted.spec)
    start = time.perf_counter()
    for row, target in zip(x, y, strict=True):
        streamed.update(row, target)
    seconds = time.perf_counter() - start
    return seconds / len(x), abs(streamed.predict(x[::10]) - fitted.predict(x[::10])).max() / abs(y).max()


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
        print("| Rows | CSV, MB | Weights | fit, s | Peak, MB | nMSE | Row by row, s | Ratio | Difference |")
        print("|---" * 9 + "|")
        for rows, (seconds, peak, report) in fits.items():
            if measured := args.stream_all or rows < args.rows:
                per_row, difference = stream(logs[rows])
            print(
                f"| {rows:,} | {logs[rows].stat().st_size / 1e6:.0f} | {report['weights']:,} | {seconds:.1f} "
                f"| {peak / 1e6:.0f} | {report['holdout_nmse']:.2g} "
                f"| {per_row * rows:.0f}{'' if measured else ' (extrapolated)'} "
                f"| {per_row * rows / seconds:.1f} | {f'{difference:.0e}' if measured else ''} |"
            )


if __name__ == "__main__":
    main()
