"""Waking an operator whose upgrade controller does not watch pods, by a throwaway node."""

from gpu_conformance.checks.claim import State
from gpu_conformance.fleet.model import DRIVER
from gpu_conformance.kube.api import Api
from gpu_conformance.kube.kinds import NODE

INTERVAL_SECONDS = 1.0


def is_safe_and_needed(state: State) -> bool:
    """Only in an upgrade, and only while every driver pod is at rest on its node.

    A pod that is being replaced is for a moment bound to none. An operator that is woken just
    then may leave that node out of its count, and we would have caused the fault that we report.
    """
    nodes = state.gpu_nodes
    has_pods = {
        name for w in state.wanted if w.component == DRIVER and w.has_pods for name in w.nodes
    }
    # A pod may wait unbound beside the one that it is to succeed.
    return any(node.upgrade for node in nodes) and all(
        not all(each.is_unbound for each in node.drivers)
        and all(each.stage != "ending" for each in node.drivers)
        for node in nodes
        if node.name in has_pods or any(each.config is None for each in node.drivers)
    )


async def churn_node(api: Api) -> None:
    taint = {"key": "gpu-conformance/wake-up", "effect": "NoExecute"}
    node = {"metadata": {"generateName": "wake-up-"}, "spec": {"taints": [taint]}}
    await api.delete(NODE, await api.create(NODE, node))
