"""Device capacity: the node's extended resources. It counts devices, and hands out none."""

from contextlib import suppress

from gpu_conformance.kube.api import ApiError
from gpu_conformance.kube.kinds import NODE
from gpu_conformance.kube.objects import Obj, dig
from gpu_conformance.node.container import Container
from gpu_conformance.node.gpus import Gpu
from reference_operator import names
from reference_operator.agents import node, sharing
from reference_operator.agents.inventory import take_inventory

# These XIDs come from a fault in a program, and say nothing of the GPU.
_ERRORS_OF_WORKLOADS = {13, 31, 43, 45, 68, 109}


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


def is_healthy(gpu: Gpu) -> bool:
    return set(gpu.errors) <= _ERRORS_OF_WORKLOADS


def shared(amounts: dict[str, int], how: sharing.Sharing) -> dict[str, int]:
    whole = {names.GPU + ".shared" * how.is_renamed: amounts.get(names.GPU, 0) * how.replicas}
    return {k: n for k, n in amounts.items() if k != names.GPU} | (whole if amounts else {})


async def offer(container: Container) -> dict[str, int]:
    """A GPU with an error is left out, with all its instances and replicas."""
    healthy = [gpu for gpu in await node.visible_gpus(container) if is_healthy(gpu)]
    return shared(resources(healthy, container.env["MIG_STRATEGY"]), sharing.in_force(container))


async def _refresh(container: Container) -> None:
    if written := await _advertise(container, await offer(container)):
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
