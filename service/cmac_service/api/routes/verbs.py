"""predict, update and step over HTTP."""

import asyncio
from collections.abc import Awaitable, Callable, Coroutine
from time import perf_counter
from typing import Any

from fastapi import APIRouter, Request, Response
from fastapi.routing import APIRoute
from pydantic import TypeAdapter

from cmac_client.errors import CmacError
from cmac_service.api import answers, calls, schemas
from cmac_service.api.bodies import read_body
from cmac_service.api.openapi import described
from cmac_service.api.parsing import C, parse
from cmac_service.api.replies import Content, reply, reply_in_pieces
from cmac_service.api.routes import host_of, model_of
from cmac_service.hosting.hosted import Hosted


class _DirectRoute(APIRoute):
    """These endpoints take a request and give a response, so they skip FastAPI's search for arguments."""

    def get_route_handler(self) -> Callable[[Request], Coroutine[Any, Any, Response]]:
        return self.endpoint


router = APIRouter(prefix="/v1/models/{name}", tags=["verbs"], route_class=_DirectRoute)


@router.post("/predict", openapi_extra=described(schemas.Prediction, calls.PredictCall))
async def predict(request: Request) -> Response:
    """The outputs for one row or many. Reflects every update acknowledged before it, and changes nothing."""
    return await _serve(request, "predict", calls.PREDICT, answers.predict)


@router.post("/update", openapi_extra=described(schemas.Updated, calls.UpdateCall))
async def update(request: Request) -> Response:
    """Learn that `x` gives `y`. Never dropped: the reply waits until the rows are learned."""
    return await _serve(request, "update", calls.UPDATE, answers.update)


@router.post("/step", openapi_extra=described(schemas.Stepped, calls.StepCall))
async def step(request: Request) -> Response:
    """One tick of feedback-error learning. Add `y` to `feedback`. Refused while a stream steps the model."""
    return await _serve(request, "step", calls.STEP, answers.step)


async def _serve(
    request: Request, verb: str, kind: TypeAdapter[C], answer: Callable[[Hosted, C], Awaitable[Content]]
) -> Response:
    start = perf_counter()
    host, hosted = host_of(request), model_of(request)
    try:
        call = await parse(kind, await read_body(request, host.limits.max_body), max_rows=hosted.max_rows)
        content = await answer(hosted, call)
    except CmacError:
        hosted.refused += 1
        raise
    asyncio.get_running_loop().call_soon(hosted.latency[verb].add, perf_counter() - start)  # After the reply.
    return reply(content) if isinstance(content, bytes) else reply_in_pieces(content, host.idle_time)
