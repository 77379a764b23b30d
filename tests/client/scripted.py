"""A stand-in server, written from docs/protocol.md, that misbehaves on demand and records what it is sent."""

import contextlib
import json
import struct
import threading

from websockets.exceptions import ConnectionClosed
from websockets.sync.server import serve


def step_reply(request, *y, flags=0):
    _, _, lead, _, number = struct.unpack_from("<BBHIQ", request)
    return struct.pack(f"<BBHIQ{len(y)}d", 3, flags, lead, 0, number, *y)


class Scripted:
    """A model of one input and one output. `answer(websocket, request)` handles all but claims.

    It has gravity to offer if `dynamics`, the numbers of one, is given.
    """

    def __init__(self, answer, dynamics=None, **description):
        self.answer, self.dynamics = answer, dynamics
        self.requests, self.callers, self.fetches = [], [], 0
        self.description = {
            "name": "m",
            "inputs": ["x"],
            "outputs": ["y"],
            "rate_hz": 1000,
            "limit": [10],
            "rate_limit": [500],
            "mode": "learning",
            "max_rows": 10,
            "max_frame_bytes": 1000,
            **({} if dynamics is None else {"dynamics": True}),
            **description,
        }
        self._server = serve(self._stream, "127.0.0.1", 0, close_timeout=0.1)
        self.url = f"http://127.0.0.1:{self._server.socket.getsockname()[1]}"

    def _stream(self, websocket):
        with contextlib.suppress(ConnectionClosed):
            websocket.send(json.dumps({"protocol": 1, "model": self.description}))
            for request in websocket:
                if request[0] == 4:
                    self.callers.append(request[8:])
                    websocket.send(request)
                elif request[0] == 5:
                    self.fetches += 1
                    websocket.send(request + struct.pack(f"<{len(self.dynamics)}d", *self.dynamics))
                else:
                    self.requests.append(request)
                    self.answer(websocket, request)

    def __enter__(self):
        threading.Thread(target=self._server.serve_forever, daemon=True).start()
        return self

    def __exit__(self, *exception):
        self._server.shutdown()
