"""Which names a model or a snapshot may have, and how they are spelled on disk."""

import re

from cmac_client.errors import BadName

MAX_LENGTH = 64
NAME_PATTERN = rf"^[A-Za-z0-9]([A-Za-z0-9._-]{{0,{MAX_LENGTH - 2}}}[A-Za-z0-9_-])?$"

LATEST, UNDO = "latest", "undo"
AUTOMATIC, UNNAMED = "auto-", "saved-"  # How the server's own names start.

_NAME = re.compile(NAME_PATTERN)


def check_name(name: str, kind: str = "model") -> str:
    """The name itself, or `BadName` with the rule that it breaks."""
    if not _NAME.fullmatch(name):
        raise BadName(f"{name[:80]!r} cannot name a {kind}: {_broken_rule(name)}")
    return name


def check_checkpoint_name(name: str) -> str:
    """Like `check_name`, and it also refuses the names that the server gives."""
    check_name(name, "checkpoint")
    if name in (LATEST, UNDO):
        raise BadName(f"{name!r} cannot name a checkpoint: the server keeps that name for its own use")
    for prefix in (AUTOMATIC, UNNAMED):
        if name.startswith(prefix):
            raise BadName(
                f"{name!r} cannot name a checkpoint: only the server's own snapshots start with {prefix!r}"
            )
    return name


def to_disk(name: str, kind: str = "model") -> str:
    """`Arm` is stored as `+arm`, so it stays apart from `arm` on a file system that ignores case."""
    return re.sub("[A-Z]", lambda capital: f"+{capital[0].lower()}", check_name(name, kind))


def from_disk(spelling: str) -> str | None:
    """The name that is stored under this spelling, or None for something that is not ours."""
    name = re.sub(r"\+([a-z])", lambda marked: marked[1].upper(), spelling)
    return name if _NAME.fullmatch(name) and to_disk(name) == spelling else None


def _broken_rule(name: str) -> str:
    if not name:
        return "it is empty"
    if stray := re.search(r"[^A-Za-z0-9._-]", name):
        if stray[0] == " ":
            return "it has a space; use '-' or '_' between words"
        return f"{stray[0]!r} is not one of the letters A to Z and a to z, a digit, '_', '-' or '.'"
    if len(name) > MAX_LENGTH:
        return f"it has {len(name)} characters, and the most is {MAX_LENGTH}"
    if not name[0].isalnum():
        return f"it starts with {name[0]!r}, and must start with a letter or a digit"
    return "it ends in '.'"
