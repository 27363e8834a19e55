"""A history as lanes of coloured stretches: one for each status, and one for each node."""

import math
import re
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Literal

from gpu_conformance.checks.describe import pod_stage
from gpu_conformance.dialects import dialect_named
from gpu_conformance.dialects.base import DRIVER, Dialect
from gpu_conformance.history.entries import Entry, History
from gpu_conformance.kube.objects import (
    Obj,
    dig,
    is_cordoned,
    is_finished,
    is_ready,
    labels_of,
    name_of,
    node_of,
    uid_of,
)
from gpu_conformance.report.document import Event
from gpu_conformance.report.text import one_line

Tone = Literal["good", "new", "busy", "bad", "none"]
_Look = tuple[str, Tone]

_MOST_NODES = 250
_MOST_STRETCHES = 300
_LEAD_IN = 0.02
_NODE_TRACKS = ("driver", "operands", "product", "node")


@dataclass(frozen=True)
class Stretch:
    start: float
    end: float
    text: str
    tone: Tone


@dataclass(frozen=True)
class Lane:
    name: str
    tracks: dict[str, list[Stretch]]
    # Whether the failure names it.
    involved: bool


@dataclass(frozen=True)
class Timeline:
    start: float
    end: float
    statuses: list[Lane]
    nodes: list[Lane]
    nodes_left_out: int
    actions: list[Event]

    def percent(self, t: float) -> float:
        return round(100 * min(max(t - self.start, 0) / (self.end - self.start), 1), 2)

    def ticks(self) -> list[float]:
        rough = (self.end - self.start) / 8
        power = 10.0 ** math.floor(math.log10(rough))
        step = next(power * each for each in (1, 2, 5, 10) if power * each >= rough)
        return [n * step for n in range(math.ceil(self.start / step), math.ceil(self.end / step))]


def draw(
    history: History, requirement: str, message: str, offending: list[Event]
) -> Timeline | None:
    """It spans what the requirement was expected of. None if no node or status is in it."""
    entries = history.entries
    spans = [each for each in history.expectations() if each.requirement == requirement]
    end = max((entries[each.end].t for each in spans), default=entries[-1].t)
    start = min((entries[each.start].t for each in spans), default=0.0)
    start = max(0.0, min([start, *(each.t for each in offending)]) - _LEAD_IN * (end - start))
    tracer = _Tracer(dialect_named(history.header.dialect))
    for entry in history.of_type("object"):
        tracer.apply(entry)
    if end <= start:
        return None
    named = set(re.findall(r"[\w.-]*\w", " ".join([message, *(each.text for each in offending)])))
    statuses = _lanes(tracer.statuses, start, end, set())
    nodes = [n for n in _lanes(tracer.nodes, start, end, named) if {*n.tracks} - {"node"}]
    # A track on which nothing happens on any node would only hide the others.
    lively = {"driver"} | {
        name for lane in nodes for name, track in lane.tracks.items() if len(track) > 1
    }
    nodes = [
        Lane(
            n.name, {t: n.tracks[t] for t in _NODE_TRACKS if t in lively & {*n.tracks}}, n.involved
        )
        for n in sorted(nodes, key=lambda lane: (not lane.involved, _natural(lane.name)))
    ]
    actions = [
        Event(t=entry.t, text=entry.data["text"])
        for entry in history.of_type("action")
        if start <= entry.t <= end
    ]
    left_out = max(0, len(nodes) - _MOST_NODES)
    if not statuses and not nodes:
        return None
    return Timeline(start, end, statuses, nodes[:_MOST_NODES], left_out, actions)


_Turns = dict[str, dict[str, list[tuple[float, _Look]]]]


def _lanes(turns: _Turns, start: float, end: float, named: set[str]) -> list[Lane]:
    lanes = []
    for name, tracks in turns.items():
        drawn = {track: list(_stretches(each, start, end)) for track, each in tracks.items()}
        if shown := {track: each[:_MOST_STRETCHES] for track, each in drawn.items() if each}:
            lanes.append(Lane(one_line(name), shown, name in named))
    return lanes


