"""Finding the driver upgrades in a history that nobody scripted, and how each one went."""

import math
from dataclasses import dataclass, field

from gpu_conformance.checks.claim import Span, State
from gpu_conformance.checks.node_exclusions import why_down
from gpu_conformance.fleet.model import DRIVER, Config, GpuNode

# With fewer, no node is upgraded between two others.
FEWEST_NODES = 3


def most_nodes(limit: int | str, total: int) -> int:
    """A percentage is rounded up."""
    text = str(limit)
    return math.ceil(total * int(text[:-1]) / 100) if text.endswith("%") else int(text)


@dataclass(frozen=True)
class Sample:
    t: float
    # The nodes that the operator has taken down, and those of them that it has fenced off.
    down: frozenset[str]
    fenced: frozenset[str]


@dataclass
class Upgrade:
    """From a change of a config's driver version until the next one, or the history's end."""

    config: Config
    earlier: Config
    began: float
    # The nodes that had another version, each as it was last seen.
    nodes: dict[str, GpuNode]
    last_seen: float = 0.0
    # When the last node got its new driver.
    done: float | None = None
    # Each time that the status went from ready to not ready, or back.
    turns: list[tuple[float, Config]] = field(default_factory=list)
    samples: list[Sample] = field(default_factory=list)
    # The most lenient that the limits have been, by `parallel` and `unavailable`.
    limits: dict[str, float] = field(default_factory=dict)
    wrongly_released: list[GpuNode] = field(default_factory=list)

    def __post_init__(self) -> None:
        fenced = {name for name, node in self.nodes.items() if node.fenced_by}
        self.fenced_by_operator = {name for name in fenced if self.nodes[name].is_its_turn}
        self.fenced_before = frozenset(fenced - self.fenced_by_operator)
        self._fenced_by_others = set(self.fenced_before)
        self._down_before = {name for name, node in self.nodes.items() if not node.runs()}

    def see(self, t: float, state: State, config: Config) -> None:
        if config.ready != (self.turns[-1][1] if self.turns else self.earlier).ready:
            self.turns.append((t, config))
        for name in self.nodes.keys() & state.nodes.keys():
            self._see_fence(name, state.nodes[name])
        if self.done is None:
            self._see_progress(t, state, config)

    def _see_fence(self, name: str, node: GpuNode) -> None:
        earlier, self.nodes[name] = self.nodes[name], node
        is_its_turn = earlier.is_its_turn or node.is_its_turn
        if node.fenced_by and not earlier.fenced_by:
            (self.fenced_by_operator if is_its_turn else self._fenced_by_others).add(name)
        elif earlier.fenced_by and not node.fenced_by:
            if name in self._fenced_by_others & self.fenced_before and is_its_turn:
                self.wrongly_released.append(node)
            self.fenced_by_operator.discard(name)
            self._fenced_by_others.discard(name)

    def _see_progress(self, t: float, state: State, config: Config) -> None:
        version, served = self.config.version or "", _served_by(state, config)
        nodes = (self.nodes[name] for name in self.nodes.keys() & served)
        up = {node.name for node in nodes if not why_down(node) and not node.is_put_off}
        # An old driver that crashes by itself is not the upgrade's doing.
        emptied = {
            name
            for name in up
            if not self.nodes[name].runs(version)
            and all(d.has_version(version) or d.stage == "ending" for d in self.nodes[name].drivers)
        }
        spared = self._down_before | self._fenced_by_others
        fenced = frozenset((self.fenced_by_operator & up) - spared)
        self.samples.append(Sample(t, fenced | (emptied - spared), fenced))
        now = {"parallel": math.inf, "unavailable": math.inf}
        if config.limits:
            now["parallel"] = config.limits.max_parallel or math.inf
            total = len(state.driver_nodes if config.shares_limits else served)
            now["unavailable"] = most_nodes(config.limits.max_unavailable, total)
        self.limits = {key: max(value, self.limits.get(key, 0)) for key, value in now.items()}
        if up and all(self.nodes[name].runs(version) for name in up):
            self.done = t


def upgrades_in(span: Span) -> list[Upgrade]:
    known = {each.uid: each for each in span.at_start.configs}
    found: list[Upgrade] = []
    current: dict[str, Upgrade] = {}
    for entry, state in span.states():
        if entry.type == "object":
            earlier, known = known, {each.uid: each for each in state.configs if each.in_force}
            for uid, config in known.items():
                if config.version and config.version != earlier.get(uid, config).version:
                    nodes = (state.nodes[name] for name in _served_by(state, config))
                    waiting = {each.name: each for each in nodes if not each.runs(config.version)}
                    current[uid] = Upgrade(config, earlier[uid], entry.t, waiting)
                    found.append(current[uid])
                if uid in current:
                    current[uid].see(entry.t, state, config)
        for uid in current.keys() & known.keys():
            current[uid].last_seen = entry.t
    return [each for each in found if each.nodes]


def _served_by(state: State, config: Config) -> set[str]:
    pools = (each for each in state.wanted if each.component == DRIVER)
    return {
        name for each in pools if state.asking_for(each).uid == config.uid for name in each.nodes
    }
