"""Runs an entry point in a real pod, obeying hold points as a simulated kubelet does.

Run as a program it is the idle container: it does nothing, and obeys `stop`.
"""

import asyncio
import os
import signal
from collections.abc import Awaitable, Callable, Coroutine
from contextlib import AsyncExitStack, suppress
from pathlib import Path
from typing import Any

from gpu_conformance.kube.api import Api, ApiError
from gpu_conformance.kube.connection import ACCOUNT_DIR, ACCOUNT_DIR_VARIABLE, Connection
from gpu_conformance.node.container import Container, load_entry_point
from gpu_conformance.node.fake_gpus import FakeGpus
from gpu_conformance.node.gpus import Gpus
from gpu_conformance.node.holds import InjectedFailure
from gpu_conformance.node.host_files import HOST_FOLDER, FolderFiles
from gpu_conformance.node.launch import plant_from_environment
from gpu_conformance.node.nvml import NvmlGpus
from gpu_conformance.node.surroundings import IDLE_USER_AGENT, Surroundings, own_pod
from gpu_conformance.node.tasks import run_until

# A readiness probe connects to it.
READY_PORT = 8080
# Neither NVML nor a mounted folder announces its changes.
_POLL_SECONDS = 2.0

Work = Callable[[Surroundings], Coroutine[Any, Any, None]]


def run_agent(reference: str) -> None:
    plant_from_environment()
    entry_point = load_entry_point(reference)
    asyncio.run(_live(lambda around: _agent(around, entry_point), is_agent=True))


async def _live(work: Work, is_agent: bool) -> None:
    signalled = asyncio.Event()
    asyncio.get_running_loop().add_signal_handler(signal.SIGTERM, signalled.set)
    account = Path(os.environ.get(ACCOUNT_DIR_VARIABLE, ACCOUNT_DIR))
    async with AsyncExitStack() as stack:
        try:
            api = Api(Connection.in_cluster(), user_agent=None if is_agent else IDLE_USER_AGENT)
            stack.push_async_callback(api.close)
            pod = await own_pod(api, (account / "namespace").read_text())
        except (ApiError, FileNotFoundError):
            if is_agent:
                raise
            # An idle pod without the right to see itself can still idle.
            await signalled.wait()
            return
        if pod:
            around = Surroundings(api, pod)
            tasks = await stack.enter_async_context(asyncio.TaskGroup())
            following = await around.follow(tasks, with_node=is_agent)
            await run_until(work(around), _told_to_stop(around, signalled))
            for task in following:
                task.cancel()


async def _told_to_stop(around: Surroundings, signalled: asyncio.Event) -> None:
    """The pod's deletion counts too, because SIGTERM may have come before its handler."""

    async def signal_() -> None:
        await signalled.wait()

    async def be_let_go() -> None:
        async for _ in around.changes:
            with suppress(InjectedFailure):
                return await around.pass_through("stop", around.pod)
        return None

    await run_until(signal_(), around.changes.until(around.is_ending))
    # A pod that was deleted by force has lost its rights.
    with suppress(ApiError):
        await run_until(be_let_go(), around.changes.until(around.is_gone))


async def _agent(around: Surroundings, entry_point: Callable[[Container], Awaitable[None]]) -> None:
    async def ready() -> None:
        await around.pass_through("ready", around.pod)
        if not listeners:
            listeners.append(
                await asyncio.start_server(lambda reader, writer: writer.close(), port=READY_PORT)
            )

    async def work() -> None:
        await around.pass_through("start", around.pod)
        await entry_point(container)

    async def poll() -> None:
        while True:
            await asyncio.sleep(_POLL_SECONDS)
            around.changes.announce()

    listeners: list[asyncio.Server] = []
    container = Container(
        env=os.environ,
        api=around.api,
        gpus=_gpus(around),
        host_files=FolderFiles(HOST_FOLDER, around.changes),
        node=lambda: around.node,
        pods=lambda: list(around.pods),
        changes=around.changes,
        ready=ready,
        mounted=lambda path: Path(path).read_text() if Path(path).is_file() else None,
    )
    await run_until(work(), poll())


def _gpus(around: Surroundings) -> Gpus:
    if (first := around.machine) is None:
        return NvmlGpus()
    return FakeGpus(around.api, lambda: around.machine or first, around, around.changes)


async def _idle(around: Surroundings) -> None:
    await asyncio.Future()


if __name__ == "__main__":
    asyncio.run(_live(_idle, is_agent=False))
