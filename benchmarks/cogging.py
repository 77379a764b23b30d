"""Axes with cogging, beside iterative learning control that is tuned to each: python -m benchmarks.cogging"""

import argparse

import numpy as np

from arm_demo.cogging import CYCLES, run_model, run_rival
from benchmarks.markdown import row, table
from cmac_service import Model
from support.plants.axes import random_axis


def describe(axis):
    waves = f"{axis.stroke / axis.pitch:.0f} periods × {len(axis.harmonics)}"
    loop = f"{axis.bandwidth:.0f} rad/s, {axis.rate_hz} Hz, {axis.delay_ticks} late"
    return f"{axis.seed}: {'rotary' if axis.rotary else 'linear'}, {waves}, {loop}"


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--first", type=int, default=0, metavar="SEED", help="even seeds are linear axes")
    parser.add_argument("--count", type=int, default=10, metavar="N")
    args = parser.parse_args()
    ratios = {False: [], True: []}
    table(["Axis", "RMS error in µm or µrad", *range(1, CYCLES + 1), "New moves"])
    for axis in map(random_axis, range(args.first, args.first + args.count)):
        model = Model(axis.spec())
        ours, rival, mode = run_model(axis, model), run_rival(axis), model.status()["mode"]
        name = "ours" if mode == "learning" else f"ours, ended in mode {mode}"
        row(describe(axis), name, *(f"{error:.1f}" for error in ours.errors))
        row("", f"ILC, {rival.settings}", *(f"{error:.1f}" for error in rival.errors))
        ratios[axis.rotary].append(np.divide(ours.errors, rival.errors)[[0, -2, -1]].tolist())
        ratios[axis.rotary][-1].append(ours.errors[-1] / rival.errors[-2])
    last = f"Cycle {CYCLES}"
    table(["Ours over ILC's: median (worst)", "Cycle 1", last, "New moves", f"Those over its {last.lower()}"])
    for rotary, rows in ratios.items():
        if rows:
            cells = (f"{np.median(column):.2f} ({max(column):.2f})" for column in np.transpose(rows))
            row("Rotary" if rotary else "Linear", *cells)


if __name__ == "__main__":
    main()
