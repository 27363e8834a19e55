"""Claims about the requests that the operator and its operands make of the API server."""

from collections import defaultdict
from collections.abc import Iterator
from functools import partial

from gpu_conformance.checks import spans
from gpu_conformance.checks.claim import Problem, Span, State, checker
from gpu_conformance.checks.clock import HealthyClock
from gpu_conformance.fleet.model import WORKLOAD_LABELS, GpuNode, Wanted
from gpu_conformance.history import notes
from gpu_conformance.history.audit import DENIED, describe_request, is_write
from gpu_conformance.history.entries import Entry
from gpu_conformance.kube import objects
from gpu_conformance.kube.kinds import CONFIG_MAP, DEPLOYMENT, NODE, POD

# Codes up to 409 occur in a no-op reconcile. Higher ones are failures, so their retries are no
# write loop.
_CONFLICT = 409
# A write loop goes on after the operator's reaction time, in which it may work off its queue. It
# is so many writes to one object while all is settled, or late writes in so many passes.
_MANY_WRITES, _LATE_PASSES = 12, 3


@checker("no_request_is_denied", in_full=True)
def no_request_is_denied(span: Span) -> Iterator[Problem]:
    return _denials(span, of_events=False)


@checker("no_event_is_denied", in_full=True)
def no_event_is_denied(span: Span) -> Iterator[Problem]:
    return _denials(span, of_events=True)


@checker("rights_are_granted", in_full=True)
def rights_are_granted(state: State) -> Iterator[Problem]:
    """The API server allows each operand what the target file says that it does."""
    for each in state.examine(state.note(notes.ACCESS_REVIEWS), "a right to review"):
        if not each["allowed"]:
            text = "{operand} to {verb} {resource}: its account {account} is not allowed to"
            yield Problem(text.format_map(each))


@checker("rights_are_withheld", in_full=True)
def rights_are_withheld(state: State) -> Iterator[Problem]:
    for each in state.examine(state.note(notes.ACCESS_REVIEWS), "a right to review"):
        if each["allowed"]:
            yield Problem(
                "{operand}: its account {account} may {verb} all {resource}".format_map(each)
            )


@checker("writes_only_its_own", in_full=True)
def writes_only_its_own(span: Span) -> Iterator[Problem]:
    """It may write to nodes and the release's namespace, and evict pods, whoever made those."""
    inputs = spans.rule_inputs(span)
    theirs = {
        (plural, namespace, name)
        for plural, namespace, name in inputs["there_before"]
        if plural != NODE.plural and not (plural == "namespaces" and name in inputs["namespaces"])
    }
    for entry, phase in spans.with_phases(span):
        if entry.is_note(notes.FOREIGN_OBJECTS):
            theirs |= set(map(tuple, entry.data["value"]))
        elif (pod := entry.object_of(POD.name)) and objects.has_labels(pod, WORKLOAD_LABELS):
            theirs.add((POD.plural, *objects.key_of(pod)))
        elif is_write(entry) and entry.data["code"] < 300 and phase != "older":
            request = entry.data
            target = (request["resource"].partition("/")[0], request["namespace"], request["name"])
            if target in theirs and not spans.removes_pod(entry):
                text = f"{request['user']} did {request['verb']} {_target(entry)}"
                yield Problem(f"{text}, which someone else made")
    spans.examine_audit_log(span)


@checker("rests_once_settled", in_full=True)
def rests_once_settled(span: Span) -> Iterator[Problem]:
    """While all runs and is ready, and nothing is done to it, no object is written in a loop."""
    reaction, clock = spans.rule_inputs(span)["reaction"], HealthyClock(span.entries)
    writes: dict[tuple[str, str], list[float]] = defaultdict(list)
    changed_at, disturbed_at, loops = 0.0, 0.0, set[str]()
    for entry, state in span.states():
        if entry.type in ("action", "aid") or entry.object_of(POD.name, CONFIG_MAP.name):
            changed_at = disturbed_at = entry.t
            writes.clear()
        elif entry.type == "object":
            # The writes stay counted, since the operator's own flapping changes objects too.
            changed_at = entry.t
        elif is_write(entry) and state.world.notes.get(notes.PHASE) == "present":
            if entry.data["code"] > _CONFLICT or not _is_settled(state):
                changed_at = disturbed_at = entry.t
                writes.clear()
            elif _target(entry) not in loops:
                times = writes[entry.data["verb"], _target(entry)]
                times.append(entry.t)
                # The writes of one pass fall into the same half of a reaction time.
                halves = {int(2 * clock.between(changed_at, t) / reaction) for t in times}
                is_late = clock.between(disturbed_at, entry.t) >= reaction
                if (is_late and len(times) >= _MANY_WRITES) or len(halves - {0, 1}) >= _LATE_PASSES:
                    loops.add(_target(entry))
    for name in sorted(loops):
        yield Problem(f"{name} is written again and again, although all is settled")
    spans.examine_audit_log(span)


