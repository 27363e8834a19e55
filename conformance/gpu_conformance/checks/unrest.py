"""The nodes of a live cluster that must not be held against its operator, and why."""

from collections import defaultdict
from dataclasses import dataclass

from gpu_conformance.checks.claim import NotArisen, State
from gpu_conformance.dialects.live import live
from gpu_conformance.kube.kinds import POD
from gpu_conformance.kube.objects import (
    Obj,
    dig,
    is_deleting,
    is_finished,
    is_ready,
    name_of,
    node_of,
    seconds_of,
)

# A real driver may take this long to build and load, and the other operands wait for it.
STARTING_SECONDS = 30 * 60
# Kubernetes and autoscalers put these on a node that is coming or going.
_PASSING_TAINTS = (
    "node.kubernetes.io/not-ready",
    "node.kubernetes.io/unreachable",
    "node.kubernetes.io/network-unavailable",
    "node.kubernetes.io/out-of-service",
    "node.cloudprovider.kubernetes.io/",
    "ToBeDeletedByClusterAutoscaler",
    "karpenter.sh/",
)


class Inapplicable(NotArisen):
    """This cluster has nothing that the claim is about, so its requirement is skipped."""


@dataclass(frozen=True)
class Unrest:
    # Nodes that are left out of the verdict.
    down: dict[str, str]
    # Nodes in a rollout: they never cause a fail, and nothing passes until they are done.
    busy: dict[str, str]

    @classmethod
    def of(cls, state: State, now: float) -> "Unrest":
        """`now` is by the server's clock."""
        pods: dict[str, list[Obj]] = defaultdict(list)
        for pod in state.world.all(POD):
            if state.dialect.component_of(pod) and not is_finished(pod):
                pods[node_of(pod)].append(pod)
        down, busy = {}, {}
        for name, node in sorted(state.world.nodes().items()):
            if live(state.dialect).has_gpu(node) or pods[name]:
                if why := why_down(state, node):
                    down[name] = why
                elif why := _why_busy(state, node, pods[name], now):
                    busy[name] = why
        return cls(down, busy)

    @property
    def aside(self) -> dict[str, str]:
        return self.down | self.busy

    def check_over(self) -> None:
        if self.busy:
            first = "; ".join(f"{name} {why}" for name, why in list(self.busy.items())[:3])
            raise NotArisen(f"a rollout is in progress: {first}")


def why_down(state: State, node: Obj) -> str | None:
    if not is_ready(node):
        return "it is not ready"
    for taint in dig(node, "spec", "taints", default=()):
        if taint["key"].startswith(_PASSING_TAINTS):
            return f"it has the taint {taint['key']}"
    return live(state.dialect).unjudgeable(state.world, node)


def is_rolling(daemon_set: Obj) -> bool:
    """With OnDelete, old pods may stay for good; the nodes' upgrade states speak for those."""
    status = daemon_set.get("status") or {}
    if status.get("observedGeneration") != daemon_set["metadata"].get("generation"):
        return True
    is_behind = status.get("updatedNumberScheduled", 0) < status.get("currentNumberScheduled", 0)
    return bool(is_behind and dig(daemon_set, "spec", "updateStrategy", "type") == "RollingUpdate")


def _why_busy(state: State, node: Obj, pods: list[Obj], now: float) -> str | None:
    if step := state.dialect.upgrade_state(node):
        return f"is in the upgrade step {step}"
    if state.dialect.partitioning_state(node) == "pending":
        return "is being repartitioned"
    if live(state.dialect).is_paused(node):
        return "has paused operands"
    ready = next(each for each in node["status"]["conditions"] if each["type"] == "Ready")
    for pod in pods:
        moments = (ready.get("lastTransitionTime"), pod["metadata"].get("creationTimestamp"))
        began = max(map(seconds_of, filter(None, moments)), default=0)
        if is_deleting(pod):
            return f"is ending {name_of(pod)}"
        if not is_ready(pod) and now - began < STARTING_SECONDS:
            return f"is starting {name_of(pod)}"
    return None
