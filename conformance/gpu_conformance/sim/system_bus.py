"""A node's D-Bus, with no service on it. Agents that can stop a host's services connect to it."""

import asyncio
from collections.abc import AsyncIterator
from contextlib import ExitStack, asynccontextmanager, closing, suppress
from itertools import count

from jeepney import HeaderFields, Parser, new_error, new_method_return

from gpu_conformance.sim.host import HostTree, short_path

_ANSWERS = {b"AUTH": b"REJECTED EXTERNAL", b"NEGOTIATE_UNIX_FD": b"ERROR"}
_ACCEPTED = b"OK " + 32 * b"0"


@asynccontextmanager
async def serving(host: HostTree) -> AsyncIterator[None]:
    with ExitStack() as stack:
        path = f"{short_path(stack, host.folder('/run/dbus'))}/system_bus_socket"
        stack.enter_context(closing(await asyncio.start_unix_server(_converse, path)))
        yield


async def _converse(reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
    with closing(writer), suppress(OSError, ValueError):
        while (line := (await reader.readline()).strip(b"\0\r\n")) not in (b"BEGIN", b""):
            writer.write(_ANSWERS.get(line, _ACCEPTED) + b"\r\n")
        parser, serials = Parser(), count(1)
        while data := await reader.read(1 << 16):
            for call in parser.feed(data):
                member = call.header.fields.get(HeaderFields.member)
                answer = new_error(call, "org.freedesktop.DBus.Error.ServiceUnknown")
                if member == "Hello":
                    answer = new_method_return(call, "s", (":1.1",))
                elif member in ("AddMatch", "RemoveMatch"):
                    answer = new_method_return(call)
                writer.write(answer.serialise(next(serials)))
