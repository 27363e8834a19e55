"""The MIG manager: it gives the GPUs the layout that the node's label names."""

from gpu_conformance.kube.objects import labels_of
from gpu_conformance.node.container import Container
from gpu_conformance.node.gpus import Gpu, GpuError, Layout
from reference_operator import names, operands
from reference_operator.agents import node

# They hold the devices open.
_CLIENTS = (operands.DEVICE_PLUGIN.deploy_label, operands.EXPORTER.deploy_label)


async def run(container: Container) -> None:
    await container.ready()
    refused = None
    async for _ in container.changes:
        config, gpus = await asked_for(container), await node.visible_gpus(container)
        # With no device in sight there is nothing to do or to report: a pending change stays so.
        if config and gpus:
            succeeded = config != refused and await _apply(container, config, gpus)
            refused = None if succeeded else config
            outcome = {names.MIG_STATE: "success" if succeeded else "failed"}
            await node.set_labels(
                container, outcome | _switched(container, names.PAUSED_FOR_MIG, "true")
            )


async def asked_for(container: Container) -> str | None:
    return labels_of(container.node()).get(names.MIG_CONFIG)


def layout_for(config: str, gpu: Gpu) -> Layout:
    name = config.removeprefix("all-")
    if config == "all-disabled":
        return None
    if config == "all-enabled" and gpu.profiles:
        return []
    if config == "all-balanced" and gpu.profiles:
        return [_leanest(gpu, slices) for slices in (1, 1, 2, 3)]
    if name == config or name not in gpu.profiles:
        raise GpuError(f"{gpu.name} has no configuration {config}")
    return [name] * gpu.profiles[name]


async def _apply(container: Container, config: str, gpus: list[Gpu]) -> bool:
    try:
        layouts = [layout_for(config, gpu) for gpu in gpus]
        if not all(map(_has_layout, gpus, layouts)):
            pause = _switched(container, "true", names.PAUSED_FOR_MIG)
            await node.set_labels(container, {names.MIG_STATE: "pending", **pause})
            await _await_clients(container)
            await container.gpus.partition(layouts)
    except GpuError:
        return False
    return True


async def _await_clients(container: Container) -> None:
    await container.changes.until(lambda: not _has_clients(container))


def _has_layout(gpu: Gpu, layout: Layout) -> bool:
    if gpu.instances is None or layout is None:
        return gpu.instances is None and layout is None
    return sorted(each.profile for each in gpu.instances) == sorted(layout)


def _leanest(gpu: Gpu, slices: int) -> str:
    """Of the profiles with so many slices, the one that fits most often has the least memory."""
    fitting = [profile for profile in gpu.profiles if profile.startswith(f"{slices}g.")]
    if not fitting:
        raise GpuError(f"{gpu.name} has no profile of {slices} slices")
    return max(fitting, key=gpu.profiles.__getitem__)


def _switched(container: Container, old: str, new: str) -> dict[str, str]:
    labels = labels_of(container.node())
    return {key: new for key in _CLIENTS if labels.get(key) == old}


def _has_clients(container: Container) -> bool:
    selectors = (pod["spec"].get("nodeSelector", {}) for pod in container.pods())
    paused = not _switched(container, "true", names.PAUSED_FOR_MIG)
    return not paused or any(key in selector for selector in selectors for key in _CLIENTS)
