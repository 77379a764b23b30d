"""Where a server is, and how to be let in."""

import re
import ssl
from os import PathLike
from urllib.parse import quote, urlsplit

from cmac_client.errors import BadInput, BadName, CmacError, ConnectionLost, Timeout

_SECURE = {"http": False, "ws": False, "https": True, "wss": True}
_EXAMPLE = "'http://127.0.0.1:8000'"


class Endpoint:
    """A checked URL, token, timeout in seconds and TLS context."""

    def __init__(self, url: str, token: str | None, timeout: float, ca_file: str | PathLike[str] | None):
        try:
            parts = urlsplit(url)
            port = parts.port
        except ValueError:
            raise BadInput(f"expected a URL such as {_EXAMPLE}, with a port up to 65535") from None
        if "@" in parts.netloc or parts.query or parts.fragment:
            raise BadInput("a server's URL takes no credentials, query or fragment; pass a token as `token=`")
        if parts.scheme not in _SECURE or not re.fullmatch(r"([^:]+|\[.+\])(:\d{1,5})?", parts.netloc):
            raise BadInput(f"expected a URL such as {_EXAMPLE}, got {url!r}")
        token = token and token.strip()  # As read from a file, it ends in a newline.
        if token and not re.fullmatch(r"[!-~]+", token):
            raise BadInput("a token is printable ASCII without spaces or line breaks")
        secure = _SECURE[parts.scheme]
        if ca_file is not None and not secure:
            raise BadInput(f"`ca_file` is for an https:// URL, got {url!r}")
        self.url = url.rstrip("/")
        self.host = str(parts.hostname)
        self.port = (443 if secure else 80) if port is None else port
        self.prefix = parts.path.rstrip("/")  # Where a proxy has mounted the server.
        self.timeout = checked_timeout(timeout)
        self.headers = {"Authorization": f"Bearer {token}"} if token else {}
        self.tls = ssl.create_default_context(cafile=ca_file) if secure else None

    def failure(self, cause: Exception, timeout: float | None = None) -> CmacError:
        """The error to raise for a socket that failed."""
        if isinstance(cause, CmacError):
            return cause
        if isinstance(cause, TimeoutError):
            return Timeout(f"no answer from {self.url} within {timeout or self.timeout:g} s")
        if isinstance(cause, ssl.SSLCertVerificationError):
            return ConnectionLost(
                f"{self.url} is not trusted: {cause.verify_message}; pass its authority as `ca_file=`"
            )
        return ConnectionLost(f"no connection to {self.url}: {cause}; check that the server is running")


def checked_timeout(timeout: float) -> float:
    """A timeout in seconds that a socket can take."""
    if not 0 < timeout <= 1e6:
        raise BadInput(f"timeout is a number of seconds, above 0 and at most 1e6; got {timeout}")
    return timeout


def model_path(name: str, *rest: str) -> str:
    """The route of a model, or of something under it."""
    for part in (name, *rest):
        # A slash would reach another route even when quoted. The server knows the other rules for names.
        if not isinstance(part, str) or part in ("", ".", "..") or "/" in part:
            raise BadName(f"a name is made of letters, digits, '-' and '_'; got {part!r}")
    return "/".join(["/v1/models", *(quote(part, safe="") for part in (name, *rest))])
