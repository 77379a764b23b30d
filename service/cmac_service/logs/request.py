"""What the user asked to have read."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path


@dataclass(frozen=True)
class Request:
    paths: Sequence[Path]
    inputs: Sequence[str] = ()
    """Names, globs or numbers. Without any, the columns that are named like a given spec's inputs."""
    outputs: Sequence[str] = ()
    time: str | None = None
    """The time column, or "none". By default a column that is named like one."""
    time_unit: str | None = None
    rate: float | None = None
    """Rows a second, for files with no time column."""
    derive: bool | None = None
    """Whether to derive missing velocities and accelerations. By default, for an arm."""
    cutoff: float | None = None
    """Of the derivatives' low-pass filter, in Hz. By default it follows the motion's spectrum."""
    decimal: str | None = None
    variable: str | None = None
    position_unit: str | None = None
    """Of the logged positions, where the header does not state it."""
    torque_constant: Sequence[float] = ()
    """Nm per ampere, or per unit of the logged efforts: one for all joints, or one for each."""
    scale: Sequence[tuple[str, float]] = ()
    """Patterns of columns, and what to multiply them by."""
    commands: str | None = None
    """What the outputs command, "torque" or "position". By default the spec or the log tells."""
    force: bool = False
    """Go on although the log disagrees with the robot's limits or dynamics."""
