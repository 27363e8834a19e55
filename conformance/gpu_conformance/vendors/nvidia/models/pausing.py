"""How the driver and MIG managers move other operands off a node: by their deploy labels."""

from collections.abc import Iterable, Mapping

from gpu_conformance.kube.objects import labels_of
from gpu_conformance.node.container import Container
from gpu_conformance.sim.machine import Machine
from gpu_conformance.vendors.nvidia import keys


def deploy_labels(container: Container, operands: Iterable[str]) -> dict[str, str]:
    labels = labels_of(container.node())
    return {key: labels[key] for each in operands if (key := keys.DEPLOY + each) in labels}


async def set_labels(machine: Machine, labels: Mapping[str, str]) -> None:
    if not labels.items() <= labels_of(machine.node).items():
        await machine.patch_node({"metadata": {"labels": dict(labels)}})


def placed_by(container: Container, labels: Iterable[str]) -> set[str]:
    """The `app` of each pod here that one of these node labels has placed."""
    steering = set(labels)
    return {
        labels_of(pod).get("app", "")
        for pod in container.pods()
        if steering & (pod["spec"].get("nodeSelector") or {}).keys()
    }
