"""A JSON call's answer, which is the same over HTTP and on a stream."""

from typing import Any

from cmac_client.errors import BadInput
from cmac_client.wire import Array, Predict, Step
from cmac_service.api.calls import Numbers, PredictCall, StepCall, UpdateCall
from cmac_service.api.parsing import as_array
from cmac_service.api.replies import PIECE, Content, dumps, dumps_in_pieces
from cmac_service.hosting.hosted import Hosted
from cmac_service.hosting.ownership import Stream


async def predict(hosted: Hosted, call: PredictCall, **echoed: Any) -> Content:
    """The reply to a predict. `echoed` is what it repeats from the request."""
    request = Predict(0, as_array(call.x, "x"), call.confidence, call.deviation, call.dt, call.payload)
    y, clamped, asked = await hosted.predict(request)
    answer = {**echoed, "y": y, "clamped": clamped}
    answer |= {key: part if y.ndim > 1 else part[0] for key, part in asked.items()}
    return dumps(answer) if y.size <= PIECE else dumps_in_pieces(answer)


async def update(hosted: Hosted, call: UpdateCall, **echoed: Any) -> bytes:
    """The reply to an update, once its rows are learned."""
    x, y = as_array(call.x, "x"), as_array(call.y, "y")
    return dumps({**echoed, "clamped": await hosted.update(x, y, dt=call.dt, payload=call.payload)})


async def step(hosted: Hosted, call: StepCall, stream: Stream | None = None, **echoed: Any) -> bytes:
    """The reply to a step, from a stream or with None from an HTTP request."""
    if call.tick is not None and call.elapsed != 1:
        raise BadInput(
            "give `tick` or `elapsed`, not both: a gap in the tick numbers says how many have passed"
        )
    request = Step(
        0,
        as_array(call.desired, "desired"),
        _optional(call.feedback, "feedback"),
        _optional(call.velocity, "velocity"),
        call.tick,
        _optional(call.applied, "applied"),
        _optional(call.used, "used"),
        _optional(call.ahead, "ahead"),
        call.lead,
        call.learn,
        _optional(call.position, "position"),
        call.payload,
        elapsed=call.elapsed,
    )
    if call.restart:
        hosted.model.engine.check_step(request)  # A refused tick must restart nothing.
        hosted.claim(stream)
        hosted.model.restart()
        request = request._replace(used=None)  # It is the last run's.
    y, flags, lag, outside_torque = await hosted.step(request, stream)
    answer = {**echoed, "y": y, "flags": int(flags), "lag": lag}
    if call.outside_torque:
        answer["outside_torque"] = outside_torque
    return dumps(answer)


def _optional(given: Numbers | None, key: str) -> Array | None:
    return None if given is None else as_array(given, key)
