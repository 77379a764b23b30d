"""A prediction with its confidence, in-process and from the clients."""

from typing import NamedTuple

from cmac_client.wire import Array


class _Unpacked(NamedTuple):
    y: Array
    variance: Array | float
    familiarity: Array | float


class Prediction(_Unpacked):
    """An output with its confidence. It unpacks as `y, variance, familiarity`.

    For each row, `variance` is a multiple of the noise's, and `familiarity` goes from 0, where no sample has
    been, to 1. `deviation` has the shape and unit of `y`: about 95% of errors lie within twice it.
    """

    deviation: Array

    @classmethod
    def of(cls, y: Array, variance: Array, familiarity: Array, deviation: Array) -> "Prediction":
        """From arrays with one entry for each row. A lone row of `y` gets numbers in place of arrays."""
        made = cls(y, variance, familiarity) if y.ndim == 2 else cls(y, variance[0], familiarity[0])
        made.deviation = deviation.reshape(y.shape)
        return made
