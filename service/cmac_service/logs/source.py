"""What every reader hands over, and how the work talks to whoever watches it."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass, field
from typing import Protocol

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float64]
Mask = NDArray[np.bool_]
Indices = NDArray[np.intp]


class Observer:
    """Collects remarks on the data. A front end overrides both methods to show things as they happen."""

    def __init__(self) -> None:
        self.notes: list[str] = []

    def note(self, text: str) -> None:
        """Keep a remark on what was repaired, left out or assumed."""
        self.notes.append(text)

    def progress(self, stage: str, done: int, total: int | None = None) -> None:
        """Hear that `stage` has come so far."""


class Read(Protocol):
    def __call__(self, numbers: Sequence[int], lenient: Collection[int] = ()) -> list[Floats]:
        """The columns' values, NaN where a cell is empty. A word is an error, unless in `lenient`."""


@dataclass
class Source:
    """One table of a log, opened but not yet read, so that unused columns cost no memory."""

    label: str
    names: list[str]
    read: Read
    units: dict[int, str] = field(default_factory=dict)
    """Column number → unit, where the file states it apart from the name."""
    aliases: dict[int, str] = field(default_factory=dict)
    """Column number → its name in the header, where the rows name the joints."""
    record: str = "row"
    """What the file calls a row."""
    lines: Indices | None = None
    """Once read: each row's place in the file, from 1, unless they simply count up."""


def numbered(stem: str, count: int) -> list[str]:
    """Names for columns that have none."""
    return [f"{stem}_{number}" for number in range(count)]


def listing(names: Sequence[str], most: int = 12) -> str:
    """The first `most` names, quoted, for a message."""
    shown = ", ".join(repr(name) for name in names[:most])
    return shown + (f" and {len(names) - most} more" if len(names) > most else "")
