"""The terms of a spec that names none."""

from collections.abc import Sequence

from cmac_service.spec.parts import MAX_LAYERS, Input, Term

_TILES = {1: 32, 2: 12, 3: 4}  # Along each input: about 1,000 weights at most, whatever their number.


def default_terms(inputs: Sequence[Input]) -> list[Term]:
    """One continuous CMAC over few inputs. Over many, a fine one on each and a coarse one on all."""
    names = [column.name for column in inputs]
    if len(names) in _TILES:
        return [_smooth(names, 8, _TILES[len(names)])]
    layers = min(MAX_LAYERS, max(16, 2 * len(names)))
    return [*(_smooth([name], 2, 8) for name in names), _smooth(names, layers, 2 if len(names) < 6 else 1)]


def _smooth(names: list[str], layers: int, tiles: int) -> Term:
    return Term(inputs=names, layers=layers, resolution=layers * tiles, basis="tent", offsets="spread")
