"""Claims about which operand runs where."""

from collections import Counter
from collections.abc import Collection, Iterator
from functools import partial

from gpu_conformance.checks.claim import NotArisen, Problem, Span, State, checker
from gpu_conformance.checks.describe import counts, daemon_set_counts
from gpu_conformance.checks.node_exclusions import NodeExclusions
from gpu_conformance.fleet.model import DRIVER, GpuNode, Wanted
from gpu_conformance.kube import objects
from gpu_conformance.kube.kinds import DAEMON_SET
from gpu_conformance.kube.objects import Obj, controller_of, dig, name_of, pod_spec_of, uid_of
from gpu_conformance.kube.placement import exclusion, untolerated_taint


@checker("counts_are_right")
def counts_are_right(state: State, now: float | None = None) -> Iterator[Problem]:
    """Each operand counts its eligible nodes, with one ready pod on each and none elsewhere.

    `now` is the API server's time on a cluster that is judged as it is found. Nodes that are
    down or in a rollout are then set aside.
    """
    excluded = NodeExclusions() if now is None else NodeExclusions.of(state, now)
    rolling = []
    for wanted in examine_wanted(state):
        if now is not None and any(map(_is_rolling, state.serving(wanted))):
            rolling.append(str(wanted))
        else:
            yield from misplacements(state, wanted, excluded.aside)
    for each, nodes in unnamed_outages(state, excluded.aside):
        if now is not None and _is_rolling(each):
            rolling.append(name_of(each))
        else:
            yield Problem(f"{name_of(each)} has no ready pod on {', '.join(nodes)}", [each])
    excluded.check_none_is_busy()
    if rolling:
        raise NotArisen(f"a rollout is in progress: {', '.join(rolling)}")
    excluded.check_some_is_up(state)


@checker("operands_are_running")
def operands_are_running(state: State, if_any: bool = False) -> Iterator[Problem]:
    """Each operand has a ready pod on each eligible node. Nothing is said of other nodes."""
    if if_any:
        state.examine(state.in_force(), "a policy")
    elif not state.examine([each for each in state.wanted if each.nodes], "a wanted operand"):
        yield Problem("no policy asks for an operand on any node")
    for wanted in state.wanted:
        if lacking := state.lacking(wanted):
            yield Problem(f"{wanted} has no ready pod on {', '.join(lacking)}")


@checker("gpu_nodes_are_noticed")
def gpu_nodes_are_noticed(state: State) -> Iterator[Problem]:
    for node in state.examine(state.gpu_nodes, "a GPU node"):
        if node.is_unnoticed:
            yield Problem(f"the operator has not marked {node.name} as a GPU node", [node.obj])


@checker("driver_is_misscheduled")
def driver_is_misscheduled(state: State) -> Iterator[Problem]:
    """Kubernetes counts a driver pod as misscheduled."""
    daemon_sets = state.examine(state.daemon_sets(DRIVER), "a driver DaemonSet")
    if not counts(*daemon_sets)[2]:
        yield Problem(f"the driver has {daemon_set_counts(*daemon_sets)}", daemon_sets)


@checker("taints_keep_no_operand_away", in_full=True)
def taints_keep_no_operand_away(state: State) -> Iterator[Problem]:
    """Every GPU node runs some operand, and each that selects it."""
    pods = state.pods_of(state.managed)
    for node in state.examine(state.gpu_nodes, "a GPU node"):
        if not pods[node.name]:
            yield Problem(f"{node.name} has no operand", [node.obj])
        for each in state.managed:
            taint = untolerated_taint(pod_spec_of(each).get("tolerations", ()), node.obj)
            if taint and objects.has_labels(node.obj, pod_spec_of(each).get("nodeSelector", {})):
                yield Problem(f"{name_of(each)} is kept off {node.name} by {taint}", [each])


@checker("operands_belong_to_the_policy")
def operands_belong_to_the_policy(state: State) -> Iterator[Problem]:
    """Not to one that has gone, whose DaemonSets are only waiting to be collected."""
    for each in state.examine(state.managed, "an operand's DaemonSet"):
        if controller_of(each)["uid"] not in (config.uid for config in state.in_force()):
            yield Problem(f"DaemonSet {name_of(each)} belongs to an earlier policy", [each])


