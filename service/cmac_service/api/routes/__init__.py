"""Each module has a `router`. Access is not their concern: see `roles.py`."""

from starlette.requests import HTTPConnection

from cmac_client.errors import BadInput
from cmac_service.hosting.host import Host
from cmac_service.hosting.hosted import Hosted

NEW_MODES = ("learning", "shadow")
MODE_PARAMETER = {
    "name": "mode",
    "in": "query",
    "description": "The mode that a new model starts in. A model that exists keeps its own.",
    "schema": {"type": "string", "enum": NEW_MODES, "default": NEW_MODES[0]},
}


def mode_of(connection: HTTPConnection) -> str:
    """The query's `mode`. Any other key is refused, since a misspelt one would leave the output on."""
    given = connection.query_params.multi_items() or [("mode", NEW_MODES[0])]
    if given not in [[("mode", mode)] for mode in NEW_MODES]:
        raise BadInput(
            f"the query is mode=learning or mode=shadow, got {str(connection.query_params)[:80]!r}"
        )
    return given[0][1]


def host_of(connection: HTTPConnection) -> Host:
    """The server's models."""
    host: Host = connection.scope["state"]["host"]
    return host


def model_of(connection: HTTPConnection) -> Hosted:
    """The model that the path's `{name}` names."""
    return host_of(connection).get(connection.path_params["name"])
