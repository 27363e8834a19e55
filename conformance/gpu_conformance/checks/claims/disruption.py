"""Claims that the operator leaves alone what a change does not concern."""

import json
from collections.abc import Iterable, Iterator

from gpu_conformance.checks import spans
from gpu_conformance.checks.claim import NotArisen, Problem, Span, State, checker
from gpu_conformance.checks.describe import driver_summary
from gpu_conformance.fleet.model import DRIVER, WORKLOAD_LABELS, GpuNode
from gpu_conformance.history import notes
from gpu_conformance.history.audit import is_write
from gpu_conformance.kube import objects
from gpu_conformance.kube.kinds import DAEMON_SET, POD
from gpu_conformance.kube.objects import Obj, controller_of, is_deleting, name_of, node_of, uid_of


@checker("daemon_sets_kept")
def daemon_sets_kept(state: State, names: list[str]) -> Iterator[Problem]:
    """These DaemonSets are still the same objects as when the span began."""
    for earlier, present in _then_and_now(state, names):
        if not present:
            yield Problem(f"DaemonSet {name_of(earlier)} (UID {uid_of(earlier)}) was deleted")


@checker("daemon_sets_untouched")
def daemon_sets_untouched(state: State, names: list[str]) -> Iterator[Problem]:
    """These DaemonSets also have the spec, the owner and the pods that they had."""
    for earlier, present in _then_and_now(state, names):
        if not present:
            yield Problem(f"DaemonSet {name_of(earlier)} was deleted")
        elif (present["spec"], controller_of(present)) != (earlier["spec"], controller_of(earlier)):
            yield Problem(f"DaemonSet {name_of(earlier)} was rewritten", [present])
        else:
            for pods in state.at_start.pods_of([earlier]).values():
                yield from lost_pods(state, pods)


@checker("drivers_kept")
def drivers_kept(state: State) -> Iterator[Problem]:
    """Every driver and GPU workload is still the one that it was."""
    yield from _lost_drivers(state)
    yield from lost_pods(state, state.at_start.workloads)


@checker("old_driver_kept")
def old_driver_kept(state: State, on_all_but: int) -> Iterator[Problem]:
    """All but so many nodes still have the driver that they began with."""
    state.examine(_had_drivers(state)[on_all_but:], f"a driver on more than {on_all_but} nodes")
    if len(lost := list(_lost_drivers(state))) > on_all_but:
        text = f"the rollout went on: {len(lost)} nodes lost their driver ({driver_summary(state)})"
        yield Problem(text, [obj for problem in lost for obj in problem.objects])


@checker("driver_images_kept")
def driver_images_kept(state: State) -> Iterator[Problem]:
    """Each node's driver, or the DaemonSet that it had for that, keeps its image."""
    for node in _had_drivers(state):
        had, selecting = node.drivers[0].image, state.selecting(DRIVER, state.nodes[node.name].obj)
        if not selecting and state.at_start.selecting(DRIVER, node.obj):
            yield Problem(f"no DaemonSet gives {node.name} a driver any more")
        coming = [(objects.image_of(each), each) for each in selecting]
        for now, obj in coming or [(d.image, d.evidence) for d in state.nodes[node.name].drivers]:
            if now != had:
                yield Problem(f"the driver of {node.name} has gone from {had} to {now}", [obj])


@checker("users_marks_kept")
def users_marks_kept(state: State) -> Iterator[Problem]:
    """Each node has the labels and taints that the scenario gave it."""
    for name, node in state.world.nodes().items():
        labels = state.world.notes.get(notes.users_labels(name), {})
        taints = (
            [t["key"] for t in machine.taints] if (machine := state.world.machine(name)) else []
        )
        state.examine([*labels, *taints], "a label or taint of the scenario's")
        yield from lost_marks(node, labels, taints)


@checker("foreign_objects_untouched", in_full=True)
def foreign_objects_untouched(state: State) -> Iterator[Problem]:
    """The objects that the scenario made on others' behalf were as it made them, when it looked."""
    for each in state.examine(state.note(notes.FOREIGN_OBJECTS_SEEN), "another's object"):
        made, now = each["made"], each["now"]
        title = f"{made['kind']} {name_of(made)}"
        if now is None or uid_of(now) != uid_of(made) or is_deleting(now):
            yield Problem(f"{title}: it was deleted")
        elif owners := now["metadata"].get("ownerReferences"):
            yield Problem(f"{title}: it was adopted by {owners[0]['kind']} {owners[0]['name']}")
        elif _content(now) != _content(made):
            yield Problem(f"{title}: it was rewritten")


