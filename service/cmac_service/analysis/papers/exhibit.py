"""A figure as plain data, with what its paper says about it. Nothing here needs matplotlib."""

from typing import Literal, NamedTuple

from numpy.typing import ArrayLike


class Curve(NamedTuple):
    """One line of a plot."""

    label: str
    x: ArrayLike
    y: ArrayLike
    style: Literal["line", "marked", "hollow", "reference", "points"] = "line"


class Panel(NamedTuple):
    """One plot."""

    title: str
    x_label: str
    y_label: str
    curves: list[Curve]
    log_y: bool = False


class Claim(NamedTuple):
    """What a paper says, beside what was measured."""

    about: str
    published: str
    obtained: str
    holds: bool


class Exhibit(NamedTuple):
    """One of a paper's figures or tables, reproduced."""

    title: str
    claims: list[Claim]
    panels: list[Panel]
