"""NumPy and MATLAB files. A matrix `q` gives the columns `q_0`, `q_1`, …"""

import zlib
from collections.abc import Collection, Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any
from zipfile import BadZipFile

import numpy as np
from numpy.typing import NDArray
from scipy.io import loadmat
from scipy.io.matlab import MatReadError

from cmac_client.errors import BadFile
from cmac_service.logs.source import Floats, Observer, Source, listing, numbered

_DAMAGE = ValueError, TypeError, IndexError, EOFError, OSError, BadZipFile, MatReadError, zlib.error


def open_arrays(path: Path, observer: Observer, variable: str | None) -> list[Source]:
    """The arrays side by side. A struct with its own `time`, as Simulink saves a signal, is a table apart."""
    arrays = _load(path)
    if not arrays:
        raise BadFile(f"{path.name} holds no vector or matrix of numbers")
    structs = [name.removesuffix("time") for name in arrays if name.endswith(".time")]
    if len(structs) < 2 or variable is not None:
        return [_table(path, arrays, observer, variable)]
    parts: dict[str, dict[str, NDArray[Any]]] = {}
    for name, array in arrays.items():
        parts.setdefault(next(filter(name.startswith, structs), ""), {})[name] = array
    return [_table(path, part, observer, None) for part in parts.values()]


def _table(path: Path, arrays: dict[str, NDArray[Any]], observer: Observer, variable: str | None) -> Source:
    """The arrays that are as long as the longest one, or as `variable`."""
    if variable is not None and path.suffix.lower() != ".npy":
        if variable not in arrays:
            raise BadFile(f"{path.name} has no variable {variable!r}; it has {listing(list(arrays))}")
        rows = max(arrays[variable].shape)
    else:
        rows = max(max(array.shape) for array in arrays.values())
    if others := [name for name, array in arrays.items() if rows not in array.shape]:
        used = listing([name for name in arrays if name not in others])
        observer.note(
            f"{path.name}: read {used} ({rows} rows) and not {listing(others)}, of another length; "
            "--variable chooses"
        )
    names, columns = [], []
    for name, array in arrays.items():
        if name not in others:
            by_column = array.reshape(rows, -1).T if len(array) == rows else array
            names += numbered(name, len(by_column)) if array.ndim == 2 else [name]
            columns += list(by_column)

    def read(numbers: Sequence[int], lenient: Collection[int] = ()) -> list[Floats]:
        return [np.asarray(columns[number], dtype=np.float64) for number in numbers]

    return Source(path.name, names, read)


def _load(path: Path) -> dict[str, NDArray[Any]]:
    try:
        if path.suffix.lower() == ".mat":
            return dict(_leaves("", loadmat(path, simplify_cells=True)))
        loaded = np.load(path, allow_pickle=False)
        if isinstance(loaded, np.ndarray):
            return dict(_leaves("" if loaded.dtype.names else "column", loaded))
        with loaded:
            return dict(_leaves("", loaded))
    except NotImplementedError:
        raise BadFile(f"{path.name} is a MATLAB 7.3 file; save it again with save(…, '-v7')") from None
    except _DAMAGE as error:
        cause = "it is damaged or holds Python objects" if "pickle" in str(error) else error
        raise BadFile(f"{path.name} cannot be read as arrays of numbers: {cause}") from None


def _leaves(name: str, value: Any) -> Iterator[tuple[str, NDArray[Any]]]:
    """Every vector and matrix of real numbers, also inside structs and record arrays."""
    if isinstance(value, np.ndarray) and value.dtype.names:
        value = {field: value[field] for field in value.dtype.names}
    if isinstance(value, Mapping):
        for key, part in value.items():
            yield from _leaves(f"{name}.{key}" if name else key, part)
    elif isinstance(value, list):
        for label, part in zip(numbered(name, len(value)), value, strict=True):
            yield from _leaves(label, part)
    elif isinstance(value, np.ndarray) and value.dtype.kind in "biuf" and not name.startswith("__"):
        array = value.squeeze()
        if array.ndim in (1, 2) and array.size:
            yield name, array
