"""Which nodes a driver is for, grouped by operating system, and by kernel if it is precompiled."""

from collections.abc import Iterable
from dataclasses import dataclass

from gpu_conformance.kube.objects import Obj, dig, has_labels, labels_of, name_of, uid_of
from reference_operator import names, node_labels


@dataclass(frozen=True, order=True)
class Pool:
    os_id: str
    os_version: str
    kernel: str = ""

    @property
    def os(self) -> str:
        return self.os_id + self.os_version

    def __str__(self) -> str:
        return f"{self.kernel}-{self.os}" if self.kernel else self.os

    def selector(self) -> dict[str, str]:
        kernel = {names.KERNEL: self.kernel} if self.kernel else {}
        return {names.OS_ID: self.os_id, names.OS_VERSION: self.os_version, **kernel}


def pools_of(driver: Obj, nodes: list[Obj]) -> list[Pool]:
    selected = (node for node in nodes if selects(driver, node))
    return among(selected, bool(driver["spec"].get("usePrecompiled")))


def among(nodes: Iterable[Obj], by_kernel: bool) -> list[Pool]:
    keys = (names.OS_ID, names.OS_VERSION, *([names.KERNEL] if by_kernel else []))
    described = (labels for labels in map(labels_of, nodes) if all(k in labels for k in keys))
    return sorted({Pool(*(labels[key] for key in keys)) for labels in described})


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
