"""Plain words for the entries of a history, and for parts of a fleet."""

from collections.abc import Sequence

from gpu_conformance.fleet.fleet import Fleet
from gpu_conformance.fleet.vendor import Vendor
from gpu_conformance.history.actions import action_in
from gpu_conformance.history.audit import describe_request
from gpu_conformance.history.entries import Entry
from gpu_conformance.history.world import World
from gpu_conformance.kube import objects
from gpu_conformance.kube.objects import Obj, dig, name_of

_MOST_SHOWN = 7


def describe(entry: Entry, previous: Obj | None, vendor: Vendor) -> str:
    """`previous` is the same object as it was before the entry."""
    if entry.type == "audit":
        return f"{entry.data['code']} for {describe_request(entry.data)}"
    if entry.type == "action":
        return str(action_in(entry.data))
    if entry.type != "object":
        return str(entry.data.get("text", entry.type))
    obj = entry.data["object"]
    subject = f"{obj['kind']} {name_of(obj)}"
    if entry.data["gone"]:
        return f"{subject} is gone"
    if obj["kind"] == "Pod":
        return f"{subject} on {objects.node_of(obj) or 'no node'} is {objects.pod_stage(obj)}"
    if obj["kind"] == "DaemonSet":
        return f"{subject}: {daemon_set_counts(obj)}"
    if obj["kind"] == "Node":
        return f"{subject}: {_node_changes(previous, obj)}"
    if obj["kind"] in (kind.name for kind in vendor.record_kinds):
        drivers = vendor.node(World.of([obj]), {"metadata": {"name": name_of(obj)}}).drivers
        return f"{subject}: {' and '.join(f'{d.tag} {d.stage}' for d in drivers) or 'no driver'}"
    if vendor.is_config(obj) and (ready := vendor.config_of(obj).ready) is not None:
        return f"{subject} says {'ready' if ready else 'not ready'}"
    return f"{subject} {'changed' if previous else 'appeared'}"


def driver_summary(fleet: Fleet) -> str:
    nodes = fleet.driver_nodes[: _MOST_SHOWN + 1]
    stages = {n.name: " and ".join(sorted(f"{d.tag} {d.stage}" for d in n.drivers)) for n in nodes}
    return _some([f"{name}: {stage or 'no driver'}" for name, stage in stages.items()])


def status_course(readiness: Sequence[bool | None]) -> str:
    course = _some(["ready" if each else "notReady" for each in readiness])
    return course + f" ({len(readiness) - 1} changes)" * (len(readiness) > _MOST_SHOWN)


def _some(parts: list[str]) -> str:
    return ", ".join(parts[:_MOST_SHOWN]) + ", ..." * (len(parts) > _MOST_SHOWN)


def daemon_set_counts(*daemon_sets: Obj) -> str:
    desired, ready, misscheduled = counts(*daemon_sets)
    return f"desired {desired}, ready {ready}, misscheduled {misscheduled}"


def counts(*daemon_sets: Obj) -> tuple[int, ...]:
    return tuple(
        sum(dig(each, "status", field, default=0) for each in daemon_sets)
        for field in ("desiredNumberScheduled", "numberReady", "numberMisscheduled")
    )


def _node_changes(previous: Obj | None, node: Obj) -> str:
    if previous is None:
        return "joined"
    old, new = _node_facts(previous), _node_facts(node)
    changes = [f"lost {key}" for key in old if key not in new]
    changes += [f"{key}={value}" for key, value in new.items() if old.get(key) != value]
    return _some(changes) or "changed"


def _node_facts(node: Obj) -> dict[str, object]:
    allocatable = dig(node, "status", "allocatable", default={})
    return {
        "cordoned": objects.is_cordoned(node),
        "Ready": objects.condition(node, "Ready"),
        **{f"taint {taint['key']}": taint["effect"] for taint in objects.taints_of(node)},
        **objects.labels_of(node),
        **{f"allocatable {name}": amount for name, amount in allocatable.items()},
    }