@checker("acts_alone")
def acts_alone(span: Span, deployment: str) -> Iterator[Problem]:
    requests = (each.data for each in (*span.earlier, *span.entries) if each.type == "audit")
    leaders = {r["user"] for r in requests if r["resource"] == "leases" and r["code"] < 300}
    own = [
        each for each in span.at_end().world.all(DEPLOYMENT) if objects.name_of(each) == deployment
    ]
    for each in span.examine(own, "the operator's Deployment"):
        replicas, strategy = each["spec"]["replicas"], each["spec"]["strategy"]
        surges = strategy["type"] != "Recreate" and strategy["rollingUpdate"]["maxSurge"] not in (
            0,
            "0%",
        )
        if (replicas > 1 or surges) and objects.account_of(each) not in leaders:
            how = f"has {replicas} replicas" if replicas > 1 else "starts a new pod beside the old"
            yield Problem(f"Deployment {deployment} {how}, and the operator holds no Lease", [each])
    spans.examine_audit_log(span)


@checker("nothing_is_written")
def nothing_is_written(span: Span) -> Iterator[Problem]:
    """The operator writes no object but Leases and Events."""
    if written := set(map(_target, filter(is_write, span.entries))):
        kinds = sorted({name.partition(" ")[0] for name in written})
        yield Problem(f"the operator wrote to {len(written)} objects: {', '.join(kinds)}")
    spans.examine_audit_log(span)


@checker("nodes_are_not_written")
def nodes_are_not_written(span: Span, nodes: list[str]) -> Iterator[Problem]:
    requests = (entry.data for entry in span.entries if is_write(entry))
    written = {r["name"] for r in requests if r["resource"].partition("/")[0] == NODE.plural}
    if touched := sorted(written.intersection(span.examine(nodes, "a node"))):
        yield Problem(f"the operator also wrote to {', '.join(touched)}")
    spans.examine_audit_log(span)


def _target(entry: Entry) -> str:
    name = "/".join(filter(None, (entry.data["namespace"], entry.data["name"])))
    return f"{entry.data['resource']} {name}".strip()


def _denials(span: Span, of_events: bool) -> Iterator[Problem]:
    denied = {
        describe_request(entry.data)
        for entry, phase in spans.with_phases(span)
        if entry.type == "audit" and entry.data["code"] == DENIED and phase == "present"
        if (entry.data["resource"] == "events") == of_events
    }
    yield from (Problem(f"the API server forbade {request}") for request in sorted(denied))
    spans.examine_audit_log(span)


def _is_settled(state: State) -> bool:
    """It is asked at every write, so it looks again only at the nodes that have changed."""
    configs = (each for each in state.configs if each.in_force)
    if not state.in_force() or any(each.ready is False or each.trouble for each in configs):
        return False
    # An operator may try a spec that it has refused again and again.
    if any(each.refuses for each in state.configs):
        return False
    served = [(each, set(map(objects.uid_of, state.serving(each)))) for each in state.wanted]
    return not state.by_node("unsettled", partial(_is_unsettled, state, served), served)


def _is_unsettled(
    state: State, served: list[tuple[Wanted, set[str]]], node: GpuNode
) -> bool | None:
    name, pods = node.name, state.world.pods_on(node.name)
    running = (pod for pod in pods if objects.is_ready(pod) and not objects.is_finished(pod))
    ready = {objects.controller_of(pod).get("uid") for pod in running}
    runs = (
        owners & ready if w.has_pods else node.runs() for w, owners in served if name in w.nodes
    )
    is_busy = node.upgrade or node.is_unnoticed or any(map(objects.is_deleting, pods))
    return True if is_busy or not all(runs) else None
