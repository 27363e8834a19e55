"""Claims that the operator leaves alone what a change does not concern."""

from collections import Counter
from collections.abc import Iterator

from gpu_conformance.checks import operands
from gpu_conformance.checks.claim import NotArisen, Problem, Span, State, about_span, about_state
from gpu_conformance.checks.claims.invariants import is_write, object_written
from gpu_conformance.checks.claims.stale import lost_pods
from gpu_conformance.dialects.base import DRIVER, users_labels_note
from gpu_conformance.kube.kinds import NODE
from gpu_conformance.kube.objects import dig, labels_of


@about_state
def drivers_kept(state: State) -> Iterator[Problem]:
    """Every driver pod and GPU workload is still the one that it was."""
    before = state.at_start
    drivers = [pod for pods in operands.pods_of(before, DRIVER).values() for pod in pods]
    if not drivers:
        raise NotArisen("no node had a driver")
    return lost_pods(state, [*drivers, *operands.workloads(before)])


@about_state
def driver_images_kept(state: State) -> Iterator[Problem]:
    """No node that had a driver is now meant to have another image."""
    earlier = operands.pods_of(state.at_start, DRIVER)
    if not earlier:
        raise NotArisen("no node had a driver")
    for name, (pod, *_) in earlier.items():
        had = pod["spec"]["containers"][0]["image"]
        for each in operands.selecting(state, DRIVER, state.world.nodes()[name]):
            if (now := each["spec"]["template"]["spec"]["containers"][0]["image"]) != had:
                yield Problem(f"the driver of {name} has gone from {had} to {now}", [each])


@about_state
def users_marks_kept(state: State) -> Iterator[Problem]:
    """Each node has the labels and taints that the scenario gave it."""
    for name, node in state.world.nodes().items():
        for key, value in state.world.notes.get(users_labels_note(name), {}).items():
            if (now := labels_of(node).get(key)) != value:
                yield Problem(f"the label {key}={value} of {name} is now {now or 'gone'}", [node])
        present = {taint["key"] for taint in dig(node, "spec", "taints", default=())}
        for taint in machine.taints if (machine := state.world.machine(name)) else ():
            if taint["key"] not in present:
                yield Problem(f"the taint {taint['key']} of {name} is gone", [node])


@about_span
def nothing_is_written(span: Span) -> Iterator[Problem]:
    if written := Counter(map(object_written, filter(is_write, span.entries))):
        kinds = sorted({name.partition(" ")[0] for name in written})
        yield Problem(f"the operator wrote to {len(written)} objects: {', '.join(kinds)}")


@about_span
def nodes_are_not_written(span: Span, nodes: list[str]) -> Iterator[Problem]:
    written = {
        entry.data["name"]
        for entry in filter(is_write, span.entries)
        if entry.data["resource"].partition("/")[0] == NODE.plural
    }
    if touched := sorted(written.intersection(nodes)):
        yield Problem(f"the operator also wrote to {', '.join(touched)}")
