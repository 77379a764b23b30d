"""Checks of the files that a command will write. They come first, so that a typing error loses no work."""

import os
from collections.abc import Iterable, Sequence
from importlib.util import find_spec
from pathlib import Path

from cmac_client.errors import BadInput, Unsupported


def check_destination(
    option: str, path: Path | None, suffixes: Sequence[str] = (), *, reads: Iterable[Path | None] = ()
) -> None:
    """Refuse a file that cannot be written, has none of the `suffixes`, or that the command `reads`."""
    if path is None:
        return
    if suffixes and path.suffix.lower() not in suffixes:
        raise BadInput(f"{option} takes a name that ends in {' or '.join(suffixes)}, got {str(path)!r}")
    if path.is_dir():
        raise BadInput(f"cannot write {path}: it is a folder")
    if not path.parent.is_dir():
        raise BadInput(f"cannot write {path}: its folder does not exist")
    if not os.access(path if path.exists() else path.parent, os.W_OK):
        raise BadInput(f"cannot write {path.absolute()}; give {option} a file that you may write")
    if path.exists() and any(source and source.exists() and path.samefile(source) for source in reads):
        raise BadInput(f"{path} is what is being read; write to another file")


def check_plot(path: Path | None, *, reads: Iterable[Path | None] = ()) -> None:
    """`check_destination` for `--plot`, which also needs Matplotlib."""
    check_destination("--plot", path, [".png", ".svg", ".pdf"], reads=reads)
    if path and find_spec("matplotlib") is None:
        raise Unsupported("--plot needs Matplotlib: pip install matplotlib")
