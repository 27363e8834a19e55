"""In place of the driver, toolkit, validator and exporter: it becomes ready, and does nothing."""

import asyncio

from gpu_conformance.node.container import Container


async def run(container: Container) -> None:
    await container.ready()
    await asyncio.Future()
