"""Claims that hold of every scenario's whole history. `scenario.invariants` puts them on record."""

import json
from collections import defaultdict
from collections.abc import Iterator
from typing import Literal

from gpu_conformance.checks import operands
from gpu_conformance.checks.claim import NotArisen, Problem, Span, State, about_span, as_one
from gpu_conformance.checks.claims.placement import missing_pods
from gpu_conformance.checks.clock import SLOWEST_ROUND, HealthyClock
from gpu_conformance.dialects.base import DRIVER, WORKLOAD_LABELS
from gpu_conformance.history.entries import Entry
from gpu_conformance.history.world import describe_request
from gpu_conformance.kube.kinds import CONFIG_MAP, DAEMON_SET, NODE, POD
from gpu_conformance.kube.objects import (
    Obj,
    dig,
    has_labels,
    is_deleting,
    is_pod_of,
    key_of,
    node_of,
    restarts_of,
    uid_of,
)

# The release under test does not answer for an older one, nor for losing its rights at the end.
Phase = Literal["present", "older", "leaving"]
# Names of notes.
PHASE = "the operator's phase"
SETTING = "what the invariants go by"
CRASH_REPORTS = "crash reports"
STRANGERS = "strangers"

_DENIED = 403
# Up to here are the answers of an idle pass. Beyond, a write has failed, and is rightly retried.
_CONFLICT = 409
# Writes that keep nothing, or that go on for ever by design.
_ROUTINE = ("leases", "events", "tokenreviews", "subjectaccessreviews", "selfsubjectaccessreviews")
# Of writes to one object while all is settled: so many at any time, or in so many passes after
# the operator's reaction time. Both leave room for the passes that were still queued.
_MANY_WRITES, _LATE_PASSES = 12, 3
# A starved operator loses its leader election within this time, and rightly exits.
_LEASE_SECONDS = 20


def is_write(entry: Entry) -> bool:
    """Also one that failed or changed nothing: the API server had the work of it."""
    return (
        entry.type == "audit"
        and entry.data["code"] != _DENIED
        and entry.data["resource"] not in _ROUTINE
    )


def object_written(entry: Entry) -> str:
    name = "/".join(filter(None, (entry.data["namespace"], entry.data["name"])))
    return f"{entry.data['resource']} {name}".strip()


@about_span
def never_crashes(span: Span) -> Iterator[Problem]:
    deployment = _setting(span)["deployment"]
    restarts: dict[str, int] = {}
    problems, starved_at = [], -float("inf")
    for entry, phase in _with_phases(span):
        if entry.type == "beat" and entry.t - entry.data["began"] > SLOWEST_ROUND:
            starved_at = entry.t
        elif entry.type == "note" and entry.data["name"] == CRASH_REPORTS and phase == "present":
            problems += [Problem(f"the operator logged: {text}") for text in entry.data["value"]]
        elif entry.type == "object" and is_pod_of(pod := entry.data["object"], deployment):
            earlier, restarts[uid_of(pod)] = restarts.get(uid_of(pod), 0), restarts_of(pod)
            if restarts_of(pod) > earlier and phase == "present":
                if not problems and entry.t - starved_at < _LEASE_SECONDS:
                    raise NotArisen("the operator restarted while the machine was starved")
                problems.append(Problem("the operator's process ended, and was restarted", [pod]))
    return as_one(problems)


@about_span
def no_request_is_denied(span: Span) -> Iterator[Problem]:
    return _denials(span, of_events=False)


@about_span
def no_event_is_denied(span: Span) -> Iterator[Problem]:
    return _denials(span, of_events=True)


@about_span
def writes_only_its_own(span: Span) -> Iterator[Problem]:
    """Nodes, the release's namespace and evictions are the operator's business."""
    setting = _setting(span)
    theirs = {
        (plural, namespace, name)
        for plural, namespace, name in setting["there_before"]
        if plural != NODE.plural and not (plural == "namespaces" and name in setting["namespaces"])
    }
    problems = []
    for entry, phase in _with_phases(span):
        if entry.type == "note" and entry.data["name"] == STRANGERS:
            theirs |= set(map(tuple, entry.data["value"]))
        elif entry.type == "object" and has_labels(pod := entry.data["object"], WORKLOAD_LABELS):
            theirs.add((POD.plural, *key_of(pod)))
        elif is_write(entry) and entry.data["code"] < 300 and phase != "older":
            request = entry.data
            target = (request["resource"].partition("/")[0], request["namespace"], request["name"])
            if target in theirs and not _removes_pod(entry):
                text = f"{request['user']} did {request['verb']} {object_written(entry)}"
                problems.append(Problem(f"{text}, which someone else made"))
    return as_one(problems)


