"""What every backend that owns its cluster does to it once, before the first scenario."""

import asyncio
import os
import sys
import time
from collections.abc import Awaitable, Callable, Sequence
from pathlib import Path

from gpu_conformance.cluster.meter import SIMULATOR
from gpu_conformance.errors import HarnessError, InputError
from gpu_conformance.kube.api import Api, ApiError
from gpu_conformance.kube.discovery import discover
from gpu_conformance.kube.kinds import CRD, NAMESPACE, SERVICE_ACCOUNT
from gpu_conformance.kube.objects import Obj, name_of
from gpu_conformance.sim.config import SimulatorConfig
from gpu_conformance.tools.children import Child

START_SECONDS = 120


async def poll(
    what: str,
    is_done: Callable[[], Awaitable[object]],
    check_alive: Callable[[], None],
    pause: float = 0.05,
) -> None:
    give_up = time.monotonic() + START_SECONDS
    cause = ""
    while time.monotonic() < give_up:
        check_alive()
        try:
            if await is_done():
                return
        except ApiError as error:
            cause = f": {error}"
        await asyncio.sleep(pause)
    raise HarnessError(f"waited {START_SECONDS} s for {what}{cause}")


async def install_crds(api: Api, crds: Sequence[Obj], check_alive: Callable[[], None]) -> None:
    for crd in crds:
        try:
            await api.create(CRD, crd)
        except ApiError as error:
            if error.status in (400, 422):
                raise InputError(f"the chart's CRD {name_of(crd)} is invalid: {error}") from error
            raise
    await await_served(api, crds, check_alive)


async def await_served(api: Api, crds: Sequence[Obj], check_alive: Callable[[], None]) -> None:
    async def are_served() -> bool:
        served = {kind.crd_name for kind in await discover(api)}
        return served >= {name_of(crd) for crd in crds}

    await poll("the CRDs to be served", are_served, check_alive)


async def make_namespaces(api: Api, names: Sequence[str], check_alive: Callable[[], None]) -> None:
    for name in names:
        if not await api.find(NAMESPACE, name):
            await api.create(NAMESPACE, {"metadata": {"name": name}})

    async def have_accounts() -> bool:
        return all([await api.find(SERVICE_ACCOUNT, "default", name) for name in names])

    await poll("the namespaces' default accounts", have_accounts, check_alive)


def start_simulator(config: SimulatorConfig) -> Child:
    argv = [sys.executable, "-m", "gpu_conformance.sim"]
    # It trusts the cluster's authority alone, and parsing the public ones would slow its start.
    given = config.model_dump_json() + "\n"
    return Child(SIMULATOR, argv, config.folder, stdin=given, SSL_CERT_FILE=os.devnull)


def take_simulator_logs(log: Path) -> str:
    if not log.exists():
        return ""
    return log.rename(log.with_suffix(".taken")).read_bytes().decode(errors="replace")
