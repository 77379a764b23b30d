"""Which names a model or a snapshot may have, and how they are spelled on disk."""

import re

from cmac_client.errors import BadName

NAME_PATTERN = r"^[A-Za-z0-9]([A-Za-z0-9._-]{0,62}[A-Za-z0-9_-])?$"

_NAME = re.compile(NAME_PATTERN)


def check_name(name: str, kind: str = "model") -> str:
    if not _NAME.fullmatch(name):
        raise BadName(
            f"{name[:80]!r} cannot name a {kind}: use 1 to 64 ASCII letters, digits, '_', '-' or '.', "
            "starting with a letter or a digit and not ending in '.'"
        )
    return name


def to_disk(name: str, kind: str = "model") -> str:
    """`Arm` is stored as `+arm`, so it stays apart from `arm` on a file system that ignores case."""
    return re.sub("[A-Z]", lambda capital: f"+{capital[0].lower()}", check_name(name, kind))


def from_disk(spelling: str) -> str | None:
    """The name that is stored under this spelling, or None for something that is not ours."""
    name = re.sub(r"\+([a-z])", lambda marked: marked[1].upper(), spelling)
    return name if _NAME.fullmatch(name) and to_disk(name) == spelling else None
