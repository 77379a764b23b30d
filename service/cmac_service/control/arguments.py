"""Copying a step's arguments to where the kernel checks them, and saying what is wrong with them."""

from operator import index
from typing import Any, NoReturn, TypeAlias

import numpy as np
from numpy.typing import ArrayLike

from cmac_client.errors import BadInput, WrongShape
from cmac_service.control.law import HAS_AHEAD, OUTPUT, SIGNALS, Law
from cmac_service.kernels.jit import Vector
from cmac_service.network.checks import as_floats, as_rows, refuse_values
from cmac_service.spec import Spec

Given: TypeAlias = ArrayLike | None

_FLOAT = np.dtype(np.float64)


class Arguments:
    """`states` has the desired state and the later one, and `signals` the first five of `law.SIGNALS`."""

    def __init__(self, spec: Spec, law: Law) -> None:
        self._inputs = [column.name for column in spec.inputs]
        self._outputs = [column.name for column in spec.outputs]
        self.states, self.signals = np.zeros((2, len(spec.inputs))), np.zeros((OUTPUT, len(spec.outputs)))
        (self._desired, self._ahead), self._rows = self.states, list(self.signals)
        self._needed = sum(1 << SIGNALS.index(name) for name in law.needs)
        self._ruled = self._needed + sum(1 << SIGNALS.index(name) for name in law.refuses)
        refused = f", and takes no {' or '.join(law.refuses)}" if law.refuses else ""
        self._rule = f"every step of this model needs {' and '.join(law.needs)}{refused}"

    def stage(self, desired: ArrayLike, signals: tuple[Given, ...], ahead: Given) -> int:
        """Copy them, and return the request's bits for those that came."""
        request = 0
        _fill(self._desired, desired, "desired", self._inputs)
        for row, values in enumerate(signals):
            if values is not None:
                _fill(self._rows[row], values, SIGNALS[row], self._outputs)
                request |= 1 << row
        if request & self._ruled != self._needed:
            raise BadInput(self._rule)
        if ahead is not None:
            _fill(self._ahead, ahead, "ahead", self._inputs)
            request |= HAS_AHEAD
        return request

    def refuse(self, request: int) -> NoReturn:
        """Name the value that the kernel would not take."""
        rows = [row for row in range(OUTPUT) if request >> row & 1]
        refuse_values(
            (self._desired[None], "desired", self._inputs),
            *((self.signals[row, None], SIGNALS[row], self._outputs) for row in rows),
            (self._ahead[None], "ahead", self._inputs),
        )


def as_ticks(ticks: Any, what: str, least: int) -> int:
    """A whole number of ticks."""
    if isinstance(ticks, bool) or not isinstance(ticks, int | np.integer) or not least <= int(ticks) <= 2**53:
        raise BadInput(f"{what} must be a whole number of ticks from {least} to 2^53, got {ticks!r:.40}")
    return index(ticks)


def _fill(row: Vector, given: ArrayLike, what: str, names: list[str]) -> None:
    values = given if type(given) is np.ndarray and given.dtype is _FLOAT else as_floats(given, what)
    if values.shape != row.shape and len(as_rows(as_floats(values, what), what, names)) != 1:
        raise WrongShape(f"step takes one row of {what}, got {len(values)}")
    row[...] = values
