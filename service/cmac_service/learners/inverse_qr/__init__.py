"""Inverse-QR recursive least squares, free of square roots.

The covariance is P = Lᵀ D L, with L unit lower triangular. `factor` stores L, `block` lines up to sixteen
rows, `rotations` works out what they do to L, `sweep` does it in one pass, and `passes` drives these steps,
with the threads that `crew` calls in. `bulk` takes over for batches much longer than the model is wide.
"""
