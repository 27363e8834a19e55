"""Which operand belongs on which node, from the user's specs and the nodes' own facts."""

from collections.abc import Mapping, Sequence
from dataclasses import replace

from gpu_conformance.fleet.model import DRIVER, FEATURE_DISCOVERY, PARTITION_MANAGER, Wanted
from gpu_conformance.history.world import World
from gpu_conformance.kube.kinds import NODE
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
from gpu_conformance.vendors.nvidia import keys

# Why a node should not have each component, by the owner and the pool that it is in, if any.
_Reasons = dict[tuple[str, str | None, str | None], str | None]
# Their minor releases may share a DaemonSet.
_ONE_POOL_PER_MAJOR = ("rhel", "rocky", "ol")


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
    # One that serves virtual machines makes another sort of DaemonSet.
    drivers = [
        each
        for each in world.all(keys.DRIVER)
        if not is_deleting(each) and dig(each, "spec", "driverType") != "vgpu-host-manager"
    ]
    asked = _Asked(world, policy, drivers)
    specs = [(uid_of(each), name_of(each), each.get("spec")) for each in (policy, *drivers)]
    return list(world.summary("wanted", asked.reasons_against, specs, asked.combine))


def pool_name(labels: Mapping[str, str]) -> str | None:
    """For a node's labels, or a DaemonSet's selector."""
    system, version = (
        labels.get(keys.OS_ID),
        labels.get(keys.OS_VERSION) or labels.get(keys.OS_MAJOR),
    )
    if not (system and version):
        return None
    return system + (version.partition(".")[0] if system in _ONE_POOL_PER_MAJOR else version)


def workload_of(labels: Mapping[str, str], sandbox: Obj) -> str:
    """`sandbox` is the policy's `sandboxWorkloads`."""
    asked = (labels.get(keys.WORKLOAD), sandbox.get("defaultWorkload"))
    valid = (each for each in asked if each in ("container", "vm-passthrough", "vm-vgpu"))
    return str(next(valid, "container")) if sandbox.get("enabled") else "container"


class _Asked:
    """What the policy and the driver resources ask for."""

    def __init__(self, world: World, policy: Obj, drivers: list[Obj]) -> None:
        self._world, self._policy, self._drivers = world, policy, drivers
        self._has_pools = dig(policy, "spec", "driver", "useNvidiaDriverCRD")
        # Driver resources do not heed the policy's switch for its own driver.
        pooled = [DRIVER] if self._has_pools else []
        self._components = list(dict.fromkeys([*pooled, *enabled_components(policy)]))
        tolerations = dig(policy, "spec", "daemonsets", "tolerations")
        self._tolerations = tolerations or [keys.GPU_TOLERATION]

    def reasons_against(self, name: str) -> _Reasons | None:
        if (node := self._world.get(NODE, name)) is None:
            return None
        facts = _NodeFacts(self._world, node, self._policy)
        reasons: _Reasons = {}
        for component in self._components:
            if component != DRIVER or not self._has_pools:
                reasons[component, None, None] = facts.why_not(component, self._tolerations)
            elif (pool := pool_name(labels_of(node))) and has_gpu(node):
                for driver in _selecting(self._drivers, node):
                    own = [keys.GPU_TOLERATION, *dig(driver, "spec", "tolerations", default=())]
                    reasons[component, uid_of(driver), pool] = facts.why_not(component, own)
        return reasons

    def combine(self, found: Mapping[str, _Reasons]) -> list[Wanted]:
        nodes = sorted(found)
        names = {uid_of(driver): name_of(driver) for driver in self._drivers}
        pools = dict.fromkeys(key for node in nodes for key in found[node] if key[1] is not None)
        result = []
        for component in self._components:
            if component != DRIVER or not self._has_pools:
                reasons = {node: found[node][component, None, None] for node in nodes}
                result.append(_split(component, reasons))
                continue
            for key in pools:
                _, uid, pool = key
                outside = f"it is not among the {pool} GPU nodes that {names[str(uid)]} selects"
                reasons = {node: found[node].get(key, outside) for node in nodes}
                members = frozenset(node for node in nodes if key in found[node])
                result.append(replace(_split(component, reasons, uid, pool), members=members))
        return result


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
    """What decides which operands a node should have. It is worked out once for them all."""

    def __init__(self, world: World, node: Obj, policy: Obj) -> None:
        self._world = world
        self._node = node
        self._labels = world.users_labels(node)
        self._has_gpu = has_gpu(node)
        sandbox = dig(policy, "spec", "sandboxWorkloads", default={})
        self._runs_vms = workload_of(self._labels, sandbox) != "container"
        self._has_discovery = FEATURE_DISCOVERY in enabled_components(policy)

    def why_not(self, component: str, tolerations: Sequence[Obj]) -> str | None:
        if not self._has_gpu:
            return "it has no GPU"
        if self._runs_vms:
            return "it runs virtual machines"
        for switch in (keys.DEPLOY + "operands", keys.DEPLOY + keys.OPERANDS[component].deploy):
            if self._labels.get(switch) in ("false", "pre-installed"):
                return f"it has opted out with {switch}={self._labels[switch]}"
        if component == PARTITION_MANAGER and not _has_mig(self._world, self._node):
            return "its GPU has no MIG"
        if taint := untolerated_taint(tolerations, self._node):
            return f"it has {taint}"
        if component == PARTITION_MANAGER and not self._shows_mig(tolerations):
            return "no feature discovery runs there, so nothing shows that its GPU has MIG"
        return None

    def _shows_mig(self, tolerations: Sequence[Obj]) -> bool:
        """An operator learns of MIG from feature discovery, and may remember what it has learnt."""
        if self._has_discovery and not self.why_not(FEATURE_DISCOVERY, tolerations):
            return True
        switch = keys.DEPLOY + keys.OPERANDS[PARTITION_MANAGER].deploy
        return any(labels_of(self._node).get(key) == "true" for key in (keys.MIG_CAPABLE, switch))


def _has_mig(world: World, node: Obj) -> bool:
    if world.users_labels(node).get(keys.VGPU_GUEST):
        return False
    machine = world.machine(name_of(node))
    if machine is None:
        return labels_of(node).get(keys.MIG_CAPABLE) == "true"
    return bool(machine.gpu and machine.gpu.profiles)
