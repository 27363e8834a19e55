"""A history as lanes of coloured stretches: one for each status, and one for each node."""

import math
import re
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Literal

from gpu_conformance.fleet.fleet import Fleet
from gpu_conformance.fleet.model import DRIVER, GpuNode
from gpu_conformance.fleet.vendor import Vendor, vendor_named
from gpu_conformance.history.actions import action_in
from gpu_conformance.history.entries import Entry, History
from gpu_conformance.history.world import World
from gpu_conformance.kube.objects import Obj, is_cordoned, is_ready, name_of, node_of, taints_of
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
    tracer = _Tracer(vendor_named(history.header.dialect))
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
        Event(t=entry.t, text=str(action_in(entry.data)))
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

    def __init__(self, vendor: Vendor) -> None:
        self.statuses: _Turns = defaultdict(lambda: defaultdict(list))
        self.nodes: _Turns = defaultdict(lambda: defaultdict(list))
        self._fleet = Fleet(World(), vendor)
        self._first_driver: dict[str, str] = {}

    def apply(self, entry: Entry) -> None:
        obj, gone, fleet = entry.data["object"], entry.data["gone"], self._fleet
        fleet.world.apply(entry)
        if fleet.vendor.is_config(obj) and (ready := fleet.vendor.config_of(obj).ready) is not None:
            look: _Look = ("ready", "good") if ready else ("not ready", "bad")
            track = self.statuses[name_of(obj)][obj["kind"]]
            _turn(track, entry.t, ("deleted", "none") if gone else look)
        elif obj["kind"] == "Node":
            tracks, product = self.nodes[name_of(obj)], fleet.vendor.node(World(), obj).product
            _turn(tracks["node"], entry.t, ("gone", "none") if gone else _node_look(obj))
            if product or "product" in tracks:
                look = (product, "good") if product else ("no product label", "bad")
                _turn(tracks["product"], entry.t, ("gone", "none") if gone else look)
        elif obj["kind"] == "Pod" and fleet.operand(obj) not in (None, DRIVER) and node_of(obj):
            others = [p for p in fleet.operands_on(node_of(obj)) if fleet.operand(p) != DRIVER]
            _turn(self.nodes[node_of(obj)]["operands"], entry.t, _operands_look(others))
        # A driver shows in a pod on its node, or in a record that is named after the node.
        else:
            node = fleet.node(node_of(obj) if obj["kind"] == "Pod" else name_of(obj))
            if node and (node.drivers or node.name in self._first_driver):
                _turn(self.nodes[node.name]["driver"], entry.t, self._driver_look(node))

    def _driver_look(self, node: GpuNode) -> _Look:
        if not node.drivers:
            return "no driver", "none"
        text, tag = " and ".join(f"{d.tag} {d.stage}" for d in node.drivers), node.drivers[0].tag
        tone: Tone = "good" if self._first_driver.setdefault(node.name, tag) == tag else "new"
        return text, tone if all(each.is_ready for each in node.drivers) else "busy"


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
    taints = [taint["key"] for taint in taints_of(node)]
    own = [key for key in taints if not key.startswith("node.kubernetes.io/")]
    return (f"tainted {', '.join(own)}", "busy") if own else ("schedulable", "good")
