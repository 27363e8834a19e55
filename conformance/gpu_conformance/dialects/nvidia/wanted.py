"""Which operand belongs on which node, from the user's specs and the nodes' own facts."""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence

from gpu_conformance.dialects import base
from gpu_conformance.dialects.base import Wanted
from gpu_conformance.dialects.nvidia import keys
from gpu_conformance.history.world import World
from gpu_conformance.kube.objects import (
    Obj,
    dig,
    has_labels,
    is_deleting,
    labels_of,
    name_of,
    uid_of,
)
from gpu_conformance.kube.placement import untolerated_taint


def active_policy(world: World) -> Obj | None:
    policies = world.all(keys.POLICY)
    return min(
        policies, key=lambda p: (p["metadata"].get("creationTimestamp"), name_of(p)), default=None
    )


def enabled_components(policy: Obj) -> list[str]:
    return [
        component
        for component, operand in keys.OPERANDS.items()
        if dig(policy, "spec", operand.block, "enabled", default=True)
    ]


def wanted(world: World) -> list[Wanted]:
    policy = active_policy(world)
    if policy is None:
        return []
    tolerations = dig(policy, "spec", "daemonsets", "tolerations") or [keys.GPU_TOLERATION]
    result: list[Wanted] = []
    nodes = {name: _NodeFacts(world, node, policy) for name, node in world.nodes().items()}
    for component in enabled_components(policy):
        if component == base.DRIVER and dig(policy, "spec", "driver", "useNvidiaDriverCRD"):
            result += _pools(world, nodes)
            continue
        reasons = {name: node.why_not(component, tolerations) for name, node in nodes.items()}
        result.append(_split(component, reasons))
    return result


def pool_name(labels: Mapping[str, str]) -> str | None:
    if keys.OS_ID in labels and keys.OS_VERSION in labels:
        return labels[keys.OS_ID] + labels[keys.OS_VERSION]
    return None


def _pools(world: World, nodes: Mapping[str, "_NodeFacts"]) -> Iterator[Wanted]:
    drivers = [driver for driver in world.all(keys.DRIVER) if not is_deleting(driver)]
    members: dict[tuple[str, str], set[str]] = defaultdict(set)
    for name, node in world.nodes().items():
        pool = pool_name(labels_of(node))
        if pool and has_gpu(node):
            for driver in _selecting(drivers, node):
                members[uid_of(driver), pool].add(name)
    by_uid = {uid_of(driver): driver for driver in drivers}
    for (uid, pool), names in members.items():
        tolerations = [keys.GPU_TOLERATION, *dig(by_uid[uid], "spec", "tolerations", default=())]
        outside = f"it is not among the {pool} GPU nodes that {name_of(by_uid[uid])} selects"
        reasons = {
            name: node.why_not(base.DRIVER, tolerations) if name in names else outside
            for name, node in nodes.items()
        }
        yield _split(base.DRIVER, reasons, uid, pool)


def _selecting(drivers: list[Obj], node: Obj) -> list[Obj]:
    """A resource marked `default` takes only the nodes that no other one selects."""
    matching = [d for d in drivers if has_labels(node, dig(d, "spec", "nodeSelector", default={}))]
    return [driver for driver in matching if not dig(driver, "spec", "default")] or matching


def _split(
    component: str,
    reasons: Mapping[str, str | None],
    owner: str | None = None,
    pool: str | None = None,
) -> Wanted:
    excluded = {name: reason for name, reason in reasons.items() if reason}
    return Wanted(component, frozenset(reasons.keys() - excluded.keys()), excluded, owner, pool)


def has_gpu(node: Obj) -> bool:
    return any(labels_of(node).get(key) == "true" for key in keys.PCI_LABELS)


class _NodeFacts:
    """Worked out once for all operands."""

    def __init__(self, world: World, node: Obj, policy: Obj) -> None:
        self._world = world
        self._node = node
        self._labels = base.users_labels(world, node)
        self._has_gpu = has_gpu(node)
        serves_vms = dig(policy, "spec", "sandboxWorkloads", "enabled")
        self._runs_vms = serves_vms and self._labels.get(keys.WORKLOAD, "").startswith("vm-")

    def why_not(self, component: str, tolerations: Sequence[Obj]) -> str | None:
        if not self._has_gpu:
            return "it has no GPU"
        if self._runs_vms:
            return "it runs virtual machines"
        for switch in (keys.DEPLOY + "operands", keys.DEPLOY + keys.OPERANDS[component].deploy):
            if self._labels.get(switch) in ("false", "pre-installed"):
                return f"it has opted out with {switch}={self._labels[switch]}"
        if component == base.PARTITION_MANAGER and not _has_mig(self._world, self._node):
            return "its GPU has no MIG"
        taint = untolerated_taint(tolerations, self._node)
        return f"it has {taint}" if taint else None


def _has_mig(world: World, node: Obj) -> bool:
    machine = world.machine(name_of(node))
    if machine is None:
        return labels_of(node).get(keys.MIG_CAPABLE) == "true"
    return bool(machine.gpu and machine.gpu.profiles)
