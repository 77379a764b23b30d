"""What one core of this machine can do at best, to compare the kernels with."""

import numba
import numpy as np

from benchmarks.kernel.race import race
from cmac_service.kernels.simd import add_product, load16, store


@numba.njit
def _scale_in_place(values):
    for i in range(len(values)):
        values[i] *= 1.0000001


@numba.njit
def _multiply_add(values, repeats):
    x = load16(values, 0)
    a, b, c, d, e, f = (
        load16(values, 1),
        load16(values, 2),
        load16(values, 3),
        load16(values, 4),
        load16(values, 5),
        load16(values, 6),
    )
    for _ in range(repeats):
        a, b, c = add_product(a, x, x), add_product(b, x, x), add_product(c, x, x)
        d, e, f = add_product(d, x, x), add_product(e, x, x), add_product(f, x, x)
    store(values, 32, add_product(add_product(a, b, c), add_product(d, e, f), x))


def pass_us(size, rounds):
    """The time to read and write so many bytes in place."""
    values = np.ones(size // 8)
    return race({"": lambda _: _scale_in_place(values)}, rounds=rounds)[""].median


def multiply_adds_per_us(rounds):
    values = np.linspace(0, 1e-3, 48)
    return 96 * 100_000 / race({"": lambda _: _multiply_add(values, 100_000)}, rounds=rounds)[""].median
