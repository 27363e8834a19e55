"""What a node runs for real agents, from its boot until it loses power."""

import asyncio
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager

from gpu_conformance.node.container import load_entry_point
from gpu_conformance.node.tasks import running
from gpu_conformance.sim import features, system_bus
from gpu_conformance.sim.device_plugins import DevicePlugins
from gpu_conformance.sim.machine import Machine

_POLL_SECONDS = 0.25


@asynccontextmanager
async def serving_agents(machine: Machine, stand_in: str | None) -> AsyncIterator[None]:
    """`stand_in` names the class of the vendor's `DriverStandIn`."""
    machine.driver = load_entry_point(stand_in)(machine) if stand_in else None
    plugins = DevicePlugins(machine)
    machine.allocate = plugins.allocate
    async with (
        plugins.serving(),
        system_bus.serving(machine.host),
        running(_announce_files(machine)),
        running(_follow(machine)),
    ):
        yield


async def _announce_files(machine: Machine) -> None:
    """Nothing says when a sandbox writes to the host's tree."""
    while True:
        given = features.published(machine.host, machine.node_features.values())
        machine.publish_features(given, "real agents")
        machine.changes.announce()
        await asyncio.sleep(_POLL_SECONDS)


async def _follow(machine: Machine) -> None:
    async for _ in machine.changes:
        if machine.driver:
            machine.driver.lay_out()
