"""Print the worst case over arms, rates and seeds beside each target, as Markdown."""

import argparse
import itertools
import json
import statistics
import sys
from collections import defaultdict

from threadpoolctl import threadpool_limits

from arm_demo.robot import BUILT_IN
from arm_demo.trajectories import CYCLE_S
from benchmarks.closed_loop.cases import CASES
from benchmarks.closed_loop.setting import Setting

SHOWN_CYCLES = [1, 2, 3, 10, 11, 12, 13]


def main():
    args = parse_arguments()
    scores, errors = defaultdict(list), defaultdict(list)
    for name, rate, arm, seed in itertools.product(args.cases, args.rates, args.arms, args.seeds):
        setting = Setting(arm, rate, seed, args.set, args.torque_rate, round(args.minutes * 60 / CYCLE_S))
        curves = {}
        found = list(CASES[name](setting, curves))
        for score in found:
            scores[score.target].append((score, setting))
        for controller, curve in curves.items():
            if name == "cycles":
                errors[f"{arm}, {rate} Hz", controller].append(curve)
            if args.verbose:
                print(f"  {controller}:", *(f"{error:.3g}" for error in curve), file=sys.stderr)
        marks = (f"{score.ratio:.3g}{'' if score.margin >= 1 else ' (missed)'}" for score in found)
        print(f"{name} on {setting}:", ", ".join(marks), file=sys.stderr)
    print_targets(scores)
    if errors and args.errors:
        print_errors(errors)


def parse_arguments():
    parser = argparse.ArgumentParser(prog="python -m benchmarks.closed_loop", description=__doc__)
    parser.add_argument("--arms", nargs="+", default=list(BUILT_IN), help="built-in names, or files")
    parser.add_argument("--rates", nargs="+", type=int, default=[250, 1000])
    parser.add_argument("--seeds", nargs="+", type=int, default=[0, 1, 2])
    parser.add_argument("--cases", nargs="+", choices=CASES, default=list(CASES))
    parser.add_argument("--minutes", type=float, default=60, help="of the `hour` and `rest` cases; 2 or more")
    parser.add_argument("--set", type=json.loads, default={}, help="JSON to put beside the learner's `arm`")
    parser.add_argument("--torque-rate", type=float, help="for every joint, in place of the default, in Nm/s")
    parser.add_argument("--errors", action="store_true", help="add a table of each controller's error")
    parser.add_argument("--verbose", action="store_true", help="show every cycle's error")
    parser.add_argument("--quick", action="store_true", help="250 Hz, one seed, and two minutes for an hour")
    args = parser.parse_args()
    if args.quick:
        args.rates, args.seeds, args.minutes = [250], [0], 2
    return args


def print_targets(scores):
    print("| Ratio of RMS errors | Target | Worst | Median | Met in | Worst run (learner, other, in mrad) |")
    print("|---|---|---|---|---|---|")
    for target, runs in scores.items():
        worst, where = min(runs, key=lambda run: run[0].margin)
        met = f"{sum(score.margin >= 1 for score, _ in runs)} of {len(runs)}"
        print(
            f"| {target} | {'≥' if worst.gain else '≤'} {worst.factor} | {worst.ratio:.3g} "
            f"| {statistics.median(score.ratio for score, _ in runs):.3g} "
            f"| {met if worst.margin >= 1 else f'**missed**: {met}'} "
            f"| {where} ({worst.ours:.3g}, {worst.other:.3g}) |"
        )


def print_errors(errors):
    """The median over seeds, in mrad."""
    print("\n| Arm | Controller |", *(f"{cycle} |" for cycle in SHOWN_CYCLES))
    print("|---" * (2 + len(SHOWN_CYCLES)) + "|")
    for (arm, controller), curves in errors.items():
        medians = (statistics.median(curve[cycle - 1] for curve in curves) for cycle in SHOWN_CYCLES)
        print(f"| {arm} | {controller} |", *(f"{median:.3g} |" for median in medians))


if __name__ == "__main__":
    with threadpool_limits(1):
        main()
