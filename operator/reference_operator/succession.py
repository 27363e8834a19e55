"""Moving a driver from one DaemonSet to another without taking it from every node at once.

Before the old DaemonSet goes, its pods are cut loose as predecessors. Each keeps the new pod off
its node until `upgrade` has emptied that node and deleted it.
"""

from gpu_conformance.kube.kinds import POD
from gpu_conformance.kube.objects import Obj, controller_of, has_labels, is_deleting, uid_of
from gpu_conformance.kube.placement import exclusion
from reference_operator import manifests, names, operands
from reference_operator.plan import Plan
from reference_operator.view import View


def is_predecessor(pod: Obj) -> bool:
    return has_labels(pod, names.PREDECESSOR_LABELS)


async def hand_over(view: View, plan: Plan, old: Obj) -> None:
    if not has_labels(old, names.DRIVER_LABELS):
        return
    # Without `app`, its DaemonSet cannot adopt it again. The policy's end is still its end.
    loose = {
        "labels": {"app": None, **names.PREDECESSOR_LABELS},
        "ownerReferences": [manifests.owner_reference(plan.policy)],
    }
    for pod in view.pods:
        is_own = controller_of(pod).get("uid") == uid_of(old) and not is_deleting(pod)
        if is_own and _still_serves(view, plan, old, pod):
            view.pods.remember(await view.api.patch(POD, pod, {"metadata": loose}))


async def dismiss(view: View, plan: Plan) -> None:
    """Deletes the predecessors on nodes that are to have no driver at all."""
    for pod in view.pods:
        is_ours = pod["metadata"]["namespace"] == view.namespace and is_predecessor(pod)
        if is_ours and not is_deleting(pod) and not _needs_driver(view, plan, pod):
            await view.api.delete(POD, pod)


def _needs_driver(view: View, plan: Plan, pod: Obj) -> bool:
    node = view.nodes.get(pod["spec"].get("nodeName", ""))
    is_marked = node is not None and has_labels(node, {operands.DRIVER.deploy_label: "true"})
    return is_marked and operands.is_enabled(operands.DRIVER, plan.policy)


def _still_serves(view: View, plan: Plan, old: Obj, pod: Obj) -> bool:
    node = view.nodes.get(pod["spec"].get("nodeName", ""))
    if not node or not _needs_driver(view, plan, pod):
        return False
    if not has_labels(node, old["spec"]["template"]["spec"]["nodeSelector"]):
        return False
    # A chart makes the driver resource only a moment after it has changed the policy.
    if controller_of(old).get("uid") == uid_of(plan.policy):
        return True
    drivers = (each for each in plan.daemon_sets if has_labels(each, names.DRIVER_LABELS))
    return any(not exclusion(each["spec"]["template"]["spec"], node) for each in drivers)
