"""Claims about a driver upgrade that a scenario asked for. A node is done when its new one runs."""

from collections.abc import Iterator

from gpu_conformance.checks.claim import NotArisen, Problem, Span, State, checker
from gpu_conformance.checks.claims.status import is_said_ready
from gpu_conformance.checks.describe import driver_summary, status_course
from gpu_conformance.checks.upgrades import FEWEST_NODES, most_nodes
from gpu_conformance.fleet.model import DAEMON_LABELS, DRIVER, GpuNode
from gpu_conformance.kube.kinds import NODE, POD
from gpu_conformance.kube.objects import (
    boot_id_of,
    has_labels,
    is_cordoned,
    name_of,
    node_of,
    uid_of,
)

_MOST_NODES_SHOWN = 8


@checker("ready_again_only_once")
def ready_again_only_once(span: Span, version: str, driver: str | None = None) -> Iterator[Problem]:
    """The status goes ready, not ready, ready, and comes back only when every node is done."""
    first = last = span.at_start
    turns, early = span.examine(first.in_force(driver)[:1], "a status"), list[Problem]()
    if not turns or not is_said_ready(turns[0]):
        raise NotArisen("the status was not ready before the upgrade")
    for entry, last in span.states():
        for now in last.in_force(driver)[:1] if entry.object_of(turns[0].obj["kind"]) else ():
            if now.ready != turns[-1].ready:
                turns.append(now)
                if now.ready and len(early) < 3 and not_upgraded(last, version):
                    text = f"ready at {entry.t:.2f} s came before the last node was done"
                    early.append(Problem(f"{text} ({driver_summary(last)})"))
    if len(turns) <= 3 and not early:
        crossed = not_upgraded(first, version) - not_upgraded(last, version)
        if len(crossed) < FEWEST_NODES or not_upgraded(last, version):
            raise NotArisen(f"the upgrade crossed {len(crossed)} nodes ({driver_summary(last)})")
    if len(turns) != 3 or early:
        course = status_course([each.ready for each in turns])
        yield Problem(f"{turns[0]} went {course}", [each.obj for each in turns[1:]])
        yield from early


@checker("was_held_with_mixed_drivers")
def was_held_with_mixed_drivers(span: Span, version: str) -> Iterator[Problem]:
    """At an action of the scenario every driver was ready, some old and some new."""
    for entry, state in span.states():
        nodes = state.driver_nodes if entry.type == "action" else []
        if all(n.runs() for n in nodes) and len({n.runs(version) for n in nodes}) == 2:
            span.examine(nodes, "a node with a driver")
            return iter(())
    raise NotArisen("the upgrade never waited for a GPU workload between two nodes")


@checker("within_limit")
def within_limit(state: State, limit: int | str) -> Iterator[Problem]:
    """No more nodes than this number, or percentage rounded up, have been taken down.

    Down is fenced off or without a ready driver. A node that was down already does not count.
    """
    start = state.at_start
    pools = [each.nodes for each in start.wanted if each.component == DRIVER]
    total = sum(len(state.examine(each, "a node that should have a driver")) for each in pools)
    were_down = start.by_node("down", _why_down)

    def taken_down(node: GpuNode) -> Problem | None:
        was_up = node.name not in were_down and any(node.name in each for each in pools)
        return _why_down(node) if was_up else None

    down = state.by_node(("taken down", state.before), taken_down)
    if len(down) > most_nodes(limit, total):
        shown = sorted(down)[:_MOST_NODES_SHOWN]
        nodes = ", ".join(f"{n} {down[n].text}" for n in shown) + ", ..." * (len(down) > len(shown))
        text = f"{len(down)} of {total} nodes are down, but the limit is {limit}: {nodes}"
        yield Problem(text, [obj for node in shown for obj in down[node].objects])


@checker("all_nodes_upgraded")
def all_nodes_upgraded(
    state: State, version: str, cordoned: list[str] | None = None
) -> Iterator[Problem]:
    """Every node is done, and none is fenced off but those named."""
    for wanted in (each for each in state.wanted if each.component == DRIVER):
        state.examine(wanted.nodes, "a node that should have a driver")
    if waiting := ", ".join(sorted(not_upgraded(state, version))):
        yield Problem(f"{waiting}: no ready {version} driver ({driver_summary(state)})")
    for name, problem in sorted(state.by_node("fenced", _if_fenced).items()):
        if state.wanted_on(name) and name not in (cordoned or ()):
            yield problem


