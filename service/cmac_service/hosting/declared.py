"""Models that a file says the server should have."""

import json
import tomllib
from pathlib import Path

from cmac_client.errors import BadInput, BadSpec
from cmac_service.spec import Spec, parse_spec
from cmac_service.storage.names import check_name


def read_declared(path: Path) -> dict[str, Spec]:
    """Read a JSON or TOML table from each model's name to its spec, or to a spec file beside this one."""
    try:
        text = path.read_text(encoding="utf-8-sig")
        table = json.loads(text) if text.lstrip().startswith("{") else tomllib.loads(text)
    except ValueError as error:
        raise BadSpec(f"{path} is not valid JSON or TOML: {error}") from None
    declared = {}
    for name, entry in table.items():
        try:
            declared[check_name(name)] = parse_spec(path.parent / entry if isinstance(entry, str) else entry)
        except BadInput as error:
            raise BadSpec(f"{path} maps each model's name to its spec; in {name!r}: {error}") from None
    return declared
