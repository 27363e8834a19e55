"""Setting up a new kind cluster: its system node, its workers and its pods' rights."""

import asyncio
from collections.abc import Callable

from gpu_conformance.cluster import setup
from gpu_conformance.cluster.kind.config import SYSTEM
from gpu_conformance.kube.api import Api
from gpu_conformance.kube.kinds import DEPLOYMENT, NODE, Kind
from gpu_conformance.kube.objects import Obj, annotations_of, dig, is_ready, labels_of, name_of
from gpu_conformance.node.machine import HARNESS_NAMESPACE
from gpu_conformance.sim.real_node import withdraw

_RBAC = "rbac.authorization.k8s.io"
_ROLE = Kind(f"{_RBAC}/v1", "Role", "roles", True)
_ROLE_BINDING = Kind(f"{_RBAC}/v1", "RoleBinding", "rolebindings", True)
_TAINT = {"key": SYSTEM, "effect": "NoSchedule"}
_CONTROL_PLANE = {"key": "node-role.kubernetes.io/control-plane", "operator": "Exists"}


async def set_system_node_apart(api: Api, system: str, check_alive: Callable[[], None]) -> None:
    """Taints it for all but the operator and kind's own Deployments, which survive a reset."""

    async def are_ready() -> bool:
        nodes = await api.list(NODE)
        taints = {t["key"] for node in nodes for t in dig(node, "spec", "taints", default=())}
        return all(map(is_ready, nodes)) and taints <= {_CONTROL_PLANE["key"]}

    await setup.poll("kind's nodes to be Ready", are_ready, check_alive)
    node = {"metadata": {"labels": {SYSTEM: "real"}}, "spec": {"taints": [_TAINT]}}
    await api.patch(NODE, {"metadata": {"name": system}}, node)
    pod = {"nodeSelector": {SYSTEM: "real"}, "tolerations": [{"operator": "Exists"}]}
    for deployment in await api.list(DEPLOYMENT):
        await api.patch(DEPLOYMENT, deployment, {"spec": {"template": {"spec": pod}}})


async def await_deployments(api: Api, check_alive: Callable[[], None]) -> None:
    def is_rolled_out(deployment: Obj) -> bool:
        counts = ("replicas", "updatedReplicas", "readyReplicas")
        return {dig(deployment, "status", c) for c in counts} == {deployment["spec"]["replicas"]}

    async def are_rolled_out() -> bool:
        return all(map(is_rolled_out, await api.list(DEPLOYMENT)))

    await setup.poll("kind's own Deployments", are_rolled_out, check_alive)


async def withdraw_workers(api: Api, system: str) -> dict[str, Obj]:
    """Returns the Node object with which each can join again."""
    workers = {
        name_of(node): {
            "metadata": {
                "name": name_of(node),
                "labels": labels_of(node),
                "annotations": annotations_of(node),
            },
            # It keeps its range of pod addresses, for which its network is set up.
            "spec": {key: value for key, value in node["spec"].items() if key != "taints"},
        }
        for node in await api.list(NODE)
        if name_of(node) != system
    }
    await asyncio.gather(*(withdraw(api, name) for name in workers))
    return workers


async def let_pods_obey_holds(api: Api) -> None:
    """Any pod may see holds and machines; a scenario's workload may see its own pod."""
    everyone = {"kind": "Group", "name": "system:serviceaccounts"}
    await _grant(api, HARNESS_NAMESPACE, everyone, "configmaps", ["list", "watch", "patch"])
    workloads = {"kind": "ServiceAccount", "name": "default"}
    await _grant(api, "default", workloads, "pods", ["list", "watch"])


async def _grant(api: Api, namespace: str, subject: Obj, resource: str, verbs: list[str]) -> None:
    metadata = {"name": "gpu-conformance-holds", "namespace": namespace}
    rule = {"apiGroups": [""], "resources": [resource], "verbs": verbs}
    await api.create(_ROLE, {"metadata": metadata, "rules": [rule]})
    role = {"apiGroup": _RBAC, "kind": _ROLE.name, "name": metadata["name"]}
    await api.create(_ROLE_BINDING, {"metadata": metadata, "roleRef": role, "subjects": [subject]})
