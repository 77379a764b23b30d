"""Columns of numbers in time order, which remember where in the files each row came from."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from cmac_service.logs.source import Floats, Indices, Mask

FILE_STRIDE = 1 << 40  # A row's origin is its file's number times this, plus its line.
_GLANCE = 20_000  # Rows that are enough for a quantile.


@dataclass
class Table:
    label: str
    time: Floats | None
    columns: dict[str, Floats]
    origin: Indices
    files: list[str]
    """How to cite a line of each file, such as "a.csv, line"."""

    def __len__(self) -> int:
        return len(self.origin)

    def take(self, rows: slice | NDArray[Any]) -> "Table":
        """Another table, of these rows."""
        part = replace(self, columns=dict(self.columns))
        part.keep(rows)
        return part

    def keep(self, rows: slice | NDArray[Any]) -> None:
        """Drop the other rows, a column at a time, so that the table is never in memory twice."""
        self.time, self.origin = None if self.time is None else self.time[rows], self.origin[rows]
        for name, values in self.columns.items():
            self.columns[name] = values[rows]

    def where(self, rows: Mask) -> str:
        """The first few of these rows for a message, such as "a.csv, lines 7-9, 462"."""
        places = np.sort(self.origin[rows])
        file = places[0] // FILE_STRIDE
        lines = places[places // FILE_STRIDE == file][:10_000] % FILE_STRIDE
        runs = np.split(lines, np.flatnonzero(np.diff(lines) > 1) + 1)[:8]
        shown = ", ".join(f"{run[0]}-{run[-1]}" if len(run) > 1 else str(run[0]) for run in runs)
        more = len(places) - sum(map(len, runs))
        return f"{self.files[file]}{'s' * (len(places) > 1)} {shown}" + f" and {more} more" * bool(more)


def glance(values: NDArray[Any], most: int = _GLANCE) -> NDArray[Any]:
    """At most about `most` of the rows, spread evenly."""
    return values[:: len(values) // most + 1 | 1]  # An odd stride sees both kinds of alternating rows.


def extent(values: Floats, share: float = 0.05) -> float:
    """The range of the values without `share` of them at each end."""
    return float(np.ptp(np.quantile(glance(values), (share, 1 - share))))


def resolution(values: Floats) -> float:
    """The smallest step from row to row: one count of a sensor. Infinite if there is none."""
    steps = abs(np.diff(values))
    return float(steps[steps > 0].min(initial=np.inf))


def is_constant(values: Floats) -> Mask:
    """For each column, whether it changes by rounding at most."""
    low, high = values.min(axis=0), values.max(axis=0)
    return np.asarray(high - low <= 1e-12 * (1 + abs(high)))


def runs_of(changes: Mask) -> tuple[Indices, Indices]:
    """The first row and the length of each run, given which rows differ from the next."""
    starts = np.flatnonzero(np.r_[True, changes])
    return starts, np.diff(starts, append=len(changes) + 1)
