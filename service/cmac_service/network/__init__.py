"""Features plus a learner, and the checks on samples."""
