"""The rows to learn from: checked, in the model's order and units, with any missing derivatives."""

from dataclasses import dataclass, field

import numpy as np

from cmac_service.logs.source import Floats, Indices, Mask
from cmac_service.logs.table import Table
from cmac_service.model import Model

MIN_ROWS = 10


@dataclass
class Samples:
    inputs: list[str]
    outputs: list[str]
    x: Floats
    y: Floats
    table: Table
    """The rows' times and origins."""
    incomplete: int
    step: float | None = None
    """Seconds from row to row, if they are known."""
    units: list[str] = field(default_factory=list)
    """Of each joint's position. An arm's inputs start with positions, then velocities, then accelerations."""
    effort_unit: str = "Nm"
    cutoff: float | None = None
    stride: int = 1
    """Rows of the log that each of these stands for."""
    skipped: int = 0
    """Rows of the log that lie between these."""
    doubts: list[str] = field(default_factory=list)
    """Why a model of these rows must not drive a robot."""
    counted: Mask | None = None
    """The entries of `y` that are scored, if not all."""

    @property
    def joints(self) -> int:
        """Zero unless the inputs are an arm's."""
        return len(self.units)

    def measured(self, rows: Indices | slice) -> Floats:
        """The outputs of these rows, NaN where they are not scored."""
        return self.y[rows] if self.counted is None else np.where(self.counted[rows], self.y[rows], np.nan)

    def learn(self, model: Model, start: int, stop: int) -> None:
        """Learn these rows as consecutive ones. Friction's memory starts again where the position jumps."""
        model.update(self.x[start:stop], self.y[start:stop], dt=self.step)

    def keep(self, rows: Mask) -> None:
        """Drop the other rows."""
        self.x, self.y = self.x[rows], self.y[rows]
        self.table.keep(rows)
