"""Inverse-QR recursive least squares, free of square roots.

The covariance is P = Lᵀ D L, with L unit lower triangular. `factor` stores L, `block` lines up to sixteen
rows, `projection` multiplies them by L, `rotations` works out what they do to it, and `sweep` does that in
one pass. `passes` drives these steps, with the threads that `workers` calls in. `bulk` takes over for batches
much longer than the model is wide.
"""
