"""Claims about an upgrade of which nothing is known beforehand, as in a rehearsal."""

from collections import Counter
from collections.abc import Iterator

from gpu_conformance.checks.claim import Problem, Span, State, checker
from gpu_conformance.checks.claims.drivers import outdated_nodes
from gpu_conformance.checks.node_exclusions import why_down
from gpu_conformance.checks.upgrades import most_nodes
from gpu_conformance.fleet.fleet import Fleet
from gpu_conformance.fleet.model import DAEMON_LABELS, DRIVER, GpuNode
from gpu_conformance.history import actions, notes
from gpu_conformance.kube import objects
from gpu_conformance.kube.objects import Obj, labels_of, name_of, namespace_of


@checker("drivers_go_within_the_limits")
def drivers_go_within_the_limits(span: Span) -> Iterator[Problem]:
    """The most lenient limits so far count. With no automatic upgrades, one node may go."""
    running = [node.name for node in span.at_start.gpu_nodes if node.runs() and not why_down(node)]
    most = allowed_at_once(span.at_start)
    span.examine(running, "a running driver")
    kinds = [kind.name for kind in span.vendor.kinds.values()]
    for entry, state in span.states():
        most = max(most, allowed_at_once(state)) if entry.object_of(*kinds) else most
        if entry.type == "object":
            down = [name for name in without_driver(state, running) if state.wanted_on(name)]
            if len(down) > most:
                text = (
                    f"{', '.join(down)} are without their driver at once, but the limit is {most}"
                )
                shown = [each.evidence for name in down for each in state.nodes[name].drivers]
                yield Problem(f"at {entry.t:.2f} s: {text}", shown)
                return


@checker("upgrade_has_ended", in_full=True)
def upgrade_has_ended(state: State) -> Iterator[Problem]:
    """Every operand runs, with the driver that is asked for, and no node waits or is fenced off."""
    nodes = [each for each in state.gpu_nodes if not why_down(each)]
    waiting = [
        n.name for n in state.examine(nodes, "a GPU node") if n.upgrade and not n.is_its_turn
    ]
    cordoned = {a["node"] for a in state.world.actions if a["verb"] == actions.Cordon.verb}
    for node in nodes:
        if node.upgrade and node.is_its_turn:
            why = "".join(f"; {each}" for each in _obstacles(state, node))
            yield Problem(f"{node.name} stands in the step {node.upgrade}{why}", [node.obj])
        elif node.fenced_by and node.name not in cordoned:
            yield Problem(f"{node.name} is still {node.fenced_by}", [node.obj])
    for config in (each for each in state.configs if each.in_force and each.limits):
        outdated = outdated_nodes(state, config)
        waiting += [each.name for each in outdated if each in nodes and not each.upgrade]
    if waiting:
        yield Problem(f"the turn of {', '.join(sorted(waiting))} does not come")
    settled = {each.name for each in nodes if not each.upgrade}
    for wanted in state.wanted:
        if lacking := [name for name in state.lacking(wanted) if name in settled]:
            yield Problem(f"{wanted} has no ready pod on {', '.join(lacking)}")
    yield from (Problem(f"{c} is refused", [c.obj]) for c in state.configs if c.refuses)


def allowed_at_once(fleet: Fleet) -> int:
    sizes = Counter[str]()
    for wanted in (each for each in fleet.wanted if each.component == DRIVER):
        config = fleet.asking_for(wanted)
        sizes[(fleet.in_force()[0] if config.shares_limits else config).uid] += len(wanted.nodes)
    limits = {each.uid: each.limits for each in fleet.configs if each.limits}
    each_allows = (
        min(own.max_parallel or size, most_nodes(own.max_unavailable, size))
        for uid, size in sizes.items()
        if (own := limits.get(uid))
    )
    return max(1, sum(each_allows))


def without_driver(fleet: Fleet, among: list[str]) -> list[str]:
    down = fleet.by_node("without a driver", lambda node: None if node.runs() else True)
    return [name for name in among if name in down]


def _obstacles(state: State, node: GpuNode) -> Iterator[str]:
    budgets = objects.dig(state.world.notes, notes.TWIN, "budgets", default={})
    for pod in (each for each in state.workloads if objects.node_of(each) == node.name):
        yield f"{namespace_of(pod)}/{name_of(pod)} is not evicted{_why_kept(pod, budgets)}"
    if any(objects.has_labels(pod, DAEMON_LABELS) for pod in state.world.pods_on(node.name)):
        yield "a DaemonSet's pod uses its GPU"


def _why_kept(pod: Obj, budgets: Obj) -> str:
    own = [each for key, each in budgets.items() if key in labels_of(pod)]
    for each in (each for each in own if not each["disruptions_allowed"]):
        return f", as the disruption budget {each['name']} allows no eviction"
    if any("emptyDir" in each for each in pod["spec"].get("volumes") or ()):
        return ", and has local storage"
    if not objects.controller_of(pod):
        return ", and has no owner"
    return f", under the disruption budget {' and '.join(b['name'] for b in own)}" if own else ""
