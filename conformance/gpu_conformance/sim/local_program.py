"""A program of this machine that runs in place of the operator's image, with no sandbox."""

import asyncio
import os
import shutil
import signal
import socket
from asyncio.subprocess import DEVNULL, Process
from collections.abc import AsyncIterator, Mapping, Sequence
from contextlib import asynccontextmanager, suppress
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import IO

import psutil

from gpu_conformance.errors import InputError
from gpu_conformance.sim.sandbox.support import HOST_TREE, ISOLATION, check_sandbox
from gpu_conformance.tools import program
from gpu_conformance.tools.children import dies_with_parent


@dataclass
class LocalProgram:
    process: Process
    _env: Mapping[str, str]
    _folder: Path

    def terminate(self) -> None:
        with suppress(ProcessLookupError):
            self.process.terminate()

    async def connect(self, port: int) -> socket.socket:
        """Only to a port of its own: another program of this machine may have that number."""
        with suppress(psutil.Error):
            first = psutil.Process(self.process.pid)
            family = (first, *first.children(recursive=True))
            for each in (c for process in family for c in process.net_connections("tcp")):
                if each.status == psutil.CONN_LISTEN and each.laddr.port == port:
                    host = "::1" if each.laddr.ip in ("::", "::1") else "127.0.0.1"
                    return await asyncio.to_thread(socket.create_connection, (host, port), 10)
        raise ConnectionRefusedError

    async def execute(self, argv: Sequence[str]) -> int:
        """The command was written for an image, so it may only read this machine's files."""
        probe = await asyncio.create_subprocess_exec(
            *(str(program("bwrap")), *ISOLATION, "--share-net", *HOST_TREE, "--", *argv),
            env=self._env,
            cwd=self._folder,
            stdin=DEVNULL,
            stdout=DEVNULL,
            stderr=DEVNULL,
        )
        try:
            return await probe.wait()
        finally:
            with suppress(ProcessLookupError):
                probe.kill()


def can_execute(argv: Sequence[str]) -> bool:
    return bool(argv and shutil.which(argv[0])) and _has_sandbox()


@cache
def _has_sandbox() -> bool:
    with suppress(InputError):
        check_sandbox()
        return True
    return False


@asynccontextmanager
async def started(
    argv: Sequence[str], env: Mapping[str, str], folder: Path, output: IO[bytes]
) -> AsyncIterator[LocalProgram]:
    process = await asyncio.create_subprocess_exec(
        *argv,
        env=env,
        cwd=folder,
        stdin=DEVNULL,
        stdout=output,
        stderr=output,
        start_new_session=True,
        preexec_fn=dies_with_parent,
    )
    try:
        yield LocalProgram(process, env, folder)
    finally:
        with suppress(ProcessLookupError):
            os.killpg(process.pid, signal.SIGKILL)
        await process.wait()
