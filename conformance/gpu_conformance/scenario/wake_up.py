"""Waking an operator whose upgrade controller does not watch pods, by a throwaway node."""

from gpu_conformance.checks import operands
from gpu_conformance.checks.claim import State
from gpu_conformance.dialects.base import DRIVER
from gpu_conformance.kube.api import Api
from gpu_conformance.kube.kinds import NODE
from gpu_conformance.kube.objects import dig, is_deleting

INTERVAL_SECONDS = 1.0


def is_safe_and_needed(state: State) -> bool:
    """Only in an upgrade, and only while every driver pod is at rest on its node.

    A pod that is being replaced is for a moment bound to none. An operator that is woken just
    then may leave that node out of its count, and we would have caused the fault that we report.
    """
    if not any(map(state.dialect.upgrade_state, state.world.nodes().values())):
        return False
    pods = operands.pods_of(state, DRIVER)
    # A pod may wait unbound beside the one that it is to succeed.
    return all(
        any(dig(pod, "spec", "nodeName") for pod in pods[node])
        for node in {*operands.driver_nodes(state), *(node for node in pods if pods[node])}
    ) and not any(is_deleting(pod) for here in pods.values() for pod in here)


async def churn_node(api: Api) -> None:
    taint = {"key": "gpu-conformance/wake-up", "effect": "NoExecute"}
    node = {"metadata": {"generateName": "wake-up-"}, "spec": {"taints": [taint]}}
    await api.delete(NODE, await api.create(NODE, node))