@checker("daemon_sets_do_not_churn")
def daemon_sets_do_not_churn(span: Span) -> Iterator[Problem]:
    events = [entry.data for entry in span.entries if entry.object_of(DAEMON_SET.name)]
    span.examine([*span.before.all(DAEMON_SET), *events], "a DaemonSet")
    for name, count in Counter(name_of(e["object"]) for e in events if e["gone"]).items():
        if count > 1:
            yield Problem(f"DaemonSet {name} is made and deleted again and again")


@checker("no_daemon_set_runs", in_full=True)
def edit_is_undone(state: State, image: str) -> Iterator[Problem]:
    """Each DaemonSet is there with the image that it had before it was given this one by hand."""
    for earlier in state.examine(state.at_start.managed, "an operand's DaemonSet"):
        name, had = name_of(earlier), objects.image_of(earlier)
        if not (present := state.world.get(DAEMON_SET, name, objects.namespace_of(earlier))):
            yield Problem(f"DaemonSet {name} is gone")
        elif (has := objects.image_of(present)) == image:
            yield Problem(f"DaemonSet {name} still has the image {image}", [present])
        elif had not in (has, image):
            yield Problem(f"DaemonSet {name} has the image {has}, not {had}", [present])


def examine_wanted(state: State) -> list[Wanted]:
    if not any(wanted.nodes for wanted in state.wanted):
        raise NotArisen("no policy asks for an operand on any node")
    return state.examine(state.wanted, "a wanted operand")


def misplacements(
    state: State, wanted: Wanted, aside: Collection[str] = (), waiting: Collection[str] = ()
) -> Iterator[Problem]:
    """The counts take in nodes that are set `aside`, so then only the others' pods are judged.

    On nodes that are `waiting`, a pod need not be ready.
    """
    daemon_sets, eligible = state.serving(wanted), len(wanted.nodes)
    if not wanted.has_pods:
        yield from _misplaced_drivers(state, wanted, aside)
    elif not daemon_sets and eligible:
        yield _lack_of_daemon_set(state, wanted)
    elif daemon_sets:
        # The DaemonSets' own specs are read, because their counts lag behind a node's change.
        specs = {uid_of(each): pod_spec_of(each) for each in daemon_sets}
        question = ("misplaced", wanted.component, wanted.owner, wanted.pool)
        ask = partial(_cause_on, state, wanted, specs, waiting)
        found = state.by_node(question, ask, (wanted, specs, waiting))
        causes = [found[name] for name in sorted(found) if name not in aside]
        counted = all(map(_is_observed, daemon_sets))
        is_whole = counted and counts(*daemon_sets) == (eligible, eligible, 0)
        if causes or not (aside or waiting or is_whole):
            headline = (
                f"{', '.join(map(name_of, daemon_sets))} has {daemon_set_counts(*daemon_sets)}"
                f"{'' if counted else ' (for an older spec)'}, with {eligible} eligible"
                f" node{'' if eligible == 1 else 's'}"
            )
            shown = [*daemon_sets, *(obj for cause in causes for obj in cause.objects)]
            yield Problem("; ".join([headline, *(cause.text for cause in causes[:4])]), shown)


def lagging_counts(state: State) -> str | None:
    """A DaemonSet whose status has not caught up with its pods, which is not up to the operator."""
    ready: Counter[str | None] = Counter()
    for name in state.nodes:
        pods = (pod for pod in state.world.pods_on(name) if not objects.is_deleting(pod))
        ready.update({controller_of(p).get("uid") for p in pods if objects.is_ready(p)})
    for each in state.managed:
        _, counted, misscheduled = counts(each)
        is_behind = not _is_observed(each) or counted + misscheduled < ready[uid_of(each)]
        if is_behind and not objects.is_deleting(each):
            return name_of(each)
    return None


