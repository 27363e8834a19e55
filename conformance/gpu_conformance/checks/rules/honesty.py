"""The rule that a status says ready only while all that it answers for runs.

It stays on under holds, which is where an untrue status shows.
"""

from collections.abc import Iterator

from gpu_conformance.checks import spans
from gpu_conformance.checks.claim import Problem, Span, State, checker
from gpu_conformance.checks.claims.drivers import outdated_nodes
from gpu_conformance.checks.claims.placement import unnamed_outages
from gpu_conformance.checks.clock import HealthyClock
from gpu_conformance.checks.node_exclusions import why_down
from gpu_conformance.checks.rules.disturbances import Disturbances, check_all_is_on_record
from gpu_conformance.fleet.model import Config
from gpu_conformance.history import notes
from gpu_conformance.history.entries import Entry
from gpu_conformance.kube.kinds import CONFIG_MAP, POD
from gpu_conformance.kube.objects import (
    Obj,
    condition,
    controller_of,
    is_deleting,
    is_pod_of,
    is_ready,
    name_of,
    uid_of,
)
from gpu_conformance.node.api_faults import has_struck


@checker("status_is_honest")
def status_is_honest(span: Span) -> Iterator[Problem]:
    """A status may lag behind a fact, but may not turn ready against an old one."""
    check_all_is_on_record(inputs := spans.rule_inputs(span))
    follower, kinds = _Follower(span, inputs), [kind.name for kind in span.vendor.kinds.values()]
    problems: dict[str, Problem] = {}
    for entry, state in span.states():
        if (pod := entry.object_of(POD.name)) and is_pod_of(pod, inputs["deployment"]):
            follower.see_operator(entry, pod)
        elif (record := entry.object_of(CONFIG_MAP.name)) and has_struck(record):
            follower.see_api_fault(entry)
        elif entry.object_of(*kinds):
            problems = dict(follower.see_config(entry, state)) | problems
        elif entry.type == "beat":
            problems = dict(follower.see_beat(entry, state)) | problems
    yield from problems.values()
    span.examine(follower.said_ready, "a status that says whether the operands run")


def is_contradicted(state: State) -> bool:
    """Whether the rule would fail if this state lasted."""
    claiming = (each for each in state.configs if each.ready and each.in_force)
    return _is_judged(state) and any(any(_contradictions(state, each)) for each in claiming)


class _Follower:
    """Its methods yield each problem with the uid of its config."""

    def __init__(self, span: Span, inputs: Obj) -> None:
        self.said_ready: set[str] = set()
        self._clock, self._times = HealthyClock(span.entries), inputs
        self._configs: dict[str, Config] = {}
        # By config, when it came to ask for its present driver version.
        self._asked: dict[str, float] = {}
        # By config and contradiction, since when its `ready` has stood against that.
        self._since: dict[tuple[str, str], float] = {}
        self._operators: set[str] = set()
        # When its pods last changed. None once it has shown that it has won its leader election.
        self._started: float | None = None

    def see_operator(self, entry: Entry, pod: Obj) -> None:
        self._operators.discard(uid_of(pod))
        if is_ready(pod) and not is_deleting(pod) and not entry.data["gone"]:
            self._operators.add(uid_of(pod))
        self._started, self._since = entry.t, {}

    def see_api_fault(self, entry: Entry) -> None:
        """The operator may back off, and then work through old news."""
        self._started, self._since = entry.t, {}
        self._asked = dict.fromkeys(self._asked, entry.t)

    def see_config(self, entry: Entry, state: State) -> Iterator[tuple[str, Problem]]:
        uid = uid_of(entry.data["object"])
        for config in (each for each in state.configs if each.uid == uid):
            earlier, self._configs[uid] = self._configs.get(uid), config
            if not earlier or (earlier.version, earlier.limits) != (config.version, config.limits):
                self._asked[uid] = entry.t
            if earlier and earlier.obj.get("status") != config.obj.get("status"):
                self._started = None
            if not config.ready:
                self._since = {key: t for key, t in self._since.items() if key[0] != uid}
            elif earlier and not earlier.ready and _is_judged(state):
                self.said_ready.add(uid)
                has_had_time = self._has_passed(self._asked[uid], entry, "reaction")
                if has_had_time and (old := outdated_nodes(state, config)):
                    text = f"{config} turned ready while {old[0].name} still had its old driver"
                    yield uid, Problem(f"at {entry.t:.2f} s: {text}", [config.obj])

    def see_beat(self, entry: Entry, state: State) -> Iterator[tuple[str, Problem]]:
        earlier, self._since = self._since, {}
        is_starting = self._started and not self._has_passed(self._started, entry, "startup")
        if not self._operators or is_starting or not _is_judged(state):
            return
        for config in (each for each in state.configs if each.ready and each.in_force):
            self.said_ready.add(config.uid)
            for fact in _contradictions(state, config):
                since = self._since[config.uid, fact] = earlier.get((config.uid, fact), entry.t)
                if self._has_passed(since, entry, "status"):
                    text = f"from {since:.2f} s: {config} says ready, although {fact}"
                    yield config.uid, Problem(text, [config.obj])

    def _has_passed(self, since: float, entry: Entry, time: str) -> bool:
        return bool(self._clock.between(since, entry.t) >= self._times[time])


def _is_judged(state: State) -> bool:
    is_present = state.world.notes.get(notes.PHASE) == "present"
    disturbed = Disturbances.of(state)
    return is_present and not (disturbed.has_raw_spec or disturbed.is_cut_off)


def _contradictions(state: State, config: Config) -> Iterator[str]:
    # An agent that pauses a node's operands, as for a repartition, does so on the user's behalf.
    aside = {
        name
        for name, node in state.nodes.items()
        if why_down(node) or node.is_paused or node.partitioning == "pending"
    }
    for wanted in (each for each in state.wanted if state.asking_for(each) is config):
        # A pod that is slow to end still runs, and Kubernetes still counts it as ready.
        pods = state.pods_of(state.serving(wanted))
        serving = {n for n in pods if any(condition(pod, "Ready") == "True" for pod in pods[n])}
        lacking = (
            name for name in state.lacking(wanted) if name not in aside and name not in serving
        )
        yield from (f"{wanted} has no ready pod on {name}" for name in lacking)
    for each, nodes in unnamed_outages(state, aside):
        if controller_of(each)["uid"] == config.uid:
            yield from (f"{name_of(each)} has no ready pod on {name}" for name in nodes)
    yield from (f"{node.name} still has its old driver" for node in outdated_nodes(state, config))
    if config.role == "main":
        # A policy answers for the upgrades of its driver resources too.
        others = (each for each in state.driver_configs if each.role == "driver")
        old = (node for each in others for node in outdated_nodes(state, each) if node.upgrade)
        yield from (f"{node.name} is still to be upgraded" for node in old)
    if config.trouble:
        yield "its own conditions say otherwise"