@about_span
def rests_once_settled(span: Span) -> Iterator[Problem]:
    """A stretch lasts from when all runs and is ready until a stimulus or a pod's change."""
    reaction, clock = _setting(span)["reaction"], HealthyClock(span.entries)
    writes: dict[tuple[str, str], list[float]] = defaultdict(list)
    news, loops = 0.0, set[str]()
    for entry, state in span.states():
        kind = entry.data["object"]["kind"] if entry.type == "object" else None
        if entry.type in ("action", "aid") or kind in (POD.name, CONFIG_MAP.name):
            news = entry.t
            writes.clear()
        elif kind:
            # An agent's label is news, but the operator's own flapping must still add up.
            news = entry.t
        elif is_write(entry) and state.world.notes.get(PHASE) == "present":
            if entry.data["code"] > _CONFLICT or not _is_settled(state):
                news = entry.t
                writes.clear()
                continue
            times = writes[entry.data["verb"], object_written(entry)]
            times.append(entry.t)
            # The writes of one pass fall into the same half of a reaction time.
            halves = {int(2 * clock.between(news, t) / reaction) for t in times}
            if len(times) >= _MANY_WRITES or len(halves - {0, 1}) >= _LATE_PASSES:
                loops.add(object_written(entry))
    text = "is written again and again, although all is settled"
    return as_one(Problem(f"{name} {text}") for name in sorted(loops))


@about_span
def evicts_only_for_need(span: Span) -> Iterator[Problem]:
    """A workload may go if its node's driver is to change, even if that is taken back later.

    An eviction may be on record before the DaemonSet's change, which has until the next action.
    """
    seen: dict[tuple[str, str], Obj] = {}
    evicted, excused, needless = (set[tuple[str, str]]() for _ in range(3))
    for entry, state in span.states():
        if entry.type == "action":
            needless |= evicted - excused
        elif entry.type == "object" and entry.data["object"]["kind"] in (POD.name, DAEMON_SET.name):
            if has_labels(obj := entry.data["object"], WORKLOAD_LABELS):
                seen[key_of(obj)] = obj
            if obj["kind"] == DAEMON_SET.name or key_of(obj) in seen:
                excused |= {k for k, pod in seen.items() if _driver_changes(state, node_of(pod))}
        elif is_write(entry) and entry.data["code"] < 300 and _removes_pod(entry):
            key = (entry.data["namespace"], entry.data["name"])
            if key in seen and state.world.notes.get(PHASE) != "older":
                evicted.add(key)
    text = "was evicted, although its driver stays the same"
    pods = (seen[key] for key in sorted(needless | (evicted - excused)))
    return as_one(Problem(f"the GPU workload on {node_of(pod)} {text}", [pod]) for pod in pods)


INVARIANTS = {
    "CRASH-001": never_crashes(),
    "RBAC-001": no_request_is_denied(),
    "RBAC-002": no_event_is_denied(),
    "OWN-001": writes_only_its_own(),
    "LOAD-001": rests_once_settled(),
    "DISR-001": evicts_only_for_need(),
}


def _setting(span: Span) -> Obj:
    for entry in reversed(span.entries):
        if entry.type == "note" and entry.data["name"] == SETTING:
            return dict(entry.data["value"])
    raise NotArisen(f"the scenario took no note '{SETTING}'")


def _with_phases(span: Span) -> Iterator[tuple[Entry, Phase]]:
    phase: Phase = "present"
    for entry in span.entries:
        if entry.type == "note" and entry.data["name"] == PHASE:
            phase = entry.data["value"]
        yield entry, phase


def _denials(span: Span, of_events: bool) -> Iterator[Problem]:
    denied = {
        describe_request(entry.data)
        for entry, phase in _with_phases(span)
        if entry.type == "audit" and entry.data["code"] == _DENIED and phase == "present"
        if (entry.data["resource"] == "events") == of_events
    }
    return as_one(Problem(f"the API server forbade {request}") for request in sorted(denied))


def _removes_pod(entry: Entry) -> bool:
    request = (entry.data["verb"], entry.data["resource"])
    return request in (("delete", "pods"), ("create", "pods/eviction"))


def _is_settled(state: State) -> bool:
    dialect, world = state.dialect, state.world
    resources = [dialect.policy(world), *world.all(dialect.driver_kind)]
    return (
        all(
            each and dialect.says_ready(each) and not dialect.shows_trouble(each)
            for each in resources
        )
        and not any(map(dialect.upgrade_state, world.nodes().values()))
        and not any(map(dialect.is_unnoticed, world.nodes().values()))
        and not any(map(is_deleting, world.all(POD)))
        and not any(missing_pods(state))
    )


def _driver_changes(state: State, node: str) -> bool:
    if (found := state.world.nodes().get(node)) is None:
        return False
    running = {_software(pod["spec"]) for pod in operands.pods_of(state, DRIVER)[node]}
    selecting = operands.selecting(state, DRIVER, found)
    to_come = {_software(each["spec"]["template"]["spec"]) for each in selecting}
    return bool(running) and running != to_come


def _software(pod_spec: Obj) -> str:
    containers = (*pod_spec.get("initContainers", ()), *pod_spec["containers"])
    volumes = [v for v in dig(pod_spec, "volumes", default=()) if "projected" not in v]
    fields = [[each.get(key) for key in ("image", "env", "args")] for each in containers]
    return json.dumps([volumes, fields], sort_keys=True)
