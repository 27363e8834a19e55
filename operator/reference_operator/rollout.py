"""How far a wanted DaemonSet has come, read from its pods: its own counts lag."""

from collections.abc import Iterator
from dataclasses import dataclass

from gpu_conformance.kube.objects import (
    Obj,
    annotations_of,
    controller_of,
    has_labels,
    is_ready,
    name_of,
    uid_of,
)
from gpu_conformance.kube.placement import exclusion
from reference_operator import daemon_sets, names, succession
from reference_operator.view import View


@dataclass(frozen=True)
class Placement:
    """One DaemonSet on one node."""

    wanted: Obj
    node: Obj
    pods: list[Obj]
    # Why the node should have no pod; None if it should.
    excluded: str | None
    # Driver pods of an earlier DaemonSet, which keep this one's waiting.
    predecessors: list[Obj]


def placements(view: View, wanted: Obj, pods: dict[str, list[Obj]]) -> Iterator[Placement]:
    present = view.daemon_sets.get(name_of(wanted), view.namespace)
    owner = uid_of(present) if present else ""
    for node in view.nodes:
        own = [pod for pod in pods[name_of(node)] if controller_of(pod).get("uid") == owner]
        excluded = exclusion(wanted["spec"]["template"]["spec"], node)
        if own or not excluded:
            here = pods[name_of(node)] if is_driver(wanted) else ()
            ours = (pod for pod in here if pod["metadata"]["namespace"] == view.namespace)
            earlier = list(filter(succession.is_predecessor, ours))
            yield Placement(wanted, node, own, excluded, earlier)


def troubles(view: View, wanted: Obj, pods: dict[str, list[Obj]]) -> Iterator[str]:
    present = view.daemon_sets.get(name_of(wanted), view.namespace)
    if present is None or not daemon_sets.is_current(present, wanted):
        yield f"{name_of(wanted)} is not yet as specified"
    for placement in placements(view, wanted, pods):
        if found := trouble(placement):
            yield f"{name_of(wanted)} on {name_of(placement.node)}: {found}"


def trouble(placement: Placement) -> str | None:
    if placement.excluded:
        return f"a pod is misscheduled, given {placement.excluded}"
    return None if is_rolled_out(placement) else "no ready pod of the current revision"


def is_rolled_out(placement: Placement) -> bool:
    return any(is_ready(pod) and is_current(pod, placement.wanted) for pod in placement.pods)


def is_current(pod: Obj, wanted: Obj) -> bool:
    revision = annotations_of(wanted["spec"]["template"])[names.REVISION]
    return annotations_of(pod).get(names.REVISION) == revision


def is_driver(daemon_set: Obj) -> bool:
    return has_labels(daemon_set, names.DRIVER_LABELS)
