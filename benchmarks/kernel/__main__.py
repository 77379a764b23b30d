"""Time the in-process learner beside its rivals: `python -m benchmarks.kernel [PART...]`."""

import argparse
import os


def main():
    # BLAS must pick the kernel of this processor, whatever the environment asks for. It looks when it loads.
    os.environ.pop("OPENBLAS_CORETYPE", None)
    os.environ.pop("OPENBLAS_L2_SIZE", None)
    from threadpoolctl import threadpool_info, threadpool_limits

    from benchmarks.kernel.tables import PARTS

    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", metavar="PART", help=", ".join(PARTS))
    parser.add_argument("--rounds", type=int, default=9)
    args = parser.parse_args()
    print("BLAS:", *{f"{each['internal_api']} {each.get('architecture', '')}" for each in threadpool_info()})
    with threadpool_limits(1):
        for name in args.parts or PARTS:
            PARTS[name](args.rounds)


main()
