"""From association rows and targets to new weights."""
