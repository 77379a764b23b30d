"""predict, update and step over a websocket: one reply for each frame, in order."""

import asyncio
import logging
import re
from contextlib import suppress
from time import perf_counter

from fastapi import APIRouter, WebSocket, WebSocketDisconnect
from starlette.types import Message

from cmac_client import wire
from cmac_client.errors import CmacError, MalformedFrame
from cmac_client.messages import SUBPROTOCOL, encode_error
from cmac_service.api import answers, calls
from cmac_service.api.bodies import SMALL_BYTES
from cmac_service.api.description import describe
from cmac_service.api.parsing import parse
from cmac_service.api.replies import PIECE_BYTES, Content, binary_in_pieces, dumps
from cmac_service.api.roles import Role, require
from cmac_service.api.routes import host_of, model_of
from cmac_service.api.stream_protocol import Channel
from cmac_service.hosting.copies import whole_robot
from cmac_service.hosting.hosted import Hosted

POLICY_VIOLATION = 1008

_ID = re.compile(rb'"id"\s*:\s*([0-9]{1,16})\s*[,}]')

router = APIRouter()
log = logging.getLogger(__name__)


@router.websocket("/v1/models/{name}/stream")
async def stream(socket: WebSocket) -> None:
    """Serve one websocket to a model."""
    with suppress(WebSocketDisconnect):
        await socket.accept(SUBPROTOCOL if SUBPROTOCOL in socket.scope["subprotocols"] else None)
        try:
            hosted = model_of(socket)
        except CmacError as error:
            await _dismiss(socket, error)
        else:
            await Session(socket, hosted).run()


class Session:
    """One open stream. A refused frame gets an error frame, and the stream goes on."""

    def __init__(self, socket: WebSocket, hosted: Hosted) -> None:
        self.peer = f"{socket.client.host}:{socket.client.port}" if socket.client else "an unknown address"
        self._socket, self._hosted = socket, hosted
        self._role: Role = socket.scope["role"]
        self._channel: Channel = socket.scope["state"]["channel"]
        self._description = describe(hosted, host_of(socket).limits.max_frame)
        self._shape = len(hosted.spec.inputs), len(hosted.spec.outputs), self._description.command
        self._ending: asyncio.Task[None] | None = None
        self._answering = asyncio.Lock()

    async def run(self) -> None:
        """Describe the model, then answer frames in order until the peer leaves."""
        self._hosted.streams.add(self)
        try:
            await self._socket.send_text(self._description.encode())
            await self._answer_frames()
        finally:
            self._channel.answer = None
            self._hosted.streams.discard(self)
            self._hosted.ownership.leave(self)
            if self._ending:
                await self._ending

    def end(self, reason: CmacError) -> None:
        """Apply no further frame, tell the peer why, and close."""
        self._ending = self._ending or asyncio.create_task(self._dismiss(reason))

    async def _dismiss(self, reason: CmacError) -> None:
        async with self._answering:  # A frame that has begun may take effect, so it gets its own reply.
            await _dismiss(self._socket, reason)

    async def _answer_frames(self) -> None:
        while True:
            self._channel.answer = self._answer_tick
            message = await self._socket.receive()
            self._channel.answer = None
            if message["type"] != "websocket.receive" or self._ending:
                return
            async with self._answering:
                await self._answer(message)
            del message  # An idle stream must not keep a large one.
            await asyncio.sleep(0)  # Of a burst of frames, each lets the other connections go first.

    async def _answer(self, message: Message) -> None:
        start, is_text, verb = perf_counter(), "bytes" not in message, None
        frame = (message.get("utf8") or message["text"].encode()) if is_text else message["bytes"]
        try:
            if refusal := message.get("refusal"):
                raise refusal
            verb, content = await (self._answer_text(frame) if is_text else self._answer_binary(frame))
        except Exception as error:
            number = _id_of(frame) if is_text else wire.number_of(frame)
            is_text, content = True, encode_error(self._refuse(error), number).encode()
        if not isinstance(content, bytes):
            await self._channel.send_pieces(content, is_text)
        elif is_text:
            await self._socket.send_text(content.decode())
        else:
            await self._socket.send_bytes(content)
        if verb:
            self._hosted.latency[verb].add(perf_counter() - start)

    def _answer_tick(self, frame: bytes) -> bool:
        """Reply at once to a good step from the stream that holds the model, unless it has to wait."""
        start, hosted = perf_counter(), self._hosted
        if hosted.ownership.owner is not self or self._ending or hosted.pacer.spare_s():
            return False
        try:
            request = wire.decode_request(frame, *self._shape)
            if not isinstance(request, wire.Step):
                return False
            stepped = hosted.tick(request, self)
        except CmacError:
            return False  # A refused frame leaves no trace, so the usual way can refuse it again.
        self._channel.send(wire.step_reply(request, *stepped))
        hosted.latency["step"].add(perf_counter() - start)
        return True

    async def _answer_binary(self, frame: bytes) -> tuple[str | None, Content]:
        hosted, request = self._hosted, wire.decode_request(frame, *self._shape)
        if isinstance(request, wire.Predict):
            y, clamped, asked = await hosted.predict(request)
            if y.nbytes <= PIECE_BYTES:
                return "predict", wire.predict_reply(request.number, y, clamped, [*asked.values()])
            header = wire.predict_reply(request.number, y[:0], clamped)
            return "predict", binary_in_pieces(header, [y, *asked.values()])
        if isinstance(request, wire.Fetch):
            numbers = (
                await whole_robot(hosted.model, hosted.writer) if request.whole else hosted.fallback.numbers()
            )
            flags = hosted.model.engine.controller.modes.state.flags
            return None, wire.dynamics_reply(request.number, numbers, flags)
        require(Role.CONTROL, self._role)
        if isinstance(request, wire.Step):
            return "step", wire.step_reply(request, *await hosted.step(request, self))
        if isinstance(request, wire.Update):
            clamped = await hosted.update(request.x, request.y, dt=request.dt, payload=request.payload)
            return "update", wire.update_reply(request.number, clamped)
        hosted.claim(self, request.number)
        return None, wire.claim_reply(request.number)

    async def _answer_text(self, text: bytes) -> tuple[str | None, Content]:
        hosted = self._hosted
        call = await parse(calls.TEXT_FRAME, text, MalformedFrame, max_rows=hosted.max_rows)
        if call.op == "predict":
            return call.op, await answers.predict(hosted, call, id=call.id)
        require(Role.CONTROL, self._role)
        if call.op == "step":
            return call.op, await answers.step(hosted, call, self, id=call.id)
        if call.op == "update":
            return call.op, await answers.update(hosted, call, id=call.id)
        hosted.claim(self, call.caller)
        return None, dumps({"id": call.id})

    def _refuse(self, error: Exception) -> CmacError:
        self._hosted.refused += 1
        if isinstance(error, CmacError):
            return error
        log.error("a frame for model %r failed", self._hosted.name, exc_info=error)
        return CmacError("the server failed on this frame; its log says why")


def _id_of(text: bytes) -> int | None:
    """The id of a frame that may not even be JSON."""
    found = _ID.search(text, 0, SMALL_BYTES) or _ID.search(text, max(0, len(text) - SMALL_BYTES))
    return int(found[1]) if found else None


async def _dismiss(socket: WebSocket, reason: CmacError) -> None:
    with suppress(WebSocketDisconnect, RuntimeError):  # The peer may have left first.
        await socket.send_text(encode_error(reason))
        await socket.close(POLICY_VIOLATION, reason.code)