def _stretches(turns: list[tuple[float, _Look]], start: float, end: float) -> Iterator[Stretch]:
    for (began, (text, tone)), ended in zip(turns, [*(t for t, _ in turns[1:]), end], strict=True):
        if began <= end and ended >= start:
            yield Stretch(max(began, start), min(ended, end), one_line(text), tone)


def _natural(name: str) -> str:
    return re.sub(r"\d+", lambda digits: digits[0].zfill(9), name)


class _Tracer:
    """Notes each moment at which a track takes another look."""

    def __init__(self, dialect: Dialect) -> None:
        self.statuses: _Turns = defaultdict(lambda: defaultdict(list))
        self.nodes: _Turns = defaultdict(lambda: defaultdict(list))
        self._dialect = dialect
        self._pods: dict[str, dict[str, Obj]] = defaultdict(dict)
        self._first_driver: dict[str, str] = {}

    def apply(self, entry: Entry) -> None:
        obj, gone, dialect = entry.data["object"], entry.data["gone"], self._dialect
        if obj["kind"] in (dialect.policy_kind.name, dialect.driver_kind.name):
            look: _Look = ("ready", "good") if dialect.says_ready(obj) else ("not ready", "bad")
            track = self.statuses[name_of(obj)][obj["kind"]]
            _turn(track, entry.t, ("deleted", "none") if gone else look)
        elif obj["kind"] == "Node":
            tracks = self.nodes[name_of(obj)]
            _turn(tracks["node"], entry.t, ("gone", "none") if gone else _node_look(obj))
            product = labels_of(obj).get(dialect.product_label)
            if product or "product" in tracks:
                look = (product, "good") if product else ("no product label", "bad")
                _turn(tracks["product"], entry.t, ("gone", "none") if gone else look)
        elif obj["kind"] == "Pod" and dialect.component_of(obj) and (node := node_of(obj)):
            self._pods[node][uid_of(obj)] = obj
            if gone or is_finished(obj):
                del self._pods[node][uid_of(obj)]
            pods = list(self._pods[node].values())
            drivers = [pod for pod in pods if dialect.component_of(pod) == DRIVER]
            if dialect.component_of(obj) == DRIVER:
                _turn(self.nodes[node]["driver"], entry.t, self._driver_look(node, drivers))
            else:
                others = [pod for pod in pods if dialect.component_of(pod) != DRIVER]
                _turn(self.nodes[node]["operands"], entry.t, _operands_look(others))

    def _driver_look(self, node: str, pods: list[Obj]) -> _Look:
        if not pods:
            return "no pod", "none"
        tags = [pod["spec"]["containers"][0]["image"].rpartition(":")[2] for pod in pods]
        text = " and ".join(f"{tag} {pod_stage(pod)}" for tag, pod in zip(tags, pods, strict=True))
        is_first = self._first_driver.setdefault(node, tags[0]) == tags[0]
        return text, "busy" if not all(map(is_ready, pods)) else "good" if is_first else "new"


def _turn(track: list[tuple[float, _Look]], t: float, look: _Look) -> None:
    if not track or track[-1][1] != look:
        track.append((t, look))


def _operands_look(pods: list[Obj]) -> _Look:
    if not pods:
        return "no pods", "none"
    return (f"{len(pods)} ready", "good") if all(map(is_ready, pods)) else ("not all ready", "busy")


def _node_look(node: Obj) -> _Look:
    if not is_ready(node):
        return "not ready", "bad"
    if is_cordoned(node):
        return "cordoned", "busy"
    taints = [taint["key"] for taint in dig(node, "spec", "taints", default=())]
    own = [key for key in taints if not key.startswith("node.kubernetes.io/")]
    return (f"tainted {', '.join(own)}", "busy") if own else ("schedulable", "good")
