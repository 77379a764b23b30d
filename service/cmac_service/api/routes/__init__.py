"""Each module has a `router`. Access is not their concern: see `roles.py`."""

from starlette.requests import HTTPConnection

from cmac_service.hosting.host import Host
from cmac_service.hosting.hosted import Hosted


def host_of(connection: HTTPConnection) -> Host:
    host: Host = connection.scope["state"]["host"]
    return host


def model_of(connection: HTTPConnection) -> Hosted:
    """The model that the path's `{name}` names."""
    return host_of(connection).get(connection.path_params["name"])
