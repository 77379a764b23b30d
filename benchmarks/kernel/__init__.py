"""The in-process learner beside its rivals."""
