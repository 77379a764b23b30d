"""Feedback-error learning: what `step` answers, and what it teaches the network."""
