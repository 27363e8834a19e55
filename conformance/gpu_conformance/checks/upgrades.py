"""Finding the driver upgrades in a history that nobody scripted, and how each one went."""

import math
from dataclasses import dataclass, field

from gpu_conformance.checks import operands
from gpu_conformance.checks.claim import Span, State
from gpu_conformance.checks.unrest import why_down
from gpu_conformance.dialects.base import DRIVER
from gpu_conformance.dialects.live import live
from gpu_conformance.kube.objects import Obj, is_cordoned, is_deleting, is_ready, uid_of


@dataclass(frozen=True)
class Sample:
    t: float
    # The nodes that the operator has taken down, and those of them that it has cordoned.
    down: frozenset[str]
    cordoned: frozenset[str]


@dataclass
class Upgrade:
    """From a change of a resource's driver version until the next one, or the history's end."""

    resource: Obj
    version: str
    with_labels: bool
    began: float
    was_ready: bool
    # Those that had another version, and those among them that were without a ready driver.
    nodes: frozenset[str]
    down_before: frozenset[str]
    cordoned_before: frozenset[str]
    last_seen: float = 0.0
    # When the last node got its new driver.
    done: float | None = None
    # Each time that the status went from ready to not ready, or back.
    turns: list[tuple[float, Obj]] = field(default_factory=list)
    samples: list[Sample] = field(default_factory=list)
    # The most lenient that the policy has been, by `parallel` and `unavailable`.
    limits: dict[str, float] = field(default_factory=dict)
    cordoned_by_operator: set[str] = field(default_factory=set)
    cordoned_by_others: set[str] = field(default_factory=set)
    wrongly_uncordoned: list[Obj] = field(default_factory=list)
    # Each node as last seen.
    latest: dict[str, Obj] = field(default_factory=dict)

    def see(self, t: float, state: State, resource: Obj) -> None:
        self.last_seen = t
        was_ready = self.was_ready ^ (len(self.turns) % 2 == 1)
        if state.dialect.says_ready(resource) != was_ready:
            self.turns.append((t, resource))
        present = state.world.nodes()
        for name in self.nodes & present.keys():
            self._see_cordon(state, name, present[name])
        if self.done is None:
            self._see_progress(t, state, resource)

    def _see_cordon(self, state: State, name: str, node: Obj) -> None:
        earlier, self.latest[name] = self.latest.get(name, node), node
        is_its_turn = any(map(live(state.dialect).is_being_upgraded, (earlier, node)))
        if is_cordoned(node) and not is_cordoned(earlier):
            (self.cordoned_by_operator if is_its_turn else self.cordoned_by_others).add(name)
        elif is_cordoned(earlier) and not is_cordoned(node):
            if name in self.cordoned_by_others & self.cordoned_before and is_its_turn:
                self.wrongly_uncordoned.append(node)
            self.cordoned_by_operator.discard(name)
            self.cordoned_by_others.discard(name)

    def _see_progress(self, t: float, state: State, resource: Obj) -> None:
        present, pods = state.world.nodes(), operands.pods_of(state, DRIVER)
        still_wanted = self.nodes & _nodes_of(state, resource)
        up = {name for name in still_wanted if not why_down(state, present[name])}

        def is_new(pod: Obj) -> bool:
            return state.dialect.runs_driver(pod, self.version)

        # An old driver that crashes by itself is not the upgrade's doing.
        emptied = {
            name
            for name in up
            if not any(is_ready(p) if is_new(p) else not is_deleting(p) for p in pods[name])
        }
        spared = self.down_before | self.cordoned_by_others
        cordoned = frozenset((self.cordoned_by_operator & up) - spared)
        self.samples.append(Sample(t, cordoned | (emptied - spared), cordoned))
        self._see_limits(state, resource)
        if all(any(is_ready(pod) and is_new(pod) for pod in pods[name]) for name in up):
            self.done = t if up else None

    def _see_limits(self, state: State, resource: Obj) -> None:
        policy = live(state.dialect).upgrade_limits(
            resource, state.dialect.policy(state.world) or resource
        )
        now = {"parallel": math.inf, "unavailable": math.inf}
        if policy:
            most = str(policy.max_unavailable)
            share = len(operands.driver_nodes(state)) / 100 if most.endswith("%") else 1
            now["parallel"] = policy.max_parallel or math.inf
            now["unavailable"] = math.ceil(round(int(most.removesuffix("%")) * share, 6))
        self.limits = {key: max(value, self.limits.get(key, 0)) for key, value in now.items()}


def upgrades_in(span: Span) -> list[Upgrade]:
    vendor = live(span.dialect)
    known = _resources(State(span.before, span.before, span.dialect))
    found: list[Upgrade] = []
    current: dict[str, Upgrade] = {}
    for entry, state in span.states():
        if entry.type == "object":
            earlier, known = known, _resources(state)
            for uid, resource in known.items():
                old, version = earlier.get(uid, resource), vendor.driver_version(resource)
                if version and version != vendor.driver_version(old):
                    current[uid] = _begin(entry.t, state, old, resource, version)
                    found.append(current[uid])
                if uid in current:
                    current[uid].see(entry.t, state, resource)
        for uid in current.keys() & known.keys():
            current[uid].last_seen = entry.t
    return [each for each in found if each.nodes]


def _begin(t: float, state: State, old: Obj, new: Obj, version: str) -> Upgrade:
    vendor, pods = live(state.dialect), operands.pods_of(state, DRIVER)
    present = state.world.nodes()
    nodes = frozenset(
        name
        for name in _nodes_of(state, new)
        if not any(state.dialect.runs_driver(pod, version) and is_ready(pod) for pod in pods[name])
    )
    cordoned = frozenset(name for name in nodes if is_cordoned(present[name]))
    in_hand = {name for name in cordoned if vendor.is_being_upgraded(present[name])}
    return Upgrade(
        resource=new,
        version=version,
        with_labels=vendor.operand_labels(old) != vendor.operand_labels(new),
        began=t,
        was_ready=state.dialect.says_ready(old),
        nodes=nodes,
        down_before=frozenset(name for name in nodes if not any(map(is_ready, pods[name]))),
        cordoned_before=cordoned - in_hand,
        cordoned_by_operator=in_hand,
        cordoned_by_others=set(cordoned - in_hand),
    )


def _resources(state: State) -> dict[str, Obj]:
    policy = state.dialect.policy(state.world)
    return {uid_of(r): r for r in (policy, *state.world.all(state.dialect.driver_kind)) if r}


def _nodes_of(state: State, resource: Obj) -> set[str]:
    owner = None if resource["kind"] == state.dialect.policy_kind.name else uid_of(resource)
    pools = (each for each in state.wanted if each.component == DRIVER and each.owner == owner)
    return {name for each in pools for name in each.nodes}
