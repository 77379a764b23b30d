"""Standard RLS. The triangle is the covariance P, of which only the lower half is kept."""

from cmac_service.kernels.jit import Matrix, Vector, inner
from cmac_service.learners.dense.triangle import add_scaled, clear, dot, row_length, row_start


@inner
def project(triangle: Vector, x: Vector, gain: Vector) -> float:
    """gain = P x, from the rows and columns where x is not zero. Return xᵀPx."""
    clear(gain)
    for slot in range(len(x)):
        if x[slot] != 0:
            add_scaled(gain, x[slot], triangle[row_start(slot) :], row_length(slot))
            for i in range(row_length(slot), len(x)):
                gain[i] += x[slot] * triangle[row_start(i) + slot]
    return dot(x, gain, len(x))


@inner
def downdate(triangle: Vector, x: Vector, gain: Vector, alpha: float, error: Vector, change: Matrix) -> bool:
    """P ← P − g gᵀ/α and Δw ← Δw + g·e/α, in O(n²), with e the error that Δw leaves.

    Return False, and change nothing, if rounding has cost P its positive definiteness.
    """
    if not alpha > 0:
        return False
    for i in range(len(x)):
        if not gain[i] * gain[i] <= (1 + 1e-9) * alpha * triangle[row_start(i) + i]:
            return False
    for output in range(len(error)):
        left = error[output] - dot(x, change[output], len(x))
        add_scaled(change[output], left / alpha, gain, len(x))
    # Scaling both sides alike keeps the padding, which mirrors the lower half, exactly symmetric.
    root = alpha**-0.5
    for i in range(len(x)):
        gain[i] *= root
    for i in range(len(x)):
        if gain[i] != 0:
            add_scaled(triangle[row_start(i) :], -gain[i], gain, row_length(i))
    return True
