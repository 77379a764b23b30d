"""The tokens that a server accepts: given to it, or made at its first start."""

import hashlib
import logging
import secrets
from contextlib import suppress
from pathlib import Path

from pydantic import SecretStr

from cmac_client.errors import BadFile
from cmac_service.api.roles import Role
from cmac_service.api.settings import Settings, check_token
from cmac_service.storage.disk import draft_in, sync_file, sync_folder

log = logging.getLogger(__name__)


class Tokens:
    """False if there are none, which only a server on loopback allows."""

    def __init__(self, settings: Settings, *, loopback: bool) -> None:
        given = {
            Role.READ: settings.read_token,
            Role.CONTROL: settings.control_token,
            Role.ADMIN: settings.token,
        }
        if not settings.token and (not loopback or settings.token_file or any(given.values())):
            path = settings.token_file or settings.data / "token"
            given[Role.ADMIN] = _stored(path)
            log.info("requests need a token; the admin's is in %s", path)
        self._roles = {_digest(token.get_secret_value()): role for role, token in given.items() if token}

    def __bool__(self) -> bool:
        return bool(self._roles)

    def role_of(self, token: str | None) -> Role:
        """Digests are compared, so the time that this takes says nothing about a token."""
        return self._roles.get(_digest(token), Role.PUBLIC) if token else Role.PUBLIC


def _digest(token: str) -> bytes:
    return hashlib.sha256(token.encode()).digest()


def _stored(path: Path) -> SecretStr:
    if not path.exists():
        _make(path)
    try:
        return check_token(SecretStr(path.read_text().strip()))
    except ValueError:
        raise BadFile(f"{path} holds no valid token; delete it to have a new one made") from None


def _make(path: Path) -> None:
    """The file appears whole and private. If several servers share it, the first one's token holds."""
    with draft_in(path.parent) as draft:
        draft.touch(0o600)
        draft.write_text(f"{secrets.token_hex(24)}\n")
        sync_file(draft)
        with suppress(FileExistsError):
            path.hardlink_to(draft)
    sync_folder(path.parent)
