"""Stock servers that do no work: python -m benchmarks.transport.rivals echo|empty. Each prints its port."""

import json
import socket
import sys

import uvicorn
import uvloop
from fastapi import FastAPI
from websockets.asyncio.server import serve

from cmac_client.messages import Description
from cmac_client.wire import HEADER

JOINTS = 7
MODEL = Description(
    name="echo",
    inputs=[f"x{column}" for column in range(3 * JOINTS)],
    outputs=[f"j{joint}" for joint in range(JOINTS)],
    rate_hz=1000,
    limit=[None] * JOINTS,
    rate_limit=[None] * JOINTS,
    mode="learning",
    max_rows=1,
    max_frame_bytes=2**20,
    outside_torque=True,
)


async def echo(listener):
    """Answers every step with zeros, in our protocol, so that the same client can time both servers."""
    binary, text = bytes(2 * 8 * JOINTS), json.dumps({"y": [0.0] * JOINTS})

    async def repeat(connection):
        await connection.send(MODEL.encode())
        async for message in connection:
            await connection.send(text if isinstance(message, str) else message[: HEADER.size] + binary)

    async with serve(repeat, sock=listener, compression=None) as server:  # Compression would only slow it.
        await server.serve_forever()


def empty(listener):
    app = FastAPI()

    @app.post("/empty")
    async def nothing():
        pass

    uvicorn.Server(uvicorn.Config(app, access_log=False, log_level="warning")).run([listener])


if __name__ == "__main__":
    listener = socket.create_server(("127.0.0.1", 0))
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    print(listener.getsockname()[1], flush=True)
    uvloop.run(echo(listener)) if sys.argv[1] == "echo" else empty(listener)
