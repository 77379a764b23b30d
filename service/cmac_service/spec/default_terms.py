"""The terms of a spec that names none: continuous, and few enough weights that none is ever recycled."""

from collections.abc import Sequence
from itertools import combinations
from math import tau

from cmac_service.spec.control import ControlSettings
from cmac_service.spec.parts import Input, Signal, Term

_GRIDS = {1: (8, 32), 2: (8, 12), 3: (8, 4), 4: (8, 2), 5: (16, 1), 6: (16, 1)}  # Inputs: layers, tiles.
_MOST_PAIRED = 48  # Inputs whose products in pairs are still about a thousand.
# In a loop, a mass and viscous friction have the prior 1. With as much for cells, those take up dry friction
_CELLS, _DRY = 0.05, 0.1  # as a steep slope, and carry that to speeds where it is far too much.
_SHARP = 200.0  # Dry friction is the tanh of so many times the share of the top speed.
_MOST_TILES, _TILES_IN_ALL = 64, 400  # Of the tables over the positions.


def default_terms(
    inputs: Sequence[Input], control: ControlSettings | None = None
) -> tuple[list[Signal], list[Term]]:
    """A loop names the inputs' roles, so each joint also gets a weight, a mass, friction and cogging."""
    signals, terms = _general(inputs)
    if not (control and control.velocities) or len(inputs) > _MOST_PAIRED:
        return signals, terms
    centred = {column.name: _centred(number, column) for number, column in enumerate(inputs)}
    rates = [centred[name] for name in (*control.velocities, *(control.accelerations or ()))]
    signs = [
        Signal(name=f"sign[{j}]", of={name: _SHARP * centred[name].of[name]}, function="tanh")
        for j, name in enumerate(control.velocities)
    ]
    tiles = min(_MOST_TILES, _TILES_IN_ALL // len(signs))
    terms += [_smooth([name], 4, tiles) for name in control.positions or ()]
    return [*(signals or rates), *signs], [
        *(term.model_copy(update={"prior": _CELLS}) for term in terms),
        Term(),
        Term(times=[rate.name for rate in rates]),
        Term(times=[sign.name for sign in signs], prior=_DRY),
    ]


def _general(inputs: Sequence[Input]) -> tuple[list[Signal], list[Term]]:
    """Few inputs get one CMAC. More get a fine one each, and a coarse one or products in pairs on all."""
    names = [column.name for column in inputs]
    terms = [_smooth([name], 2, 8) for name in names if len(names) > 3]
    if len(names) in _GRIDS:
        return [], [*terms, _smooth(names, *_GRIDS[len(names)])]
    if len(names) > _MOST_PAIRED:
        return [], terms
    signals = [_centred(number, column) for number, column in enumerate(inputs)]
    return signals, [*terms, Term(times=[[a.name, b.name] for a, b in combinations(signals, 2)])]


def _smooth(names: list[str], layers: int, tiles: int) -> Term:
    return Term(inputs=names, layers=layers, resolution=layers * tiles, basis="tent", offsets="spread")


def _centred(number: int, column: Input) -> Signal:
    """The input from -1 to 1, or its sine where it is periodic."""
    slope = (tau if column.periodic else 2) / (column.max - column.min)
    offset = -slope * (column.min + column.max) / 2
    return Signal(
        name=f"centred[{number}]",
        of={column.name: slope},
        offset=offset,
        function="sin" if column.periodic else "linear",
    )
