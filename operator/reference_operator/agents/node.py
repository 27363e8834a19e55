"""An agent's dealings with its own node."""

from collections.abc import Mapping

from gpu_conformance.kube.kinds import NODE
from gpu_conformance.kube.objects import Obj, labels_of, version_of
from gpu_conformance.node.container import Container
from gpu_conformance.node.gpus import Gpu, GpuError


async def set_labels(container: Container, wanted: Mapping[str, str | None]) -> None:
    """None removes a label."""
    node = container.node()
    if any(labels_of(node).get(key) != value for key, value in wanted.items()):
        patch = {"metadata": {"labels": dict(wanted)}}
        await seen(container, await container.api.patch(NODE, node, patch))


async def seen(container: Container, written: Obj) -> None:
    """Until our own write has come back, each further change would make us repeat it."""
    await container.changes.until(lambda: version_of(container.node()) >= version_of(written))


async def visible_gpus(container: Container) -> list[Gpu]:
    try:
        return await container.gpus.read()
    except GpuError:
        return []
