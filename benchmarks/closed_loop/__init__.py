"""Tracking on simulated arms, with default settings, against tuned rivals."""
