"""Emptying a node of the pods that use its GPUs."""

from gpu_conformance.kube.api import ApiError
from gpu_conformance.kube.kinds import DAEMON_SET, POD
from gpu_conformance.kube.objects import (
    Obj,
    controller_of,
    dig,
    is_deleting,
    is_finished,
    name_of,
    namespace_of,
)
from reference_operator import names
from reference_operator.view import View


async def clear_gpu_pods(view: View, node: str, pods: list[Obj], rules: Obj) -> bool:
    """Returns whether none is left. One that the rules or its budget protect holds the node up."""
    if any(map(is_client, pods)):
        return False
    users = list(filter(_uses_gpu, pods))
    if not users:
        # Our view may lack a pod that was bound just before the cordon.
        listed = await view.others_pods_afresh()
        return not any(_uses_gpu(pod) for pod in listed if pod["spec"].get("nodeName") == node)
    for pod in users:
        if not is_deleting(pod) and _may_evict(pod, rules):
            await _evict(view, pod)
    return False


def is_client(pod: Obj) -> bool:
    """Its DaemonSet takes it away once the node's label has another value."""
    is_daemon = controller_of(pod).get("kind") == DAEMON_SET.name
    return is_daemon and names.CLIENT in pod["spec"].get("nodeSelector", {})


def _uses_gpu(pod: Obj) -> bool:
    containers = (*pod["spec"].get("initContainers", ()), *pod["spec"]["containers"])
    asked = (name for each in containers for name in dig(each, "resources", "limits", default=()))
    return not is_finished(pod) and any(name.startswith(names.PREFIX) for name in asked)


def _may_evict(pod: Obj, rules: Obj) -> bool:
    has_scratch = any("emptyDir" in volume for volume in pod["spec"].get("volumes", ()))
    comes_back = bool(controller_of(pod))
    return bool(
        (comes_back or rules.get("force")) and (not has_scratch or rules.get("deleteEmptyDir"))
    )


async def _evict(view: View, pod: Obj) -> None:
    eviction = {"apiVersion": "policy/v1", "kind": "Eviction", "metadata": {"name": name_of(pod)}}
    try:
        await view.api.request(
            "POST", POD.path(namespace_of(pod), name_of(pod)) + "/eviction", eviction
        )
    except ApiError as error:
        if error.status != 404:
            raise
