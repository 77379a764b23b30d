"""A spec in any form that `Model` takes, as the body of a request. The server checks what it says."""

import os
from collections.abc import Mapping
from pathlib import Path
from typing import Any, Protocol, TypeAlias, runtime_checkable

from cmac_client.errors import BadSpec

_SUFFIXES = ".json", ".toml", ".urdf", ".xml"  # A robot's file is sent only to be told what it is.


@runtime_checkable
class SpecObject(Protocol):
    """`cmac_service.Spec`, which the client cannot import."""

    def model_dump(self, *, mode: str) -> dict[str, Any]: ...
    def written(self) -> dict[str, Any]: ...


SpecSource: TypeAlias = Mapping[str, Any] | SpecObject | str | os.PathLike[str]


def spec_body(spec: SpecSource) -> dict[str, Any] | bytes:
    """A string is the spec's own text, unless it ends in .json or .toml: then it names a file."""
    if isinstance(spec, Mapping):
        return dict(spec)
    if isinstance(spec, SpecObject):
        return spec.written()
    if isinstance(spec, str) and ("\n" in spec or not spec.lower().endswith(_SUFFIXES)):
        return spec.encode()
    if not isinstance(spec, str | os.PathLike):
        raise BadSpec(f"a spec is a dict, JSON or TOML text, or a file's path; got {type(spec).__name__}")
    try:
        return Path(spec).read_bytes()
    except OSError as error:
        raise BadSpec(f"cannot read the spec {spec}: {error.strerror}") from None
