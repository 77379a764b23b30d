"""Time the in-process learner beside its rivals: `python -m benchmarks.kernel [PART...]`."""

import argparse
import os

AVX2 = {
    "OPENBLAS_CORETYPE": "Haswell",
    "NUMBA_CPU_NAME": "haswell",
    "NUMBA_CPU_FEATURES": "+avx2,+fma,+bmi,+bmi2",
}


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", metavar="PART", help="a name in `tables.PARTS` (default: all)")
    parser.add_argument("--rounds", type=int, default=9)
    parser.add_argument("--avx2", action="store_true", help="keep both numba and OpenBLAS from wider vectors")
    args = parser.parse_args()
    # BLAS must suit this processor, whatever the environment asks for. It and numba look when they load.
    for name in "OPENBLAS_CORETYPE", "OPENBLAS_L2_SIZE", "OPENBLAS_NUM_THREADS":
        os.environ.pop(name, None)
    os.environ.update(AVX2 if args.avx2 else {})
    from threadpoolctl import threadpool_info, threadpool_limits

    from benchmarks.kernel.tables import PARTS

    if unknown := set(args.parts) - set(PARTS):
        parser.error(f"there is no part named {unknown.pop()!r}; there are {', '.join(PARTS)}")
    print("BLAS:", *{f"{each['internal_api']} {each.get('architecture', '')}" for each in threadpool_info()})
    with threadpool_limits(1):
        for name in args.parts or PARTS:
            PARTS[name](args.rounds)


main()
