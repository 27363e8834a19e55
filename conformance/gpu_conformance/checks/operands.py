"""Finding, in a state, what the operator made for what the user wanted."""

from collections import defaultdict
from collections.abc import Iterable

from gpu_conformance.checks.claim import NotArisen, State
from gpu_conformance.dialects.base import DRIVER, WORKLOAD_LABELS, Wanted
from gpu_conformance.kube.kinds import DAEMON_SET, POD
from gpu_conformance.kube.objects import (
    Obj,
    controller_of,
    has_labels,
    is_finished,
    node_of,
    uid_of,
)
from gpu_conformance.kube.placement import exclusion


def daemon_sets_of(state: State, component: str) -> list[Obj]:
    daemon_sets = state.world.all(DAEMON_SET)
    return [each for each in daemon_sets if state.dialect.component_of(each) == component]


def managed(state: State) -> list[Obj]:
    """The DaemonSets of the policy and the driver resources, of operands known or not."""
    kinds = (state.dialect.policy_kind.name, state.dialect.driver_kind.name)
    return [
        each for each in state.world.all(DAEMON_SET) if controller_of(each).get("kind") in kinds
    ]


def selecting(state: State, component: str, node: Obj) -> list[Obj]:
    daemon_sets = daemon_sets_of(state, component)
    return [each for each in daemon_sets if not exclusion(each["spec"]["template"]["spec"], node)]


def workloads(state: State) -> list[Obj]:
    """The pods that the scenario runs on GPUs."""
    pods = state.world.all(POD)
    return [pod for pod in pods if has_labels(pod, WORKLOAD_LABELS) and not is_finished(pod)]


def serving(state: State, wanted: Wanted) -> list[Obj]:
    daemon_sets = daemon_sets_of(state, wanted.component)
    if wanted.owner is None:
        return daemon_sets
    return [
        each
        for each in daemon_sets
        if (controller_of(each).get("uid"), state.dialect.pool_of(each))
        == (wanted.owner, wanted.pool)
    ]


def pods_owned_by(state: State, daemon_sets: Iterable[Obj]) -> dict[str, list[Obj]]:
    owners = set(map(uid_of, daemon_sets))
    return _by_node(pod for pod in state.world.all(POD) if controller_of(pod).get("uid") in owners)


def pods_of(state: State, component: str) -> dict[str, list[Obj]]:
    pods = state.world.all(POD)
    return _by_node(pod for pod in pods if state.dialect.component_of(pod) == component)


def pods_on(state: State, node: str, component: str) -> list[Obj]:
    running = (pod for pod in state.world.pods_on(node) if not is_finished(pod))
    return [pod for pod in running if state.dialect.component_of(pod) == component]


def driver_nodes(state: State) -> list[str]:
    return sorted(node for each in state.wanted if each.component == DRIVER for node in each.nodes)


def some_wanted(state: State) -> list[Wanted]:
    """A claim about all operands would hold of none."""
    if not any(wanted.nodes for wanted in state.wanted):
        raise NotArisen("no policy asks for an operand on any node")
    return state.wanted


def _by_node(pods: Iterable[Obj]) -> dict[str, list[Obj]]:
    by_node: dict[str, list[Obj]] = defaultdict(list)
    for pod in pods:
        if not is_finished(pod):
            by_node[node_of(pod)].append(pod)
    return by_node