@checker("evicts_only_for_need", in_full=True)
def evicts_only_for_need(span: Span) -> Iterator[Problem]:
    """A workload may go if its node's driver is to change, even if that is taken back later.

    An eviction may be on record before the DaemonSet's change, which has until the next action.
    """
    seen = {objects.key_of(pod): pod for pod in span.at_start.workloads}
    specs: dict[str, Obj] = {}
    evicted, excused, needless = (set[tuple[str, str]]() for _ in range(3))
    for entry, state in span.states():
        concerned: set[tuple[str, str]] = set()
        if entry.type == "action":
            needless |= evicted - excused
        elif (obj := entry.object_of(POD.name)) and objects.has_labels(obj, WORKLOAD_LABELS):
            seen[objects.key_of(obj)], concerned = obj, {objects.key_of(obj)}
        elif obj := entry.object_of(DAEMON_SET.name):
            # A DaemonSet's counts change with every pod, and say nothing of the driver to come.
            before, specs[uid_of(obj)] = specs.get(uid_of(obj)), obj["spec"]
            if entry.data["gone"] or before != obj["spec"]:
                concerned = seen.keys() - excused
        elif is_write(entry) and entry.data["code"] < 300 and spans.removes_pod(entry):
            concerned = seen.keys() & {(entry.data["namespace"], entry.data["name"])}
            evicted |= concerned if state.world.notes.get(notes.PHASE) != "older" else set()
        excused |= {key for key in concerned if _driver_is_to_change(state, node_of(seen[key]))}
    for pod in (seen[key] for key in sorted(needless | (evicted - excused))):
        text = "was evicted, although its driver stays the same"
        yield Problem(f"the GPU workload on {node_of(pod)} {text}", [pod])
    span.examine(seen, "a GPU workload")
    spans.examine_audit_log(span)


def lost_marks(node: Obj, labels: Obj, taints: Iterable[str]) -> Iterator[Problem]:
    name = name_of(node)
    for key, value in labels.items():
        if (now := objects.labels_of(node).get(key)) != value:
            yield Problem(f"the label {key}={value} of {name} is now {now or 'gone'}", [node])
    for key in sorted({*taints} - {taint["key"] for taint in objects.taints_of(node)}):
        yield Problem(f"the taint {key} of {name} is gone", [node])


def lost_pods(state: State, earlier: Iterable[Obj]) -> Iterator[Problem]:
    for pod in earlier:
        present = state.world.get(POD, name_of(pod), objects.namespace_of(pod))
        if not is_deleting(pod) and (present is None or is_deleting(present)):
            text = f"pod {name_of(pod)} on {node_of(pod)} was deleted"
            yield Problem(text, [present] if present else [])


def _had_drivers(state: State) -> list[GpuNode]:
    nodes = [node for _, node in sorted(state.at_start.nodes.items()) if node.drivers]
    return state.examine(nodes, "a node that began with a driver")


def _lost_drivers(state: State) -> Iterator[Problem]:
    for earlier in _had_drivers(state):
        present = node.drivers if (node := state.nodes.get(earlier.name)) else ()
        kept = {each.instance for each in present if each.stage != "ending"}
        if any(each.stage != "ending" and each.instance not in kept for each in earlier.drivers):
            yield Problem(f"{earlier.name} has lost its driver", [d.evidence for d in present])


def _then_and_now(state: State, names: list[str]) -> Iterator[tuple[Obj, Obj | None]]:
    """The second is None unless it is the same object, and is staying."""
    earlier = [each for each in state.before.all(DAEMON_SET) if name_of(each) in names]
    if set(map(name_of, state.examine(earlier, "a DaemonSet to keep"))) != set(names):
        raise NotArisen(f"the DaemonSets to keep ({', '.join(names)}) were not there to begin with")
    for each in earlier:
        now = state.world.get(DAEMON_SET, name_of(each), objects.namespace_of(each))
        yield each, now if now and uid_of(now) == uid_of(each) and not is_deleting(now) else None


def _content(obj: Obj) -> Obj:
    body = {key: value for key, value in obj.items() if key not in ("metadata", "status")}
    return body | {"labels": objects.labels_of(obj)}


def _driver_is_to_change(state: State, name: str) -> bool:
    if not (node := state.node(name)) or not node.drivers:
        return False
    if node.drivers[0].evidence["kind"] != POD.name:
        wanted = state.wanted_on(name)
        return not wanted or not node.runs(state.asking_for(wanted).version)
    running = {_software(each.evidence) for each in node.drivers}
    return running != set(map(_software, state.selecting(DRIVER, node.obj)))


def _software(workload: Obj) -> str:
    spec, containers = objects.pod_spec_of(workload), objects.containers_of(workload)
    volumes = [each for each in spec.get("volumes") or () if "projected" not in each]
    fields = [[each.get(key) for key in ("image", "env", "args")] for each in containers]
    return json.dumps([volumes, fields], sort_keys=True)
