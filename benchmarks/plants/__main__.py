"""The learner with default settings against PD alone on random plants, wired rightly and wrongly."""

import argparse
from functools import partial

import numpy as np

from support.pendulums import FAULTS, Bench, random_plant, rms

MISWIRED = 40  # So many of the loops are also run with each fault.


def main():
    parser = argparse.ArgumentParser(prog="python -m benchmarks.plants", description=__doc__)
    parser.add_argument("--loops", type=int, default=300, help="how many to draw; unstable ones are skipped")
    parser.add_argument(
        "--first", type=int, default=2000, help="the first seed; those below served in tuning"
    )
    args, loops = parser.parse_args(), []
    for seed in range(args.first, args.first + args.loops):
        bench = Bench(random_plant(seed))
        errors, commands = bench.run()
        if bench.is_calm(commands[-1]):
            loops.append((bench, rms(errors)))
    print_healthy(loops)
    print_miswired(loops[:MISWIRED])


def print_healthy(loops):
    groups = {"One gain for each joint": [], "One gain for both joints": []}
    for bench, alone in loops:
        model = bench.model()
        gains, status = alone / bench.errors(model.step), model.status()
        group = list(groups.values())[bench.plant.scalar_gains and bench.plant.links == 2]
        group.append((gains[2], 1 / gains.min(), status["trips"] > 0, status["slowdown"] > 1))
    print("| Gains | Loops | PD / cycle 3 | Below 50 | Worst cycle / PD | Over 1.01 | Tripped | Slowed |")
    print("|---" * 8 + "|")
    for name, group in groups.items():
        if group:
            third, worst, tripped, slowed = np.transpose(group)
            print(
                f"| {name} | {len(group)} | {np.median(third):.0f} | {(third < 50).sum()} "
                f"| {worst.max():.2f} | {(worst > 1.01).sum()} | {tripped.sum():.0f} | {slowed.sum():.0f} |"
            )


def print_miswired(loops):
    print("\n| Fault | Tripped after one cycle | That cycle / PD, median | Worst |\n|---|---|---|---|")
    for name, wiring in FAULTS.items():
        tripped, ratios = 0, []
        for bench, alone in loops:
            model = bench.model()
            ratios.append(bench.errors(partial(wiring, model.step), 1)[0] / alone[0])
            tripped += model.status()["mode"] == "tripped"
        print(f"| {name} | {tripped} of {len(loops)} | {np.median(ratios):.2f} | {max(ratios):.1f} |")


if __name__ == "__main__":
    main()
