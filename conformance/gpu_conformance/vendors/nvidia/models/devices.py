"""The device plugin and GPU Feature Discovery, which tell the cluster what GPUs a node has."""

from gpu_conformance.fleet.gpu_labels import Advertised, Sharing
from gpu_conformance.kube.objects import labels_of
from gpu_conformance.node.container import Container
from gpu_conformance.node.gpus import Gpu, Layout
from gpu_conformance.node.tasks import run_until
from gpu_conformance.sim.machine import Machine
from gpu_conformance.vendors.nvidia import keys, mig, sharing


def layout_of(gpu: Gpu) -> Layout:
    return None if gpu.instances is None else [each.profile for each in gpu.instances]


async def plugin(container: Container, machine: Machine) -> None:
    """It reads its GPUs and its configuration when it starts, or when its node names another."""
    try:
        while True:
            chosen = _chosen(container)
            await run_until(_offer(container, machine), _other_than(container, chosen))
    finally:
        if machine.up:
            await machine.advertise({})


async def _offer(container: Container, machine: Machine) -> None:
    gpus, earlier = await container.gpus.read(), list(machine.state.faults)
    resources = _advertised(container, gpus, _sharing(container)).resources if gpus else {}
    if gpus and not resources:
        raise RuntimeError("a MIG layout that the strategy does not allow")
    await machine.advertise(resources)
    await container.ready()
    async for _ in container.changes:
        new = [each for each in machine.state.faults if each not in earlier]
        # Upstream withdraws one device of each GPU with an error, and all if one is lost.
        broken = len({each["gpu"] for each in new if each["kind"] == "xid"})
        if any(each["kind"] == "lost" for each in new):
            await machine.advertise(resources, resources)
        elif broken:
            await machine.advertise(resources, dict.fromkeys(resources, broken))


async def discovery(container: Container, machine: Machine) -> None:
    """It keeps no memory: with no device in sight it publishes nothing, and the labels go."""
    chosen, shared = _chosen(container), _sharing(container)
    try:
        await container.ready()
        async for _ in container.changes:
            if chosen != _chosen(container):
                chosen, shared = _chosen(container), _sharing(container)
            machine.publish_features(_labels(container, await container.gpus.read(), shared))
    finally:
        if machine.up and not _uses_node_feature(container):
            machine.publish_features({})


def _chosen(container: Container) -> str | None:
    return labels_of(container.node()).get(keys.PLUGIN_CONFIG)


async def _other_than(container: Container, chosen: str | None) -> None:
    await container.changes.until(lambda: _chosen(container) != chosen)


def _sharing(container: Container) -> Sharing | None:
    """The name of the default is a variable of the container beside it."""
    containers = (each for pod in container.pods() for each in pod["spec"]["containers"])
    variables = (each for one in containers for each in one.get("env", ()))
    default = next((v.get("value") for v in variables if v["name"] == "DEFAULT_CONFIG"), None)
    name = _chosen(container) or default or "default"
    return sharing.read(container.mounted(f"/available-configs/{name}") or "")


def _uses_node_feature(container: Container) -> bool:
    """A NodeFeature outlives the pod; a feature file is deleted with it.

    Releases that use the former by default pass the pod's name, for its owner reference.
    """
    default = str("POD_NAME" in container.env).lower()
    return container.env.get("USE_NODE_FEATURE_API", default) == "true"


def _advertised(container: Container, gpus: list[Gpu], shared: Sharing | None) -> Advertised:
    strategy = container.env.get("MIG_STRATEGY", "none")
    alone = mig.advertised(gpus[0].name, [layout_of(gpu) for gpu in gpus], strategy)
    return sharing.advertised(alone, shared)


def _labels(container: Container, gpus: list[Gpu], shared: Sharing | None) -> dict[str, str]:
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
        **{
            key: value
            for key, value in _advertised(container, gpus, shared).labels.items()
            if value
        },
    }
