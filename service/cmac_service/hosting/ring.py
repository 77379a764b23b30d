"""The last rows of a table that only grows, each with its time."""

from typing import Any

import numpy as np
from numpy.typing import DTypeLike, NDArray

from cmac_client.wire import Array


class Ring:
    """Holds `rows` rows, or as many as fit in `most_bytes`. Row number `k` lies at `k % len(ring)`."""

    def __init__(self, rows: int, columns: int, dtype: DTypeLike, most_bytes: int) -> None:
        self._length = min(rows, most_bytes // row_bytes(columns, dtype))
        self.count = 0
        self.times = np.empty(self._length)
        self.rows = np.empty((self._length, columns), dtype)

    def __len__(self) -> int:
        return self._length

    @property
    def oldest(self) -> int:
        """The number of the first row that is still here."""
        return max(0, self.count - self._length)

    def add(self, time: float, row: Array | list[float]) -> None:
        """Copy a row in, in place of the oldest. `time` is in s."""
        place = self.count % self._length
        self.times[place] = time
        self.rows[place] = row
        self.count += 1

    def between(self, first: int, end: int) -> tuple[Array, NDArray[Any]]:
        """Copies of the times and the rows numbered `first` to `end - 1`, as far as they are still here."""
        places = np.arange(max(first, self.oldest), end) % self._length
        return self.times[places], self.rows.take(places, 0)


def row_bytes(columns: int, dtype: DTypeLike) -> int:
    """What one row of a ring takes, with its time."""
    return columns * np.dtype(dtype).itemsize + np.dtype(np.float64).itemsize


def lay_out(widths: dict[str, int]) -> dict[str, slice]:
    """The columns of each field, for fields that lie side by side in this order."""
    columns, end = {}, 0
    for name, width in widths.items():
        columns[name] = slice(end, end := end + width)
    return columns
