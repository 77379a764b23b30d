"""A figure as plain data, with what its paper says about it. Nothing here needs matplotlib."""

from typing import Literal, NamedTuple

from numpy.typing import ArrayLike


class Curve(NamedTuple):
    label: str
    x: ArrayLike
    y: ArrayLike
    style: Literal["line", "marked", "hollow", "reference", "points"] = "line"


class Panel(NamedTuple):
    title: str
    x_label: str
    y_label: str
    curves: list[Curve]
    log_y: bool = False


class Claim(NamedTuple):
    about: str
    published: str
    obtained: str
    holds: bool


class Exhibit(NamedTuple):
    title: str
    claims: list[Claim]
    panels: list[Panel]
