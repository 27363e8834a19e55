"""Claims that hold of every scenario's whole history. `scenario.invariants` puts them on record."""

import json
from collections import Counter, defaultdict
from collections.abc import Iterator
from functools import partial
from typing import Literal

from gpu_conformance.checks import operands
from gpu_conformance.checks.claim import NotArisen, Problem, Span, State, about_span, as_one
from gpu_conformance.checks.clock import SLOWEST_ROUND, HealthyClock
from gpu_conformance.dialects.base import DRIVER, WORKLOAD_LABELS, Wanted
from gpu_conformance.history.entries import Entry, History
from gpu_conformance.history.world import describe_request
from gpu_conformance.kube.kinds import CONFIG_MAP, DAEMON_SET, NODE, POD
from gpu_conformance.kube.objects import (
    Obj,
    controller_of,
    dig,
    has_labels,
    is_deleting,
    is_finished,
    is_pod_of,
    is_ready,
    key_of,
    name_of,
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
# What a backend may read beside its watches.
AUDIT_LOG, OPERATOR_LOG = "audit log", "operator's log"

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
    """Restarts from before the span do not count, nor does one for each reboot of its node."""
    deployment, reboots = _setting(span)["deployment"], _reboots(span)
    restarts = {uid_of(pod): restarts_of(pod) for pod in span.before.all(POD)}
    excused = Counter[str]()
    problems, starved_at = [], -float("inf")
    for entry, phase in _with_phases(span):
        if entry.type == "beat":
            if entry.t - entry.data["began"] > SLOWEST_ROUND * entry.data.get("slowness", 1):
                starved_at = entry.t
        elif entry.type == "note" and entry.data["name"] == CRASH_REPORTS and phase == "present":
            problems += [Problem(f"the operator logged: {text}") for text in entry.data["value"]]
        elif entry.type == "object" and is_pod_of(pod := entry.data["object"], deployment):
            uid = uid_of(pod)
            new, restarts[uid] = restarts_of(pod) - restarts.get(uid, 0), restarts_of(pod)
            by_reboot = min(new, reboots[node_of(pod)] - excused[uid])
            excused[uid] += by_reboot
            if new > by_reboot and phase == "present":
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
            if object_written(entry) in loops:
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
    specs: dict[str, Obj] = {}
    evicted, excused, needless = (set[tuple[str, str]]() for _ in range(3))
    for entry, state in span.states():
        if entry.type == "action":
            needless |= evicted - excused
        elif entry.type == "object" and entry.data["object"]["kind"] in (POD.name, DAEMON_SET.name):
            if has_labels(obj := entry.data["object"], WORKLOAD_LABELS):
                seen[key_of(obj)] = obj
            # A DaemonSet's counts change with every pod, and say nothing of the driver to come.
            if obj["kind"] == DAEMON_SET.name:
                before, specs[uid_of(obj)] = specs.get(uid_of(obj)), obj["spec"]
                is_new = entry.data["gone"] or before != obj["spec"]
                concerned = seen.keys() - excused if is_new else set()
            else:
                concerned = seen.keys() & {key_of(obj)}
            excused |= {key for key in concerned if _driver_changes(state, node_of(seen[key]))}
        elif is_write(entry) and entry.data["code"] < 300 and _removes_pod(entry):
            key = (entry.data["namespace"], entry.data["name"])
            if key in seen and state.world.notes.get(PHASE) != "older":
                evicted.add(key)
                if _driver_changes(state, node_of(seen[key])):
                    excused.add(key)
    text = "was evicted, although its driver stays the same"
    pods = (seen[key] for key in sorted(needless | (evicted - excused)))
    return as_one(Problem(f"the GPU workload on {node_of(pod)} {text}", [pod]) for pod in pods)


# Every scenario that has an operator records them all, on every backend and so at every grade.
INVARIANTS = {
    "CRASH-001": never_crashes(),
    "RBAC-001": no_request_is_denied(),
    "RBAC-002": no_event_is_denied(),
    "OWN-001": writes_only_its_own(),
    "LOAD-001": rests_once_settled(),
    "DISR-001": evicts_only_for_need(),
}


def missing_evidence(history: History, id_: str) -> str | None:
    """Why this history could not have shown every breach of the invariant, if it could not."""
    notes = (note.data for note in history.of_type("note"))
    for setting in (note["value"] for note in notes if note["name"] == SETTING):
        # Release 0.2.0 recorded invariants only where it read both logs.
        read = setting.get("logs_read", [AUDIT_LOG, OPERATOR_LOG])
        if (needed := OPERATOR_LOG if id_ == "CRASH-001" else AUDIT_LOG) not in read:
            return f"needs the {needed}, which this backend does not read"
        objects = (entry.data["object"] for entry in history.of_type("object"))
        if id_ == "CRASH-001" and not any(is_pod_of(o, setting["deployment"]) for o in objects):
            return f"no pod of the Deployment {setting['deployment']} is on record"
    return None


def _reboots(span: Span) -> Counter[str]:
    """By node, over the whole span: a pod's restart may be reported before the new boot id."""
    changed = (entry.data["object"] for entry in span.entries if entry.type == "object")
    boots = {
        (name_of(obj), boot)
        for obj in (*span.before.all(NODE), *changed)
        if obj["kind"] == NODE.name and (boot := dig(obj, "status", "nodeInfo", "bootID"))
    }
    names = [name for name, _ in boots]
    return Counter(names) - Counter(set(names))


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
    """It is asked at every write, so it looks again only at the nodes that have changed."""
    dialect, world = state.dialect, state.world
    resources = [dialect.policy(world), *world.all(dialect.driver_kind)]
    if not all(r and dialect.says_ready(r) and not dialect.shows_trouble(r) for r in resources):
        return False
    served = [(each, set(map(uid_of, operands.serving(state, each)))) for each in state.wanted]
    return not world.findings("unsettled", partial(_is_unsettled, state, served), given=served)


def _is_unsettled(state: State, served: list[tuple[Wanted, set[str]]], name: str) -> bool | None:
    node, pods = state.world.get(NODE, name), state.world.pods_on(name)
    if node and (state.dialect.upgrade_state(node) or state.dialect.is_unnoticed(node)):
        return True
    ready = {controller_of(p).get("uid") for p in pods if is_ready(p) and not is_finished(p)}
    lacks_a_pod = any(name in wanted.nodes and not owners & ready for wanted, owners in served)
    return lacks_a_pod or any(map(is_deleting, pods)) or None


def _driver_changes(state: State, node: str) -> bool:
    if (found := state.world.get(NODE, node)) is None:
        return False
    running = {_software(pod["spec"]) for pod in operands.pods_on(state, node, DRIVER)}
    selecting = operands.selecting(state, DRIVER, found)
    to_come = {_software(each["spec"]["template"]["spec"]) for each in selecting}
    return bool(running) and running != to_come


def _software(pod_spec: Obj) -> str:
    containers = (*pod_spec.get("initContainers", ()), *pod_spec["containers"])
    volumes = [v for v in dig(pod_spec, "volumes", default=()) if "projected" not in v]
    fields = [[each.get(key) for key in ("image", "env", "args")] for each in containers]
    return json.dumps([volumes, fields], sort_keys=True)
