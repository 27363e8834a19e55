"""Carries connections from a socket inside a sandbox to one port on the host's loopback."""

import asyncio
import socket
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress

_CHUNK = 2**16


@asynccontextmanager
async def relaying(listener: socket.socket, port: int) -> AsyncIterator[None]:
    listener.setblocking(False)
    task = asyncio.create_task(_accept(listener, port))
    try:
        yield
    finally:
        task.cancel()
        await asyncio.wait([task])
        if not task.cancelled():
            task.result()


async def _accept(listener: socket.socket, port: int) -> None:
    async with asyncio.TaskGroup() as connections:
        while True:
            inside, _ = await asyncio.get_running_loop().sock_accept(listener)
            connections.create_task(_connect(inside, port))


async def _connect(inside: socket.socket, port: int) -> None:
    # Trouble at either end closes the other, as a broken connection would.
    with inside, socket.socket() as outside, suppress(OSError):
        for end in (inside, outside):
            end.setblocking(False)
            end.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        await asyncio.get_running_loop().sock_connect(outside, ("127.0.0.1", port))
        await carry(inside, outside)


async def carry(one: socket.socket, other: socket.socket) -> None:
    async with asyncio.TaskGroup() as directions:
        directions.create_task(_pump(one, other))
        directions.create_task(_pump(other, one))


async def _pump(source: socket.socket, sink: socket.socket) -> None:
    loop = asyncio.get_running_loop()
    try:
        while data := await loop.sock_recv(source, _CHUNK):
            await loop.sock_sendall(sink, data)
            await asyncio.sleep(0)  # Ready sockets never suspend, and would starve the loop.
        sink.shutdown(socket.SHUT_WR)
    except OSError:
        for end in (source, sink):
            with suppress(OSError):
                end.shutdown(socket.SHUT_RDWR)
