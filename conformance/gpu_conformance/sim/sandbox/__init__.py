"""Runs a program from an image under bubblewrap. Of the host it can reach only the API server."""

import asyncio
import json
import os
import socket
import sys
from asyncio.subprocess import DEVNULL, PIPE, Process
from collections.abc import AsyncIterator, Callable, Mapping, Sequence
from contextlib import AsyncExitStack, ExitStack, asynccontextmanager, suppress
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from typing import IO

import psutil

from gpu_conformance.errors import HarnessError, InputError
from gpu_conformance.sim.sandbox import modules
from gpu_conformance.sim.sandbox.relay import relaying
from gpu_conformance.sim.sandbox.root import Mount, root_arguments
from gpu_conformance.sim.sandbox.support import ISOLATION, check_sandbox
from gpu_conformance.tools import program

__all__ = ["Launch", "Mount", "Sandbox", "check_sandbox", "sandboxed", "shared_processes"]

DEFAULT_PATH = "/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin"
# What `ps` shows in place of `bwrap` for a node agent, so that it is not taken for the operator.
AGENT_BWRAP = "agent-bwrap"
_BESIDE_OTHERS = ("--unshare-net", "--unshare-ipc", "--unshare-uts", *ISOLATION[2:])


@dataclass(frozen=True)
class Launch:
    rootfs: Path
    argv: Sequence[str]
    env: Mapping[str, str]
    mounts: Sequence[Mount]
    workdir: str
    hostname: str
    api_port: int
    # New files can be made in the usual folders.
    writable: bool = False
    # From `shared_processes`.
    namespaces: Sequence[int] = ()
    # For a node agent: it answers `delete_module` with 0, or the number of an error.
    unload: Callable[[], int] | None = None


@dataclass
class Sandbox:
    # Its return code is the program's, or 128 plus the signal that ended it.
    process: Process
    # The stand-in for the GPU driver's library connects to this.
    driver_socket: socket.socket
    _first_pid: int
    _launch: Launch
    _channel: socket.socket
    _keeper: Process
    _turn: asyncio.Lock = field(default_factory=asyncio.Lock)

    async def connect(self, port: int) -> socket.socket:
        """To the sandbox's own loopback."""
        # A caller that gave up must not leave its socket in the channel for the next.
        inside = await asyncio.shield(self._open_socket())
        try:
            await asyncio.get_running_loop().sock_connect(inside, ("127.0.0.1", port))
        except BaseException:
            inside.close()
            raise
        return inside

    async def execute(self, argv: Sequence[str]) -> int:
        order = [self._first_pid, list(argv), _env(self._launch), _workdir(self._launch)]
        process = await asyncio.create_subprocess_exec(
            *_script("enter.py"), stdin=PIPE, stdout=DEVNULL, stderr=DEVNULL
        )
        try:
            await process.communicate(json.dumps(order).encode())
            return await process.wait()
        finally:
            with suppress(ProcessLookupError):
                process.kill()

    def terminate(self) -> None:
        """In a process namespace of its own, the program is the child of bubblewrap's init."""
        with suppress(psutil.Error, IndexError):
            if self.process.returncode is None:
                first = psutil.Process(self._first_pid)
                children = [first] if self._launch.namespaces else first.children()
                sorted(children, key=lambda each: (each.create_time(), each.pid))[0].terminate()

    async def _open_socket(self) -> socket.socket:
        async with self._turn:
            self._channel.send(b".")
            _, descriptors = await _receive(self._channel)
        if not descriptors:
            raise ConnectionResetError("the sandbox has ended")
        return _socket(descriptors[0])


