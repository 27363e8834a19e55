"""A snapshot's GPU workloads and disruption budgets, made again on the twin's nodes."""

from collections import Counter, defaultdict
from collections.abc import Sequence

from gpu_conformance.cluster import setup
from gpu_conformance.cluster.control_plane import SYSTEM_NODE
from gpu_conformance.fleet.model import MADE_BY_SCENARIO, WORKLOAD_LABELS
from gpu_conformance.history import actions
from gpu_conformance.history.dumps.snapshots import Budget, Workload
from gpu_conformance.kube.kinds import BUDGET, POD, REPLICA_SET
from gpu_conformance.kube.objects import Obj, dig, is_ready
from gpu_conformance.node.machine import ADMITTED
from gpu_conformance.scenario.context import ScenarioContext
from gpu_conformance.scenario.node import Node

_OWNER_LABEL, _BUDGET_LABEL = "gpu-conformance/owner", "gpu-conformance/budget-"


def copy(
    context: ScenarioContext,
    workloads: Sequence[Workload],
    budgets: Sequence[Budget],
    room_elsewhere: Counter[str],
) -> dict[str, Obj]:
    """Returns the budgets, by the label of their pods."""
    namespaces = sorted({each.namespace for each in workloads})
    context.run(setup.make_namespaces(context.api, namespaces, context.backend.check_alive))
    keys = {(b.namespace, b.name): f"{_BUDGET_LABEL}{n}" for n, b in enumerate(budgets)}
    owned: dict[object, list[Workload]] = defaultdict(list)
    for each in workloads:
        if each.owner and each.owner[0] == "DaemonSet":
            Node(context, each.node).run_daemon(asks_for_gpu=True)
        else:
            owned[each.namespace, each.owner or each.name].append(each)
    made = []
    for number, group in enumerate(owned.values()):
        own = WORKLOAD_LABELS | {_OWNER_LABEL: str(number)}
        own |= {keys[group[0].namespace, name]: "true" for name in group[0].budgets}
        for each in group:
            context.act(actions.RunWorkload(each.node, each.has_local_storage))
            made.append(context.create(POD, _pod(context, each, each.labels | own)))
        if group[0].owner:
            context.run(
                context.api.create(REPLICA_SET, _owner(context, group, own, room_elsewhere))
            )
    context.await_cluster("the workloads", lambda w: all(is_ready(w.latest(p) or p) for p in made))
    covered = Counter(key for pod in made for key in pod["metadata"]["labels"])
    present = {key: b for b in budgets if covered[key := keys[b.namespace, b.name]]}
    for key, budget in present.items():
        _make_budget(context, budget, key, covered[key])
    return {key: budget.model_dump() for key, budget in present.items()}


def _pod(context: ScenarioContext, workload: Workload, labels: dict[str, str]) -> Obj:
    limits = {"resources": {"limits": {k: str(n) for k, n in workload.resources.items()}}}
    metadata = {"name": workload.name, "namespace": workload.namespace, "labels": labels}
    spec = {
        "nodeName": workload.node,
        "tolerations": [
            {"key": each["key"], "operator": "Exists"}
            for each in Node(context, workload.node).machine.taints
        ],
        "containers": [context.backend.idle_container("workload") | limits],
        "volumes": [{"name": "scratch", "emptyDir": {}}] * workload.has_local_storage,
    }
    # The twin may not share its GPUs as the real node does.
    return {"metadata": metadata | {"annotations": {ADMITTED: "true"}}, "spec": spec}


def _owner(
    context: ScenarioContext, group: list[Workload], own: dict[str, str], room: Counter[str]
) -> Obj:
    """It adopts the pods, and replaces each that is evicted, as their real controller would."""
    first = group[0]
    assert first.owner
    pod = _pod(context, first, first.labels | own)
    del pod["spec"]["nodeName"]
    offered = dig(context.world.nodes()[first.node], "status", "allocatable", default={})
    if Counter(first.resources) <= room or not offered.keys() >= first.resources.keys():
        # The operator's node stands for the rest of the cluster.
        pod["spec"] |= {
            "nodeName": SYSTEM_NODE,
            "containers": [context.backend.idle_container("workload")],
        }
        own = own | {MADE_BY_SCENARIO: "elsewhere"}
    selector = {"matchLabels": {_OWNER_LABEL: own[_OWNER_LABEL]}}
    template = {"metadata": {"labels": first.labels | own}, "spec": pod["spec"]}
    return {
        "metadata": {"generateName": f"{first.owner[1][:40]}-", "namespace": first.namespace},
        "spec": {"replicas": len(group), "selector": selector, "template": template},
    }


def _make_budget(context: ScenarioContext, budget: Budget, key: str, pods: int) -> None:
    """It allows as many evictions as the real one does, though it covers fewer pods."""
    if not budget.disruptions_allowed:
        context.act(actions.SetEvictions("forbid"))
    least = max(0, pods - budget.disruptions_allowed)
    spec = {"minAvailable": least, "selector": {"matchLabels": {key: "true"}}}
    metadata = {"name": budget.name, "namespace": budget.namespace}
    context.run(context.api.create(BUDGET, {"metadata": metadata, "spec": spec}))
