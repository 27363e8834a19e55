"""Claims about which operand runs where."""

from collections.abc import Iterator
from functools import partial

from gpu_conformance.checks import operands
from gpu_conformance.checks.claim import Problem, State, about_state
from gpu_conformance.checks.describe import counts, daemon_set_counts, pod_stage
from gpu_conformance.dialects.base import DRIVER, Wanted
from gpu_conformance.kube.kinds import NODE
from gpu_conformance.kube.objects import (
    Obj,
    controller_of,
    dig,
    is_finished,
    is_ready,
    name_of,
    uid_of,
)
from gpu_conformance.kube.placement import exclusion


@about_state
def counts_are_right(state: State) -> Iterator[Problem]:
    """Each operand counts its eligible nodes, with one ready pod on each and none elsewhere."""
    for wanted in operands.some_wanted(state):
        yield from placement_problems(state, wanted)


@about_state
def operands_are_running(state: State) -> Iterator[Problem]:
    """Each operand has a ready pod on each eligible node. Nothing is said of other nodes."""
    if not any(wanted.nodes for wanted in state.wanted):
        yield Problem("no policy asks for an operand on any node")
    yield from missing_pods(state)


def missing_pods(state: State) -> Iterator[Problem]:
    for wanted in state.wanted:
        pods = operands.pods_owned_by(state, operands.serving(state, wanted))
        if lacking := sorted(node for node in wanted.nodes if not any(map(is_ready, pods[node]))):
            yield Problem(f"{wanted} has no ready pod on {', '.join(lacking)}")


@about_state
def gpu_nodes_are_noticed(state: State) -> Iterator[Problem]:
    for name, node in state.world.nodes().items():
        if state.dialect.is_unnoticed(node):
            yield Problem(f"the operator has not marked {name} as a GPU node", [node])


@about_state
def driver_is_misscheduled(state: State) -> Iterator[Problem]:
    """Kubernetes counts a driver pod as misscheduled."""
    daemon_sets = operands.daemon_sets_of(state, DRIVER)
    _, _, misscheduled = counts(*daemon_sets)
    if not misscheduled:
        yield Problem(f"the driver has {daemon_set_counts(*daemon_sets)}", daemon_sets)


def placement_problems(state: State, wanted: Wanted) -> Iterator[Problem]:
    daemon_sets = operands.serving(state, wanted)
    if not daemon_sets:
        if wanted.nodes:
            yield Problem(
                f"{wanted} has no DaemonSet, but belongs on {', '.join(sorted(wanted.nodes))}"
            )
        return
    causes = _causes(state, wanted, daemon_sets)
    eligible = len(wanted.nodes)
    counted = all(
        dig(each, "status", "observedGeneration") == each["metadata"].get("generation")
        for each in daemon_sets
    )
    if causes or counts(*daemon_sets) != (eligible, eligible, 0) or not counted:
        headline = (
            f"{', '.join(map(name_of, daemon_sets))} has {daemon_set_counts(*daemon_sets)}"
            f"{'' if counted else ' (for an older spec)'}, with {eligible} eligible"
            f" node{'' if eligible == 1 else 's'}"
        )
        objects = [*daemon_sets, *(obj for cause in causes for obj in cause.objects)]
        yield Problem("; ".join([headline, *(cause.text for cause in causes[:4])]), objects)


def _causes(state: State, wanted: Wanted, daemon_sets: list[Obj]) -> list[Problem]:
    """Reads the DaemonSets' own specs, because their counts lag behind a node's change."""
    specs = {uid_of(each): each["spec"]["template"]["spec"] for each in daemon_sets}
    found = state.world.findings(
        ("misplaced", wanted.component, wanted.owner, wanted.pool),
        partial(_cause_on, state, wanted, specs),
        given=(wanted, specs),
    )
    return [found[name] for name in sorted(found)]


def _cause_on(state: State, wanted: Wanted, specs: dict[str, Obj], name: str) -> Problem | None:
    if (node := state.world.get(NODE, name)) is None:
        return None
    reasons = [exclusion(spec, node) for spec in specs.values()]
    own = (pod for pod in state.world.pods_on(name) if controller_of(pod).get("uid") in specs)
    here = [pod for pod in own if not is_finished(pod)]
    if name not in wanted.nodes:
        if here or not all(reasons):
            does = "has a pod" if here else "is selected"
            return Problem(f"{name} {does}, although {wanted.excluded[name]}", [node, *here])
    elif all(reasons):
        return Problem(f"{name} is excluded by {reasons[0]}", [node])
    elif len(here) != 1:
        return Problem(f"{name} has {len(here)} pods", here)
    elif not is_ready(here[0]):
        return Problem(f"the pod on {name} is {pod_stage(here[0])}", here)
    return None
