"""The two least-squares learners that Laufer and Coghill compare theirs against: standard RLS and QR-RLS.

Both keep one dense triangle and cost O(n²) a row. They minimise the same cost as the inverse-QR learner.
"""