@asynccontextmanager
async def sandboxed(launch: Launch, output: IO[bytes]) -> AsyncIterator[Sandbox]:
    """Leaving kills all that is inside, and so does any signal that ends the process.

    `output` needs a file descriptor.
    """
    options = _options(launch)
    bwrap = await asyncio.to_thread(program, "bwrap")

    async with AsyncExitStack() as stack:
        channel, far_end = socket.socketpair()
        stack.enter_context(channel).setblocking(False)
        with far_end, ExitStack() as handed_over:
            (info_read, info_write), (gate_read, gate_write) = os.pipe(), os.pipe()
            # Options go through a file: any user could read the environment on a command line.
            options_file = os.memfd_create("options")
            for descriptor in (info_read, info_write, gate_read, gate_write, options_file):
                handed_over.callback(os.close, descriptor)
            options += ["--info-fd", str(info_write), "--block-fd", str(gate_read)]
            os.pwrite(options_file, os.fsencode("\0".join(options) + "\0"), 0)
            keeper = await asyncio.create_subprocess_exec(
                *_script("keeper.py"),
                *map(str, (info_read, gate_write, launch.api_port)),
                stdin=far_end.fileno(),
                stdout=DEVNULL,
                stderr=PIPE,
                pass_fds=(info_read, gate_write),
                start_new_session=True,
            )
            stack.push_async_callback(_dismiss, keeper, channel)
            process = await asyncio.create_subprocess_exec(
                AGENT_BWRAP if launch.unload else "bwrap",
                *("--args", str(options_file), "--", *launch.argv),
                executable=str(bwrap),
                env={},
                stdin=DEVNULL,
                stdout=output,
                stderr=output,
                pass_fds=(info_write, gate_read, options_file, *launch.namespaces),
                start_new_session=True,
                preexec_fn=partial(modules.install_filter, far_end) if launch.unload else None,
            )
            stack.push_async_callback(_end, process, keeper, channel)
        if launch.unload:
            if not (listeners := (await _receive(channel, size=1))[1]):
                raise HarnessError("Real agents need Linux 5.0 or later, with seccomp.")
            stack.enter_context(modules.answering(listeners[0], launch.unload))
        first_pid, descriptors = await _receive(channel)
        if not descriptors:
            _, complaint = await keeper.communicate()
            raise HarnessError(
                f"The sandbox did not start ({complaint.decode(errors='replace').strip()}). "
                "Bubblewrap's own message is in the container's log."
            )
        api_socket, driver_socket = (stack.enter_context(_socket(each)) for each in descriptors)
        await stack.enter_async_context(relaying(api_socket, launch.api_port))
        yield Sandbox(process, driver_socket, int(first_pid), launch, channel, keeper)


@asynccontextmanager
async def shared_processes() -> AsyncIterator[Sequence[int]]:
    """Sandboxes that are given these namespaces see each other's processes."""
    async with AsyncExitStack() as stack:
        channel, far_end = socket.socketpair()
        stack.enter_context(channel).setblocking(False)
        with far_end:
            holder = await asyncio.create_subprocess_exec(
                *_script("pause.py"), stdin=far_end.fileno(), stderr=PIPE, start_new_session=True
            )
        stack.push_async_callback(_dismiss, holder, channel)
        if not (namespaces := (await _receive(channel))[1]):
            raise HarnessError(f"No process namespace: {(await holder.communicate())[1]!r}")
        for each in namespaces:
            stack.callback(os.close, each)
        yield namespaces


def _options(launch: Launch) -> list[str]:
    options = [*ISOLATION]
    if launch.namespaces:
        user, processes = map(str, launch.namespaces)
        options = ["--userns", user, "--pidns", processes, *_BESIDE_OTHERS]
    options += ["--new-session", "--hostname", launch.hostname, "--chdir", _workdir(launch)]
    options += root_arguments(launch.rootfs, launch.mounts, _workdir(launch), launch.writable)
    for name, value in _env(launch).items():
        options += ["--setenv", name, value]
    if any("\0" in option for option in options):
        raise InputError("A container's environment and paths cannot hold a NUL character.")
    return options


def _env(launch: Launch) -> dict[str, str]:
    return {"PATH": DEFAULT_PATH, **launch.env}


def _workdir(launch: Launch) -> str:
    return "/" + launch.workdir.lstrip("/")


def _script(name: str) -> tuple[str, ...]:
    return sys.executable, "-I", "-S", str(Path(__file__).with_name(name))


def _socket(descriptor: int) -> socket.socket:
    made = socket.socket(fileno=descriptor)
    made.setblocking(False)
    return made


async def _receive(channel: socket.socket, size: int = 16) -> tuple[bytes, list[int]]:
    """No descriptors come if the other end has gone."""
    loop, readable = asyncio.get_running_loop(), asyncio.Event()
    loop.add_reader(channel, readable.set)
    try:
        await readable.wait()
    finally:
        loop.remove_reader(channel)
    text, descriptors, _, _ = socket.recv_fds(channel, size, 2)
    for each in descriptors:
        os.set_inheritable(each, False)
    return text, descriptors


async def _dismiss(helper: Process, channel: socket.socket) -> None:
    channel.close()
    await helper.communicate()


async def _end(process: Process, keeper: Process, channel: socket.socket) -> None:
    await _dismiss(keeper, channel)
    if keeper.returncode:  # It failed, so it may have killed nothing.
        with suppress(ProcessLookupError):
            process.kill()
    await process.wait()
