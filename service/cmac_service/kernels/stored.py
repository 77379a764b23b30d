"""Taking arrays from a stored model. Kernels trust their arguments, so nothing is taken unchecked."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from numpy.typing import DTypeLike, NDArray

from cmac_client.errors import BadFile


def stored_array(
    arrays: Mapping[str, NDArray[Any]], name: str, dtype: DTypeLike, shape: tuple[int, ...]
) -> NDArray[Any]:
    """The array of that name, if it has that type and shape and is finite. It is not a copy."""
    if name not in arrays:
        raise BadFile(f"the stored model lacks the array {name!r}")
    array = arrays[name]
    if array.dtype != dtype or array.shape != shape:
        raise BadFile(f"the stored {name!r} is {array.dtype} {array.shape}, not {np.dtype(dtype)} {shape}")
    if not np.isfinite(array).all():
        raise BadFile(f"the stored {name!r} holds NaN or infinity")
    return array