def unnamed_outages(state: State, aside: Collection[str]) -> Iterator[tuple[Obj, list[str]]]:
    """Operands that the vendor's code has no name for are held to their own DaemonSet's spec."""
    unnamed = [
        each for each in state.managed if not state.operand(each) and not objects.is_deleting(each)
    ]
    specs = {uid_of(each): pod_spec_of(each) for each in unnamed}

    def lacking(node: GpuNode) -> set[str] | None:
        pods = filter(objects.is_ready, state.world.pods_on(node.name))
        admitted = {uid for uid, spec in specs.items() if not exclusion(spec, node.obj)}
        return admitted - {controller_of(pod).get("uid") for pod in pods} or None

    found = state.by_node("unnamed operands", lacking, specs) if unnamed else {}
    for each in unnamed:
        if nodes := sorted(
            n for n, uids in found.items() if uid_of(each) in uids and n not in aside
        ):
            yield each, nodes


def loaded_for(state: State, config: str) -> list[GpuNode]:
    """The nodes that have a driver of this config, with no DaemonSet behind it."""
    nodes = (node for _, node in sorted(state.nodes.items()))
    return [node for node in nodes if any(each.config == config for each in node.drivers)]


def _misplaced_drivers(state: State, wanted: Wanted, aside: Collection[str]) -> Iterator[Problem]:
    lacking = (name for name in state.lacking(wanted) if name not in aside)
    yield from (Problem(f"{name} has no {wanted}", [state.nodes[name].obj]) for name in lacking)
    for node in loaded_for(state, name_of(state.asking_for(wanted).obj)):
        # A taint ends pods, and unloads no driver that has none.
        if node.name in aside or (node.name in wanted.members and node.name in wanted.excluded):
            continue
        shown, tolerations = [node.drivers[0].evidence], node.drivers[0].tolerations
        if why := wanted.excluded.get(node.name):
            yield Problem(f"{node.name} has the {wanted}, although {why}", shown)
        elif tolerations and (taint := untolerated_taint(tolerations, node.obj)):
            yield Problem(f"the {wanted} on {node.name} could not load again, under {taint}", shown)


def _lack_of_daemon_set(state: State, wanted: Wanted) -> Problem:
    for each in state.daemon_sets(wanted.component):
        owner = controller_of(each)
        is_anothers = any(each in state.serving(other) for other in state.wanted)
        if wanted.pool in (None, state.vendor.pool_of(each)) and not is_anothers:
            by = f"{owner['kind']} {owner['name']}" if owner else "nothing"
            text = f"DaemonSet {name_of(each)} is owned by {by}, not by {state.asking_for(wanted)}"
            return Problem(text, [each])
    return Problem(f"{wanted} has no DaemonSet, but belongs on {', '.join(sorted(wanted.nodes))}")


def _cause_on(
    state: State, wanted: Wanted, specs: dict[str, Obj], waiting: Collection[str], node: GpuNode
) -> Problem | None:
    name, reasons = node.name, [exclusion(spec, node.obj) for spec in specs.values()]
    own = (pod for pod in state.world.pods_on(name) if controller_of(pod).get("uid") in specs)
    here = [pod for pod in own if not objects.is_finished(pod)]
    if name not in wanted.nodes:
        if here or not all(reasons):
            does = "has a pod" if here else "is selected"
            return Problem(f"{name} {does}, although {wanted.excluded[name]}", [node.obj, *here])
    elif all(reasons):
        return Problem(f"{name} is excluded by {reasons[0]}", [node.obj])
    elif len(here) != 1:
        return Problem(f"{name} has {len(here)} pods", here)
    elif not objects.is_ready(here[0]) and name not in waiting:
        return Problem(f"the pod on {name} is {objects.pod_stage(here[0])}", here)
    return None


def _is_observed(daemon_set: Obj) -> bool:
    observed = dig(daemon_set, "status", "observedGeneration")
    return bool(observed == daemon_set["metadata"].get("generation"))


def _is_rolling(daemon_set: Obj) -> bool:
    """With OnDelete, old pods may stay for good, and the nodes' upgrade steps show the rollout."""
    status = daemon_set.get("status") or {}
    is_behind = status.get("updatedNumberScheduled", 0) < status.get("currentNumberScheduled", 0)
    rolls = dig(daemon_set, "spec", "updateStrategy", "type") == "RollingUpdate"
    return not _is_observed(daemon_set) or bool(is_behind and rolls)
