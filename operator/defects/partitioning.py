"""Defects in what a node says of its GPUs."""

from typing import Any

from defects.overriding import always, around
from gpu_conformance.kube.kinds import POD
from gpu_conformance.kube.objects import labels_of, name_of, node_of
from gpu_conformance.node.container import Container
from gpu_conformance.node.gpus import Gpu
from reference_operator import names, node_labels, operands, reconcile
from reference_operator.agents import capacity, discovery, node
from reference_operator.view import View


def product_label_lost() -> None:
    always(discovery, "in_trouble", {})


def _drop_label_while(state: str) -> None:
    @around(discovery, "publish")
    def _(original: Any, container: Container) -> Any:
        if labels_of(container.node()).get(names.MIG_STATE) == state:
            return node.set_labels(container, {names.PRODUCT: None})
        return original(container)


def label_dropped_while_pending() -> None:
    _drop_label_while("pending")


def label_dropped_on_failure() -> None:
    _drop_label_while("failed")


def no_error_suffix() -> None:
    around(discovery, "in_trouble")(lambda original, present: present)


def error_suffix_sticks() -> None:
    @around(discovery, "publish")
    async def _(original: Any, container: Container) -> None:
        if not labels_of(container.node()).get(names.PRODUCT, "").endswith(discovery.TROUBLE):
            await original(container)


def label_outlives_gpu() -> None:
    always(node_labels, "forgotten", {})


def stale_capacity() -> None:
    @around(capacity, "resources")
    def _(original: Any, gpus: list[Gpu], strategy: str) -> Any:
        return original(gpus, "none")


def restarts_neighbours() -> None:
    @around(reconcile, "reconcile")
    async def _(original: Any, view: View) -> None:
        pending = [n for n in view.nodes if labels_of(n).get(names.MIG_STATE) == "pending"]
        for pod in view.pods if pending else ():
            is_exporter = labels_of(pod).get("app") == operands.EXPORTER.daemon_set
            if is_exporter and node_of(pod) not in map(name_of, pending):
                await view.api.delete(POD, pod)
        await original(view)
