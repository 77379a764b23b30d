"""The OpenAPI document.

Routes read their own bodies, so that they can bound them and parse them off the event loop. FastAPI then
cannot see their shapes, and each route states them with `described`.
"""

import re
from functools import cache
from typing import Any

from fastapi import FastAPI
from pydantic import BaseModel
from pydantic.json_schema import models_json_schema

from cmac_service.api.examples import EXAMPLES, PARAMETERS, REFUSALS
from cmac_service.api.replies import dumps
from cmac_service.api.roles import role_needed
from cmac_service.api.schemas import Refusal
from cmac_service.storage.names import NAME_PATTERN

FILE = "application/octet-stream"
TEXT = "text/plain"
Content = type[BaseModel] | str  # A JSON shape, or one of the two media types above.

INTRODUCTION = """\
Models that learn a robot's dynamics online.

A control loop should use the websocket at `/v1/models/{name}/stream`, which OpenAPI cannot describe. Its
first frame describes the model. It then takes the three verbs as binary frames, or as JSON text: the body
that the HTTP route takes, with `"op"` naming the verb and an optional `"id"` that the reply repeats, as in
`{"op": "predict", "id": 1, "x": [0.3, 1.0, -2.0]}`. It needs the read role, and control to update or step.
"""

_shapes: dict[str, type[BaseModel]] = {"Refusal": Refusal}


def described(
    reply: Content, body: Content | None = None, *, optional: bool = False, statuses: tuple[int, ...] = (200,)
) -> dict[str, Any]:
    """A route's `openapi_extra`."""
    responses = {str(status): {"description": "Done.", "content": _content(reply)} for status in statuses}
    extra: dict[str, Any] = {"x-responses": responses}
    if body:
        extra["requestBody"] = {"required": not optional, "content": _content(body)}
    return extra


@cache
def document(app: FastAPI) -> bytes:
    """Slow the first time, so keep it off the event loop."""
    whole = app.openapi()
    paths = {
        path: {method: _complete(method, path, operation) for method, operation in operations.items()}
        for path, operations in whole["paths"].items()
    }
    shapes = models_json_schema(
        [(shape, "validation") for shape in _shapes.values()], ref_template="#/components/schemas/{model}"
    )[1]
    components = {
        "schemas": whole.get("components", {}).get("schemas", {}) | shapes["$defs"],
        "responses": {status: _refusal(*example) for status, example in REFUSALS.items()},
        "securitySchemes": {"token": {"type": "http", "scheme": "bearer"}},
    }
    return dumps({**whole, "paths": paths, "components": components})


def _complete(method: str, path: str, given: dict[str, Any]) -> dict[str, Any]:
    """Add what follows from the path: its parameters, its role and its refusals."""
    operation = dict(given)
    role = role_needed(method.upper(), path)
    schema = {"type": "string", "pattern": NAME_PATTERN}
    operation["parameters"] = [
        {"name": key, "in": "path", "required": True, "schema": schema, "example": PARAMETERS[key]}
        for key in re.findall(r"{(\w+)}", path)
    ] + [parameter for parameter in given.get("parameters", []) if parameter["in"] != "path"]
    refusals = REFUSALS if role else ("403", "503")
    operation["responses"] = operation.pop("x-responses", given["responses"]) | {
        status: {"$ref": f"#/components/responses/{status}"} for status in refusals
    }
    if role:
        operation["security"] = [{"token": []}]
        operation["description"] = f"{given.get('description', '')}\n\nNeeds the **{role!s}** role."
    return operation


def _content(content: Content) -> dict[str, Any]:
    if isinstance(content, str):
        return {content: {"schema": {"type": "string"} | ({"format": "binary"} if content == FILE else {})}}
    name = content.__name__
    _shapes[name] = content
    examples = {label: {"value": value} for label, value in EXAMPLES[name].items()}
    return {"application/json": {"schema": {"$ref": f"#/components/schemas/{name}"}, "examples": examples}}


def _refusal(meaning: str, code: str, message: str) -> dict[str, Any]:
    body = {
        "schema": {"$ref": "#/components/schemas/Refusal"},
        "example": {"error": {"code": code, "message": message}},
    }
    return {"description": meaning, "content": {"application/json": body}}
