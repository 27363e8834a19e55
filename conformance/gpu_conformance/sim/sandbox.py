"""Runs a program from an image under bubblewrap. Of the host it can reach only the API server."""

import asyncio
import os
import socket
import sys
from asyncio.subprocess import DEVNULL, PIPE, Process
from collections.abc import AsyncIterator, Awaitable, Callable, Mapping, Sequence
from contextlib import AsyncExitStack, ExitStack, asynccontextmanager, suppress
from functools import partial
from pathlib import Path
from typing import IO

from gpu_conformance.errors import HarnessError, InputError
from gpu_conformance.sim.sandbox_relay import relaying
from gpu_conformance.sim.sandbox_root import Mount, root_arguments
from gpu_conformance.tools import program
from gpu_conformance.tools.commands import CommandFailed, run

__all__ = ["Mount", "check_sandbox", "sandboxed"]

_KEEPER = Path(__file__).with_name("sandbox_keeper.py")
_DEFAULT_PATH = "/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin"
_ISOLATION = ("--unshare-all", "--unshare-user", "--die-with-parent", "--cap-drop", "ALL")
_SYSCTL = Path("/proc/sys")
# Each setting, the value that forbids a sandbox, and one that allows it.
_SWITCHES = (
    ("user.max_user_namespaces", "0", "15000"),
    ("user.max_net_namespaces", "0", "15000"),
    ("kernel.unprivileged_userns_clone", "0", "1"),
    ("kernel.apparmor_restrict_unprivileged_userns", "1", "0"),
)


def check_sandbox() -> None:
    """Tries a sandbox, since a restrictive setting may not apply to this user."""
    if sys.platform != "linux":
        raise InputError(
            "Running an operator's image on the embedded cluster needs Linux. "
            "Use --backend kind, or a Linux virtual machine."
        )
    bwrap = program("bwrap")
    tree = ("--ro-bind", "/", "/", "--proc", "/proc", "--dev", "/dev")
    try:
        run([bwrap, *_ISOLATION, *tree, "/proc/self/exe", "--version"], env={})
    except CommandFailed as error:
        raise InputError(
            f"Cannot make the sandbox that runs the operator's image: {error.output}\n{_remedy()}"
        ) from None


def _remedy() -> str:
    needed = []
    for name, forbids, allows in _SWITCHES:
        with suppress(OSError):
            if (_SYSCTL / name.replace(".", "/")).read_text().strip() == forbids:
                needed.append(f"{name}={allows}")
    if not needed:
        return (
            "It needs user namespaces. In a container, start that with `--security-opt "
            "seccomp=unconfined --security-opt apparmor=unconfined --security-opt "
            "systempaths=unconfined`. Or use --backend kind."
        )
    return (
        "This system restricts user namespaces. To allow them until the next boot:\n"
        f"    sudo sysctl -w {' '.join(needed)}\n"
        "To keep that, put the setting in /etc/sysctl.d/60-userns.conf. Or use --backend kind."
    )


@asynccontextmanager
async def sandboxed(
    rootfs: Path,
    argv: Sequence[str],
    *,
    env: Mapping[str, str],
    mounts: Sequence[Mount],
    workdir: str,
    hostname: str,
    api_port: int,
    output: IO[bytes],
    on_network: Callable[[Callable[[], Awaitable[socket.socket]]], None] = lambda opener: None,
) -> AsyncIterator[Process]:
    """Leaving kills all that is inside, and so does any signal that ends the process.

    The return code is the program's, or 128 plus the signal that ended it. `output` needs a
    file descriptor. `on_network` gets a function that opens sockets in the sandbox's network.
    """
    workdir = "/" + workdir.lstrip("/")
    options = [*_ISOLATION, "--new-session", "--hostname", hostname, "--chdir", workdir]
    options += root_arguments(rootfs, mounts, workdir)
    for name, value in {"PATH": _DEFAULT_PATH, **env}.items():
        options += ["--setenv", name, value]
    if any("\0" in option for option in options):
        raise InputError("A container's environment and paths cannot hold a NUL character.")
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
            numbers = map(str, (info_read, gate_write, api_port))
            keeper = await asyncio.create_subprocess_exec(
                *(sys.executable, "-I", "-S", str(_KEEPER), *numbers),
                stdin=far_end.fileno(),
                stdout=DEVNULL,
                stderr=PIPE,
                pass_fds=(info_read, gate_write),
                start_new_session=True,
            )
            stack.push_async_callback(_dismiss, keeper, channel)
            process = await asyncio.create_subprocess_exec(
                *(str(bwrap), "--args", str(options_file), "--", *argv),
                env={},
                stdin=DEVNULL,
                stdout=output,
                stderr=output,
                pass_fds=(info_write, gate_read, options_file),
                start_new_session=True,
            )
            stack.push_async_callback(_end, process, keeper, channel)
        listener = stack.enter_context(await _receive_socket(channel, keeper))
        await stack.enter_async_context(relaying(listener, api_port))
        on_network(partial(_open_socket, channel, keeper, asyncio.Lock()))
        yield process


async def _open_socket(
    channel: socket.socket, keeper: Process, turn: asyncio.Lock
) -> socket.socket:
    async with turn:
        channel.send(b".")
        try:
            inside = await _receive_socket(channel, keeper)
        except HarnessError as error:
            raise ConnectionResetError("the sandbox has ended") from error
    inside.setblocking(False)
    return inside


async def _receive_socket(channel: socket.socket, keeper: Process) -> socket.socket:
    loop, readable = asyncio.get_running_loop(), asyncio.Event()
    loop.add_reader(channel, readable.set)
    try:
        await readable.wait()
    finally:
        loop.remove_reader(channel)
    _, descriptors, _, _ = socket.recv_fds(channel, 1, 1)
    if not descriptors:
        _, complaint = await keeper.communicate()
        raise HarnessError(
            f"The sandbox did not start ({complaint.decode(errors='replace').strip()}). "
            "Bubblewrap's own message is in the container's log."
        )
    os.set_inheritable(descriptors[0], False)
    return socket.socket(fileno=descriptors[0])


async def _dismiss(keeper: Process, channel: socket.socket) -> None:
    channel.close()
    await keeper.communicate()


async def _end(process: Process, keeper: Process, channel: socket.socket) -> None:
    await _dismiss(keeper, channel)
    if keeper.returncode:  # It failed, so it may have killed nothing.
        with suppress(ProcessLookupError):
            process.kill()
    await process.wait()
