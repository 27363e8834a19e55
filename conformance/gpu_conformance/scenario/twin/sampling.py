"""Choosing the few nodes of a snapshot that stand for all the others."""

from collections import Counter, defaultdict
from collections.abc import Hashable

from gpu_conformance.checks.node_exclusions import why_down
from gpu_conformance.cluster.node_lists import machine_like
from gpu_conformance.cluster.topology import gpu_models
from gpu_conformance.fleet.fleet import Fleet
from gpu_conformance.fleet.model import GpuNode
from gpu_conformance.history.dumps.snapshots import Contents

# With three of a kind, an upgrade has a middle. More kinds get fewer each.
_MOST_OF_A_KIND, _USUAL_SIZE = 3, 8


def sample(fleet: Fleet, contents: Contents) -> list[GpuNode]:
    """Of each kind, first those whose workloads could hold an upgrade up."""
    if len(fleet.gpu_nodes) <= _USUAL_SIZE:
        return fleet.gpu_nodes
    obstacles = _obstacles(contents)
    kinds: dict[Hashable, list[GpuNode]] = defaultdict(list)
    for node in (each for each in fleet.gpu_nodes if not why_down(each) and not each.fenced_by):
        kinds[_kind_of(fleet, node)].append(node)
    each_gets = max(1, min(_MOST_OF_A_KIND, _USUAL_SIZE // max(1, len(kinds))))
    chosen: list[GpuNode] = []
    for nodes in kinds.values():
        for _ in range(min(each_gets, len(nodes))):
            seen = {each for node in chosen for each in obstacles[node.name]}
            best = max(nodes, key=lambda n: (len(obstacles[n.name] - seen), len(obstacles[n.name])))
            chosen.append(nodes.pop(nodes.index(best)))
    # Any one of these would stop the real upgrade, so each sort must be there.
    for node in (node for nodes in kinds.values() for node in nodes):
        if obstacles[node.name] - {each for n in chosen for each in obstacles[n.name]}:
            chosen.append(node)
    return sorted(chosen, key=lambda node: node.name)


def spare_devices(fleet: Fleet, contents: Contents, but: set[str]) -> Counter[str]:
    """What the nodes outside the twin could still give to evicted workloads."""
    spare = Counter[str]()
    for node in (each for each in fleet.gpu_nodes if each.name not in but and not each.fenced_by):
        offered = node.obj["status"].get("allocatable", {}).items()
        spare.update({k: int(n) for k, n in offered if fleet.vendor.labels.is_gpu_resource(k)})
    for workload in (each for each in contents.workloads if each.node not in but):
        spare.subtract(workload.resources)
    return +spare


def _kind_of(fleet: Fleet, node: GpuNode) -> Hashable:
    machine = machine_like(node.obj, fleet.vendor, gpu_models())
    operands = [(w.component, w.owner, w.pool) for w in fleet.wanted if node.name in w.nodes]
    hardware = machine.os, machine.kernel, machine.arch, node.product, node.asked_partitioning
    return *hardware, node.is_put_off, bool(node.drivers), tuple(operands)


def _obstacles(contents: Contents) -> dict[str, set[str]]:
    closed = {(b.namespace, b.name) for b in contents.budgets if not b.disruptions_allowed}
    found: dict[str, set[str]] = defaultdict(set)
    for each in contents.workloads:
        sorts = {
            "any": True,
            "closed budget": any((each.namespace, name) in closed for name in each.budgets),
            "budget": bool(each.budgets),
            "two budgets": len(each.budgets) > 1,
            "local storage": each.has_local_storage,
            "no owner": each.owner is None,
            "daemon": each.owner is not None and each.owner[0] == "DaemonSet",
        }
        found[each.node].update(filter(sorts.get, sorts))
    return found
