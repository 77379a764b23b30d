"""A spec from a dict, from JSON or TOML text, or from a file."""

import json
import tomllib
from collections.abc import Mapping
from pathlib import Path
from typing import Any, TypeAlias

from pydantic import ValidationError

from cmac_client.errors import BadSpec
from cmac_service.spec.model import Spec

SpecSource: TypeAlias = Spec | Mapping[str, Any] | str | Path


def parse_spec(source: SpecSource) -> Spec:
    """Raise `BadSpec`, naming each faulty key, unless `source` is a valid spec."""
    if isinstance(source, Spec):
        return source
    if isinstance(source, str) and source.lower().endswith((".json", ".toml")):
        source = Path(source)
    if isinstance(source, Path):
        source = source.read_text(encoding="utf-8-sig")
    if isinstance(source, str):
        source = json.loads(source) if source.lstrip().startswith("{") else tomllib.loads(source)
    try:
        return Spec.model_validate(source)
    except ValidationError as error:
        faults = [f"{'.'.join(map(str, fault['loc'])) or 'spec'}: {fault['msg']}" for fault in error.errors()]
        raise BadSpec("; ".join(faults[:5])) from None
