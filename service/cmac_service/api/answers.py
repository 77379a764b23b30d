"""A JSON call's answer, which is the same over HTTP and on a stream."""

import asyncio
from typing import Any

from cmac_client.wire import Step
from cmac_service.api.calls import PredictCall, StepCall, UpdateCall
from cmac_service.api.parsing import as_array
from cmac_service.api.replies import PIECE, dumps, dumps_in_pieces
from cmac_service.hosting.hosted import Hosted
from cmac_service.hosting.seat import Stream


async def predict(hosted: Hosted, call: PredictCall, **echoed: Any) -> bytes:
    y, clamped, confidence = await hosted.predict(as_array(call.x, "x"), call.confidence)
    answer = {**echoed, "y": y, "clamped": clamped}
    if confidence:
        answer["variance"], answer["familiarity"] = (part if y.ndim > 1 else part[0] for part in confidence)
    return dumps(answer) if y.size <= PIECE else await asyncio.to_thread(dumps_in_pieces, answer)


async def update(hosted: Hosted, call: UpdateCall, **echoed: Any) -> bytes:
    return dumps({**echoed, "clamped": await hosted.update(as_array(call.x, "x"), as_array(call.y, "y"))})


async def step(hosted: Hosted, call: StepCall, stream: Stream | None = None, **echoed: Any) -> bytes:
    request = Step(
        0,
        as_array(call.desired, "desired"),
        as_array(call.feedback, "feedback"),
        as_array(call.velocity, "velocity"),
        call.tick,
        None if call.applied is None else as_array(call.applied, "applied"),
        None if call.used is None else as_array(call.used, "used"),
        None if call.ahead is None else as_array(call.ahead, "ahead"),
        call.lead,
        call.learn,
    )
    y, flags, lag, _ = await hosted.step(request, stream)
    return dumps({**echoed, "y": y, "flags": int(flags), "lag": lag})
