"""The other end of `forwarder.c`: one call of a process, whose memory we can read and write."""

import asyncio
import platform
import socket
import struct
from collections.abc import Awaitable, Callable
from contextlib import closing, suppress
from pathlib import Path

BUILT = Path(__file__).with_name("built") / platform.machine()
LIBRARY, PROGRAM = "libnvidia-ml.so.1", "program"
SOCKET_VARIABLE = "GPU_CONFORMANCE_DRIVER"

_RETURN, _FETCH, _STORE, _FETCH_STRING, _PRINT = range(5)
_HEADER, _ORDER = struct.Struct("6Q"), struct.Struct("3Q")
_LONGEST = 1 << 16


class Call:
    name: str
    # Those that are narrower than 64 bits have rubbish above.
    arguments: list[int]

    def __init__(self, reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        self._reader, self._writer = reader, writer

    async def begin(self) -> None:
        *self.arguments, size = _HEADER.unpack(await self._read(_HEADER.size))
        self.name = (await self._read(size)).decode(errors="replace")

    async def fetch(self, address: int, layout: str) -> tuple[int, ...]:
        self._order(_FETCH, address, size := struct.calcsize(layout))
        return struct.unpack(layout, await self._read(size))

    async def fetch_string(self, address: int) -> str:
        self._order(_FETCH_STRING, address, 0)
        [size] = struct.unpack("Q", await self._read(8))
        return (await self._read(size)).decode(errors="replace")

    def store(self, address: int, layout: str, *values: int | bytes) -> None:
        """`layout` is as for `struct`, which aligns fields as C does."""
        data = struct.pack(layout, *values)
        self._order(_STORE, address, len(data), data)

    def print(self, text: str) -> None:
        self._order(_PRINT, 0, len(text.encode()), text.encode())

    def end(self, result: int) -> None:
        self._order(_RETURN, result, 0)

    def _order(self, what: int, address: int, size: int, data: bytes = b"") -> None:
        if self._writer.is_closing():
            raise ConnectionResetError
        self._writer.write(_ORDER.pack(what, address, size) + data)

    async def _read(self, size: int) -> bytes:
        if size > _LONGEST:
            raise ConnectionError(f"{size} bytes are too many for a call")
        return await self._reader.readexactly(size)


async def serve(listener: socket.socket, answer: Callable[[Call], Awaitable[int]]) -> None:
    async def take(connection: socket.socket) -> None:
        reader, writer = await asyncio.open_unix_connection(sock=connection)
        # The caller may die at any time.
        with closing(writer), suppress(ConnectionError, asyncio.IncompleteReadError):
            await (call := Call(reader, writer)).begin()
            call.end(await answer(call))

    async with asyncio.TaskGroup() as calls:
        while True:
            calls.create_task(take((await asyncio.get_running_loop().sock_accept(listener))[0]))
