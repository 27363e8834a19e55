"""Which nodes a driver resource selects, grouped by operating system."""

from dataclasses import dataclass

from gpu_conformance.kube.objects import Obj, dig, has_labels, labels_of, name_of, uid_of
from reference_operator import names, node_labels


@dataclass(frozen=True, order=True)
class Pool:
    os_id: str
    os_version: str

    def __str__(self) -> str:
        return self.os_id + self.os_version


def pools_of(driver: Obj, nodes: list[Obj]) -> list[Pool]:
    selected = (labels_of(node) for node in nodes if selects(driver, node))
    return sorted(
        {
            Pool(labels[names.OS_ID], labels[names.OS_VERSION])
            for labels in selected
            if names.OS_ID in labels and names.OS_VERSION in labels
        }
    )


def selects(driver: Obj, node: Obj) -> bool:
    selector = dig(driver, "spec", "nodeSelector", default={})
    return node_labels.has_gpu(node) and has_labels(node, selector)


def conflicts(drivers: list[Obj], nodes: list[Obj]) -> dict[str, str]:
    found: dict[str, str] = {}
    for node in nodes:
        rivals = [driver for driver in drivers if selects(driver, node)]
        for driver in rivals if len(rivals) > 1 else ():
            why = f"{' and '.join(map(name_of, rivals))} all select {name_of(node)}"
            found.setdefault(uid_of(driver), why)
    return found