@checker("emptied_first")
def emptied_first(span: Span) -> Iterator[Problem]:
    """A running driver goes only from a node that is fenced off, with no GPU workload on it."""
    drivers = [(n.name, d) for n in span.at_start.gpu_nodes for d in n.drivers if d.is_ready]
    running = dict(span.examine(drivers, "a running driver"))

    def if_lost(node: GpuNode) -> GpuNode | None:
        kept = (each.instance for each in node.drivers if each.stage != "ending")
        return node if node.name in running and running[node.name].instance not in kept else None

    for _, state in (
        span.states() if span.examine(span.at_start.workloads, "a GPU workload") else ()
    ):
        for name, node in state.by_node("lost its driver", if_lost).items():
            if earlier := running.pop(name, None):
                busy = [each for each in state.workloads if node_of(each) == name]
                wrong = {"was schedulable": not node.fenced_by, "ran a GPU workload": busy}
                if faults := " and ".join(filter(wrong.get, wrong)):
                    shown = [each.evidence for each in node.drivers or [earlier]]
                    yield Problem(f"{name} lost its driver while it {faults}", [*shown, *busy])


@checker("each_node_reboots_once")
def each_node_reboots_once(span: Span) -> Iterator[Problem]:
    """Every node with a driver is rebooted, only once, and only while fenced off and empty."""
    nodes = span.examine(span.at_start.driver_nodes, "a node that should have a driver")
    boots = {node.name: [boot_id_of(node.obj)] for node in nodes}
    for entry, state in span.states():
        obj = entry.object_of(NODE.name)
        if obj and (seen := boots.get(name_of(obj))) and boot_id_of(obj) not in seen:
            seen.append(boot_id_of(obj))
            busy = [each for each in state.workloads if node_of(each) == name_of(obj)]
            if busy or not state.nodes[name_of(obj)].fenced_by:
                how = "ran a GPU workload" if busy else "was schedulable"
                yield Problem(f"{name_of(obj)} was rebooted while it {how}", [obj, *busy])
    for name, seen in boots.items():
        if len(seen) != 2:
            yield Problem(f"{name} was rebooted {len(seen) - 1} times")


@checker("stays_cordoned")
def stays_cordoned(state: State, node: str) -> Iterator[Problem]:
    earlier = state.at_start.node(node)
    if not earlier or not is_cordoned(earlier.obj) or not (present := state.node(node)):
        raise NotArisen(f"{node} was not cordoned to begin with, or has left")
    if not is_cordoned(state.examine([present.obj], "a cordoned node")[0]):
        text = f"{node} was cordoned before the upgrade, and has been uncordoned"
        yield Problem(text, [present.obj])


@checker("no_upgrade_under_way")
def no_upgrade_under_way(state: State) -> Iterator[Problem]:
    for node in state.examine(state.nodes, "a node").values():
        if node.upgrade:
            yield Problem(f"{node.name} is in the upgrade step {node.upgrade}", [node.obj])


@checker("no_node_is_cordoned")
def no_node_is_cordoned(state: State) -> Iterator[Problem]:
    """Nor fenced off in any other way that the operator has."""
    return filter(None, map(_if_fenced, state.examine(state.nodes, "a node").values()))


@checker("a_node_is_cordoned")
def a_node_is_cordoned(state: State) -> Iterator[Problem]:
    """Or fenced off in any other way that the operator has."""
    if not any(node.fenced_by for node in state.examine(state.nodes, "a node").values()):
        yield Problem(f"no node is cordoned ({driver_summary(state)})")


def not_upgraded(state: State, version: str) -> set[str]:
    def if_waiting(node: GpuNode) -> str | None:
        is_done = node.runs(None if node.is_put_off else version)
        return node.name if not is_done and state.wanted_on(node.name) else None

    return set(state.by_node("not upgraded", if_waiting, (version, state.wanted)))


def _if_fenced(node: GpuNode) -> Problem | None:
    return Problem(f"{node.name} is still {node.fenced_by}", [node.obj]) if node.fenced_by else None


def _why_down(node: GpuNode) -> Problem | None:
    if node.fenced_by:
        return Problem(f"is {node.fenced_by}", [node.obj])
    stage = node.drivers[0].stage if node.drivers else "missing"
    shown = [each.evidence for each in node.drivers]
    return None if node.runs() else Problem(f"has its driver {stage}", shown)


@checker("daemons_were_restarted")
def daemons_were_restarted(state: State) -> Iterator[Problem]:
    """The pods of the scenario's DaemonSets are not those of the step's start."""
    daemons = [pod for pod in state.before.all(POD) if has_labels(pod, DAEMON_LABELS)]
    for pod in state.examine(daemons, "a DaemonSet's pod that uses the GPU"):
        if (now := state.world.latest(pod)) and uid_of(now) == uid_of(pod):
            yield Problem(f"{name_of(pod)} of a DaemonSet has used the GPU all along", [now])
