"""Rules that hold in every state. They excuse only what the scenario itself did."""

import math
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass

from gpu_conformance.checks import spans
from gpu_conformance.checks.claim import Problem, Span, State, checker
from gpu_conformance.checks.rules.disturbances import Disturbances, check_all_is_on_record
from gpu_conformance.checks.upgrades import most_nodes
from gpu_conformance.fleet.model import Config, Driver, UpgradePolicy
from gpu_conformance.history import notes
from gpu_conformance.kube.kinds import DAEMON_SET, NODE
from gpu_conformance.kube.objects import Obj, name_of, node_of

# A pass that began before the scenario's action may delete a DaemonSet once more.
_MOST_DELETIONS = 2


@dataclass(frozen=True)
class _Excess:
    since: float
    nodes: list[str]
    most: float
    problem: Problem

    def is_explained(self, state: State) -> bool:
        failed = [node for node in map(state.node, self.nodes) if node and node.has_failed]
        return len(self.nodes) - len(failed) <= self.most


@checker("fences_keep_the_limits")
def fences_keep_the_limits(span: Span) -> Iterator[Problem]:
    """The most lenient limits so far count, as the operator may not yet have seen lower ones.

    A node whose upgrade has failed takes no place, and a status may tell of that a little late.
    """
    check_all_is_on_record(inputs := spans.rule_inputs(span))
    kinds = [kind.name for kind in span.vendor.kinds.values()]
    policies: dict[str, set[UpgradePolicy | None]] = {}
    fenced, gpu_nodes = set[str](), {node.name for node in span.at_start.gpu_nodes}
    limited: list[str] = []
    excess: _Excess | None = None
    for entry, state in span.states():
        if excess and entry.t > excess.since + inputs["status"]:
            break
        excess = None if excess and excess.is_explained(state) else excess
        for seen in state.configs if entry.object_of(*kinds) else ():
            policies.setdefault(seen.uid, set()).add(seen.limits)
        if not (obj := entry.object_of(NODE.name)):
            continue
        node = state.node(name := name_of(obj))
        gpu_nodes |= {name} if node and node.has_gpu else set()
        if not (node and node.fenced_by):
            fenced.discard(name)
        elif name not in fenced and name not in Disturbances.of(state).cordoned:
            fenced.add(name)
            if not (config := _limiting(state, name)) or not _is_present(state):
                continue
            most = max(_most(each, len(gpu_nodes)) for each in policies.get(config.uid, [None]))
            down = sorted(
                each
                for each in fenced
                if _limiting(state, each) is config and not state.nodes[each].has_failed
            )
            limited += [name] * (most < len(gpu_nodes))
            if len(down) > most and not excess:
                text = f"{', '.join(down)} are fenced off, but {config} allows {most:g}"
                shown = [state.nodes[each].obj for each in down]
                excess = _Excess(entry.t, down, most, Problem(f"at {entry.t:.2f} s: {text}", shown))
    yield from [excess.problem] if excess else ()
    span.examine(limited, "an upgrade of more nodes than its limit")


@checker("drivers_change_on_empty_nodes")
def drivers_change_on_empty_nodes(span: Span) -> Iterator[Problem]:
    """A driver that only restarts with the same image may do so under a workload."""
    check_all_is_on_record(spans.rule_inputs(span))
    used = sorted({e.data["node"] for e in span.entries if spans.starts_workload(e)})
    running: dict[str, Driver] = {}
    lost: dict[str, tuple[Driver, list[Obj]]] = {}
    replaced: list[str] = []
    for entry, state in span.states() if used else ():
        for node in filter(None, map(state.node, used)) if entry.type == "object" else ():
            name, live = node.name, [each for each in node.drivers if each.stage != "ending"]
            if (old := running.get(name)) and all(d.instance != old.instance for d in live):
                del running[name]
                if _upgrades_it(state, name):
                    lost[name] = old, [pod for pod in state.workloads if node_of(pod) == name]
            if ready := [each for each in live if each.is_ready]:
                running[name] = ready[0]
            if live and name in lost:
                gone, busy = lost.pop(name)
                replaced += [name] * (gone.image != live[0].image)
                if busy and gone.image != live[0].image:
                    text = f"{name} lost its driver {gone.tag} while it ran a GPU workload"
                    yield Problem(text, [gone.evidence, *busy])
    span.examine(replaced, "a new driver for a node that had a GPU workload")


@checker("no_step_churns")
def no_step_churns(span: Span) -> Iterator[Problem]:
    check_all_is_on_record(spans.rule_inputs(span))
    seen, deletions, churning = set[str](), Counter[str](), set[str]()
    for entry, phase in spans.with_phases(span):
        if entry.type == "action":
            deletions.clear()
        elif (obj := entry.object_of(DAEMON_SET.name)) and phase == "present":
            seen.add(name := name_of(obj))
            deletions[name] += entry.data["gone"]
            churning |= {name} if deletions[name] > _MOST_DELETIONS else set()
    for name in sorted(churning):
        yield Problem(f"DaemonSet {name} is made and deleted again and again")
    span.examine(seen, "a DaemonSet")


def _most(policy: UpgradePolicy | None, nodes: int) -> float:
    if policy is None:
        return math.inf
    return min(policy.max_parallel or math.inf, most_nodes(policy.max_unavailable, nodes))


def _limiting(state: State, node: str) -> Config | None:
    if not (wanted := state.wanted_on(node)):
        return None
    config = state.asking_for(wanted)
    return state.in_force()[0] if config.shares_limits else config


def _upgrades_it(state: State, node: str) -> bool:
    """Whether the operator alone answers for when this node's driver goes."""
    config, taken = _limiting(state, node), Disturbances.of(state).driver_taken
    return bool(config and config.limits and _is_present(state) and not taken & {node, None})


def _is_present(state: State) -> bool:
    return state.world.notes.get(notes.PHASE) == "present"
