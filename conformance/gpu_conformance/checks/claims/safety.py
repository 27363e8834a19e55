"""Claims about replacing a driver safely, by whatever change."""

from collections.abc import Iterator

from gpu_conformance.checks import operands
from gpu_conformance.checks.claim import NotArisen, Problem, Span, State, about_span, about_state
from gpu_conformance.checks.claims.status import driver_summary
from gpu_conformance.dialects.base import DRIVER
from gpu_conformance.kube.objects import (
    dig,
    is_cordoned,
    is_deleting,
    is_ready,
    name_of,
    node_of,
    uid_of,
)


@about_span
def emptied_first(span: Span) -> Iterator[Problem]:
    """A running driver pod goes only from a cordoned node with no GPU workload on it."""
    first = State(span.before, span.before, span.dialect)
    pods = operands.pods_of(first, DRIVER).values()
    running = {uid_of(pod) for here in pods for pod in here if is_ready(pod)}
    if not running or not operands.workloads(first):
        raise NotArisen("no driver had a workload")
    for entry, state in span.states():
        pod = entry.data["object"] if entry.type == "object" else None
        if not pod or uid_of(pod) not in running or not (entry.data["gone"] or is_deleting(pod)):
            continue
        running.remove(uid_of(pod))
        if node := state.world.nodes().get(node_of(pod)):
            busy = [each for each in operands.workloads(state) if node_of(each) == name_of(node)]
            wrong = ["was not cordoned"] * (not is_cordoned(node)) + ["ran a GPU workload"] * bool(
                busy
            )
            if wrong:
                text = f"{name_of(node)} lost its driver while it {' and '.join(wrong)}"
                yield Problem(text, [pod, *busy])


@about_state
def no_node_is_cordoned(state: State) -> Iterator[Problem]:
    for name, node in state.world.nodes().items():
        if is_cordoned(node):
            yield Problem(f"{name} is still cordoned", [node])


@about_state
def a_node_is_cordoned(state: State) -> Iterator[Problem]:
    if not any(map(is_cordoned, state.world.nodes().values())):
        yield Problem(f"no node is cordoned ({driver_summary(state)})")


@about_state
def a_driver_awaits_the_scheduler(state: State) -> Iterator[Problem]:
    pods = operands.pods_of(state, DRIVER).values()
    if not any(here and not any(dig(pod, "spec", "nodeName") for pod in here) for here in pods):
        yield Problem(f"no node's only driver pod is unbound ({driver_summary(state)})")
