"""The nodes of a cluster as it is found that must not be held against its operator, and why."""

from collections.abc import Collection
from dataclasses import dataclass, field

from gpu_conformance.checks.claim import NotArisen
from gpu_conformance.fleet.fleet import Fleet
from gpu_conformance.fleet.model import GpuNode
from gpu_conformance.kube.objects import (
    Obj,
    controller_of,
    is_deleting,
    is_finished,
    is_ready,
    name_of,
    seconds_of,
    taints_of,
    uid_of,
)

# A real driver may take this long to build and load, and the other operands wait for it.
STARTING_SECONDS = 30 * 60
# Kubernetes, autoscalers and clouds put these on a node that is coming or going.
_PASSING_TAINTS = (
    "node.kubernetes.io/not-ready",
    "node.kubernetes.io/unreachable",
    "node.kubernetes.io/network-unavailable",
    "node.kubernetes.io/out-of-service",
    "node.cloudprovider.kubernetes.io/",
    "ToBeDeletedByClusterAutoscaler",
    "karpenter.sh/",
    "eks.amazonaws.com/nodegroup",
    "aws-node-termination-handler/",
    "cloud.google.com/impending-node-termination",
    "autoscaling.gke.io/defrag-candidate",
)
# They are lifted some seconds after a node is ready again, and every DaemonSet tolerates them.
_LAGGING_TAINTS = [(key, "NoExecute") for key in _PASSING_TAINTS[:2]]


@dataclass(frozen=True)
class NodeExclusions:
    # Nodes that are left out of the verdict.
    down: dict[str, str] = field(default_factory=dict)
    # Nodes in a rollout: they never cause a fail, and nothing passes until they are done.
    busy: dict[str, str] = field(default_factory=dict)

    @classmethod
    def of(cls, fleet: Fleet, now: float) -> "NodeExclusions":
        """`now` is by the server's clock."""
        found, owners = cls(), set(map(uid_of, fleet.managed))
        for name, node in sorted(fleet.nodes.items()):
            here = (pod for pod in fleet.world.pods_on(name) if not is_finished(pod))
            pods = [p for p in here if fleet.operand(p) or controller_of(p).get("uid") in owners]
            if pods or node.has_gpu:
                if why := why_down(node):
                    found.down[name] = why
                elif why := _why_busy(node, pods, now):
                    found.busy[name] = why
        return found

    @property
    def aside(self) -> dict[str, str]:
        return self.down | self.busy

    def check_none_is_busy(self, among: Collection[str] | None = None) -> None:
        if busy := [f"{n} {why}" for n, why in self.busy.items() if among is None or n in among]:
            raise NotArisen(f"a rollout is in progress: {'; '.join(busy[:3])}")

    def check_some_is_up(self, fleet: Fleet) -> None:
        if not any(wanted.nodes - self.down.keys() for wanted in fleet.wanted):
            raise NotArisen("every GPU node is down")


def why_down(node: GpuNode) -> str | None:
    if not is_ready(node.obj):
        return "it is not ready"
    keys = (t["key"] for t in taints_of(node.obj) if (t["key"], t["effect"]) not in _LAGGING_TAINTS)
    passing = (key for key in keys if key.startswith(_PASSING_TAINTS))
    return next((f"it has the taint {key}" for key in passing), node.unjudgeable)


def _why_busy(node: GpuNode, pods: list[Obj], now: float) -> str | None:
    if node.has_failed:
        return None
    if node.upgrade:
        return f"is in the upgrade step {node.upgrade}"
    if node.partitioning == "pending":
        return "is being repartitioned"
    if node.is_paused:
        return "has paused operands"
    ready = next(each for each in node.obj["status"]["conditions"] if each["type"] == "Ready")
    for pod in pods:
        moments = (ready.get("lastTransitionTime"), pod["metadata"].get("creationTimestamp"))
        began = max(map(seconds_of, filter(None, moments)), default=0)
        if is_deleting(pod):
            return f"is ending {name_of(pod)}"
        if not is_ready(pod) and now - began < STARTING_SECONDS:
            return f"is starting {name_of(pod)}"
    return None
