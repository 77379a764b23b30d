"""What every reader hands over, and how the work talks to whoever watches it."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float64]


class Observer:
    """Collects remarks on the data. A front end overrides both methods to show things as they happen."""

    def __init__(self) -> None:
        self.notes: list[str] = []

    def note(self, text: str) -> None:
        self.notes.append(text)

    def progress(self, stage: str, done: int, total: int | None = None) -> None:
        pass


@dataclass
class Source:
    """One table of a log, opened but not yet read, so that unused columns cost no memory."""

    label: str
    names: list[str]
    read: Callable[[Sequence[int]], list[Floats]]
    """Column numbers → their values, NaN where a cell is empty."""
    units: dict[int, str] = field(default_factory=dict)
    """Column number → unit, where the file states it apart from the name."""


def numbered(stem: str, count: int) -> list[str]:
    """Names for columns that have none."""
    return [f"{stem}_{number}" for number in range(count)]


def listing(names: Sequence[str], most: int = 12) -> str:
    shown = ", ".join(repr(name) for name in names[:most])
    return shown + (f" and {len(names) - most} more" if len(names) > most else "")
