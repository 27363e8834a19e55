"""The device plugin and GPU Feature Discovery, which tell the cluster what GPUs a node has."""

import asyncio

from gpu_conformance.fleet.gpu_labels import Advertised
from gpu_conformance.node.container import Container
from gpu_conformance.node.gpus import Gpu, Layout
from gpu_conformance.sim.machine import Machine
from gpu_conformance.vendors.nvidia import keys, mig


def layout_of(gpu: Gpu) -> Layout:
    return None if gpu.instances is None else [each.profile for each in gpu.instances]


async def plugin(container: Container, machine: Machine) -> None:
    gpus = await container.gpus.read()
    resources = _advertised(container, gpus).resources if gpus else {}
    if not resources:
        raise RuntimeError("no device, or a MIG layout that the strategy does not allow")
    try:
        await machine.advertise(resources)
        await container.ready()
        await asyncio.Future()
    finally:
        if machine.up:
            await machine.advertise({})


async def discovery(container: Container, machine: Machine) -> None:
    """It keeps no memory: with no device in sight it publishes nothing, and the labels go."""
    try:
        await container.ready()
        async for _ in container.changes:
            machine.publish_features(_labels(container, await container.gpus.read()))
    finally:
        if machine.up and not _uses_node_feature(container):
            machine.publish_features({})


def _uses_node_feature(container: Container) -> bool:
    """A NodeFeature outlives the pod; a feature file is deleted with it.

    Releases that use the former by default pass the pod's name, for its owner reference.
    """
    default = str("POD_NAME" in container.env).lower()
    return container.env.get("USE_NODE_FEATURE_API", default) == "true"


def _advertised(container: Container, gpus: list[Gpu]) -> Advertised:
    strategy = container.env.get("MIG_STRATEGY", "none")
    return mig.advertised(gpus[0].name, [layout_of(gpu) for gpu in gpus], strategy)


def _labels(container: Container, gpus: list[Gpu]) -> dict[str, str]:
    if not gpus:
        return {}
    first = gpus[0]
    single = container.env.get("MIG_STRATEGY") == "single"
    memory = first.instances[0].memory_mib if single and first.instances else first.memory_mib
    return {
        keys.GPU + ".memory": str(memory),
        keys.GPU + ".compute.major": str(first.compute[0]),
        keys.GPU + ".compute.minor": str(first.compute[1]),
        keys.MIG_CAPABLE: str(bool(first.profiles)).lower(),
        **{key: value for key, value in _advertised(container, gpus).labels.items() if value},
    }
