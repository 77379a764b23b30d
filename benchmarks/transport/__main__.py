"""python -m benchmarks.transport [PART…] [--quick]"""

import argparse

from benchmarks.transport import capacity, latency, trees

PARTS = {
    "step": latency.step,
    "http": latency.http,
    "arms": capacity.arms,
    "trees": trees.trees,
    "large": capacity.large,
    "batches": capacity.batches,
    "models": capacity.models,
    "start": capacity.start,
}

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("parts", nargs="*", metavar="PART", help=f"any of {', '.join(PARTS)} (default: all)")
parser.add_argument("--quick", action="store_true", help="a third of the length, and no cold start")
args = parser.parse_args()
if unknown := set(args.parts) - set(PARTS):
    parser.error(f"there is no part named {unknown.pop()!r}")
for part in args.parts or PARTS:
    PARTS[part](args.quick)
