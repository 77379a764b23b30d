"""The rules that touch only a sample's active weights: LMS, averaging, and regularized LMS."""
