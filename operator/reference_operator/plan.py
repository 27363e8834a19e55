"""Every DaemonSet that should exist, worked out afresh from the specs and the nodes."""

from dataclasses import dataclass, field

from gpu_conformance.kube.objects import Obj, dig, is_deleting, uid_of
from reference_operator import manifests, node_labels, operands, pools
from reference_operator.view import View


@dataclass
class Plan:
    policy: Obj
    daemon_sets: list[Obj] = field(default_factory=list)
    # By the UID of each driver resource that selects a node which another selects too: why.
    conflicts: dict[str, str] = field(default_factory=dict)


def make_plan(view: View, policy: Obj) -> Plan:
    plan = Plan(policy)
    for operand in operands.ALL:
        by_pools = operand is operands.DRIVER and uses_pools(policy)
        if operands.is_enabled(operand, policy) and not by_pools:
            plan.daemon_sets += of_policy(view, operand, policy)
    if uses_pools(policy):
        drivers = [driver for driver in view.drivers if not is_deleting(driver)]
        plan.conflicts = pools.conflicts(drivers, list(view.nodes))
        plan.daemon_sets += [
            manifests.for_pool(driver, pool, policy, view.namespace)
            for driver in drivers
            if uid_of(driver) not in plan.conflicts
            for pool in pools.pools_of(driver, list(view.nodes))
        ]
    return plan


def of_policy(view: View, operand: operands.Operand, policy: Obj) -> list[Obj]:
    if operand is not operands.DRIVER:
        return [manifests.for_operand(operand, policy, view.namespace)]
    nodes = list(filter(node_labels.has_gpu, view.nodes))
    if dig(policy, "spec", "driver", "usePrecompiled"):
        kernels = pools.among(nodes, True)
        return [manifests.for_kernel(pool, policy, view.namespace) for pool in kernels]
    systems = [pool.os_id for pool in pools.among(nodes, False)]
    return [manifests.for_operand(operand, policy, view.namespace, systems)]


def uses_pools(policy: Obj) -> bool:
    return bool(dig(policy, "spec", "driver", "useNvidiaDriverCRD"))
