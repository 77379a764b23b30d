"""Stock servers that do no work: python -m benchmarks.transport.rivals echo|empty. Each prints its port."""

import asyncio
import socket
import sys

import uvicorn
from fastapi import FastAPI
from websockets.asyncio.server import serve


async def echo(listener):
    async def repeat(connection):
        async for message in connection:
            await connection.send(message)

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
    asyncio.run(echo(listener)) if sys.argv[1] == "echo" else empty(listener)
