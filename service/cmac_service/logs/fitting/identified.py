"""What a model has identified, as lines of plain text. It imports nothing heavy, since `show` uses it too."""

from collections.abc import Mapping
from typing import Any

_FRICTION = ("dry", "viscous", "offset")
_CERTAIN = 3.0  # Deviations.


def describe(identified: Mapping[str, Any] | None) -> list[str]:
    """The masses, friction and payload of `Model.identified()`, each with one standard deviation."""
    if not identified or not (identified["friction"] or identified["links"]):
        return []
    links = {link["joint"]: link for link in identified["links"]}
    friction = {each["joint"]: each for each in identified["friction"]}
    rows = [["joint", *(("mass, kg", "in the file") if links else ()), *(_FRICTION if friction else ())]]
    for joint in links | friction:
        masses = [_measure(links[joint]["mass"]), f"{links[joint]['file_mass']:.3g}"] if links else []
        rows.append([joint, *masses, *(_measure(friction[joint][key]) for key in _FRICTION if friction)])
    lines = [
        "Identified, ± one standard deviation. Friction is in the output's unit, viscous per unit of speed."
    ]
    lines += [f"  {line}" for line in aligned(rows)]
    if share := identified["gravity_share"]:
        lines.append(f"Gravity: {_measure(share)} of the file's (0 if the robot compensates it).")
    return lines + describe_payload(identified["payload"])


def describe_payload(payload: Mapping[str, Any] | None) -> list[str]:
    """A load's mass in kg and, where known, its center in m."""
    if not payload:
        return []
    if payload.get("missing", 0) > _CERTAIN * payload["mass"]["deviation"]:
        missing = _measure({**payload["mass"], "value": payload["missing"]})
        return [
            f"Payload: none. The arm is {missing} kg lighter than the model, as when a tool was taken off."
        ]
    center = ", ".join(f"{each:.3f}" for each in payload["center"] or ())
    place = f", centered at ({center}) m in its link's frame" if center else ""
    return [f"Payload: {_measure(payload['mass'])} kg{place}."]


def aligned(rows: list[list[str]]) -> list[str]:
    """A line for each row, with the cells in columns."""
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    return ["  ".join(map(str.ljust, row, widths)).rstrip() for row in rows]


def _measure(measure: Mapping[str, float]) -> str:
    return f"{measure['value']:.3g} ± {measure['deviation']:.2g}"
