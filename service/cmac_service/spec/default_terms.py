"""The terms of a spec that names none: continuous, and few enough weights that none is ever recycled."""

from collections.abc import Sequence
from itertools import combinations
from math import tau

from cmac_service.spec.parts import Input, Signal, Term

_GRIDS = {1: (8, 32), 2: (8, 12), 3: (8, 4), 4: (8, 2), 5: (16, 1), 6: (16, 1)}  # Inputs: layers, tiles.
_MOST_PAIRED = 48  # Inputs whose products in pairs are still about a thousand.


def default_terms(inputs: Sequence[Input]) -> tuple[list[Signal], list[Term]]:
    """Few inputs get one CMAC. More get a fine one each, and a coarse one or products in pairs on all."""
    names = [column.name for column in inputs]
    terms = [_smooth([name], 2, 8) for name in names if len(names) > 3]
    if len(names) in _GRIDS:
        return [], [*terms, _smooth(names, *_GRIDS[len(names)])]
    if len(names) > _MOST_PAIRED:
        return [], terms
    signals = [_centred(f"centred[{number}]", column) for number, column in enumerate(inputs)]
    return signals, [*terms, Term(times=[[a.name, b.name] for a, b in combinations(signals, 2)])]


def _smooth(names: list[str], layers: int, tiles: int) -> Term:
    return Term(inputs=names, layers=layers, resolution=layers * tiles, basis="tent", offsets="spread")


def _centred(name: str, column: Input) -> Signal:
    """The input from -1 to 1, or its sine where it is periodic."""
    slope = (tau if column.periodic else 2) / (column.max - column.min)
    offset = -slope * (column.min + column.max) / 2
    return Signal(
        name=name, of={column.name: slope}, offset=offset, function="sin" if column.periodic else "linear"
    )
