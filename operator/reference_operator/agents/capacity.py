"""Device capacity: the node's extended resources. It counts devices, and hands out none."""

from contextlib import suppress

from gpu_conformance.kube.api import ApiError
from gpu_conformance.kube.kinds import NODE
from gpu_conformance.kube.objects import Obj, dig
from gpu_conformance.node.container import Container
from gpu_conformance.node.gpus import Gpu
from reference_operator import names
from reference_operator.agents import node
from reference_operator.agents.inventory import take_inventory


async def run(container: Container) -> None:
    try:
        await _refresh(container)
        await container.ready()
        async for _ in container.changes:
            await _refresh(container)
    finally:
        # A pod that was deleted by force has lost its rights.
        with suppress(ApiError):
            await _advertise(container, {})


def resources(gpus: list[Gpu], strategy: str) -> dict[str, int]:
    if not gpus:
        return {}
    inventory = take_inventory(gpus, strategy)
    instances = {f"{names.PREFIX}mig-{p}": offer.count for p, offer in inventory.instances.items()}
    return {names.GPU: inventory.allocatable, **instances}


async def _refresh(container: Container) -> None:
    gpus = await node.visible_gpus(container)
    if written := await _advertise(container, resources(gpus, container.env["MIG_STRATEGY"])):
        await node.seen(container, written)


async def _advertise(container: Container, amounts: dict[str, int]) -> Obj | None:
    """A resource that has gone stays on at zero.

    Its capacity goes at once, because a kubelet copies that of no device plugin to allocatable.
    The capacity that a former device plugin left behind says nothing of what the node offers.
    """
    present = dig(container.node(), "status", "allocatable", default={})
    wanted = {name: "0" for name in present if name.startswith(names.PREFIX)}
    wanted |= {name: str(amount) for name, amount in amounts.items()}
    if wanted.items() <= present.items():
        return None
    status = {"capacity": wanted, "allocatable": wanted}
    return await container.api.patch(NODE, container.node(), {"status": status}, "status")
