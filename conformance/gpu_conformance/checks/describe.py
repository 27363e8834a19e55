"""One line of plain words for an entry of a history."""

from gpu_conformance.dialects.base import Dialect
from gpu_conformance.history.entries import Entry
from gpu_conformance.history.world import describe_request
from gpu_conformance.kube.objects import (
    Obj,
    condition,
    dig,
    is_cordoned,
    is_deleting,
    labels_of,
    name_of,
    node_of,
)

_MOST_CHANGES = 6


def describe(entry: Entry, previous: Obj | None, dialect: Dialect) -> str:
    """`previous` is the same object as it was before the entry."""
    if entry.type == "audit":
        return f"{entry.data['code']} for {describe_request(entry.data)}"
    if entry.type != "object":
        return str(entry.data.get("text", entry.type))
    obj = entry.data["object"]
    subject = f"{obj['kind']} {name_of(obj)}"
    if entry.data["gone"]:
        return f"{subject} is gone"
    if obj["kind"] == "Pod":
        return f"{subject} on {node_of(obj) or 'no node'} is {pod_stage(obj)}"
    if obj["kind"] == "DaemonSet":
        return f"{subject}: {daemon_set_counts(obj)}"
    if obj["kind"] == "Node":
        return f"{subject}: {_node_changes(previous, obj)}"
    if obj["kind"] in (dialect.policy_kind.name, dialect.driver_kind.name):
        return f"{subject} says {'ready' if dialect.says_ready(obj) else 'not ready'}"
    return f"{subject} {'changed' if previous else 'appeared'}"


def pod_stage(pod: Obj) -> str:
    if is_deleting(pod):
        return "ending"
    if condition(pod, "Ready") == "True":
        return "ready"
    phase = str(dig(pod, "status", "phase", default="Pending")).lower()
    return "running but not ready" if phase == "running" else phase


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
    more = ", ..." if len(changes) > _MOST_CHANGES else ""
    return ", ".join(changes[:_MOST_CHANGES]) + more or "changed"


def _node_facts(node: Obj) -> dict[str, object]:
    return {
        "cordoned": is_cordoned(node),
        "Ready": condition(node, "Ready"),
        **{f"taint {t['key']}": t["effect"] for t in dig(node, "spec", "taints", default=())},
        **labels_of(node),
        **{
            f"allocatable {k}": v for k, v in dig(node, "status", "allocatable", default={}).items()
        },
    }
