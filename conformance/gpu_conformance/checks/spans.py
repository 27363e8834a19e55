"""What the checkers of a whole span read beside its objects."""

from collections.abc import Iterator

from gpu_conformance.checks.claim import NotArisen, Span
from gpu_conformance.fleet.model import MADE_BY_SCENARIO
from gpu_conformance.history import notes
from gpu_conformance.history.actions import RunWorkload
from gpu_conformance.history.entries import Entry
from gpu_conformance.kube.kinds import DAEMON_SET
from gpu_conformance.kube.objects import Obj, annotations_of, labels_of, uid_of


def rule_inputs(span: Span) -> Obj:
    for entry in reversed(span.entries):
        if entry.is_note(notes.RULE_INPUTS):
            return dict(entry.data["value"])
    raise NotArisen(f"the scenario took no note '{notes.RULE_INPUTS}'")


def with_phases(span: Span) -> Iterator[tuple[Entry, notes.Phase]]:
    phase: notes.Phase = "present"
    for entry in span.entries:
        phase = entry.data["value"] if entry.is_note(notes.PHASE) else phase
        yield entry, phase


def examine_audit_log(span: Span) -> None:
    """Silence counts only in an audit log that has been seen to work."""
    requests = [entry for entry in span.entries if entry.type == "audit"]
    earlier = [entry for entry in span.earlier if entry.type == "audit"]
    span.examine(requests or earlier, "a request in the audit log")
    known = {uid_of(each): _written_part(each) for each in span.before.all(DAEMON_SET) if earlier}
    for entry in () if requests else span.entries:
        obj = entry.object_of(DAEMON_SET.name)
        is_operators = obj and MADE_BY_SCENARIO not in labels_of(obj)
        if obj and is_operators and known.get(uid_of(obj)) != _written_part(obj):
            raise NotArisen("DaemonSets were written, yet the audit log shows no request")


def removes_pod(entry: Entry) -> bool:
    request = (entry.data["verb"], entry.data["resource"])
    return request in (("delete", "pods"), ("create", "pods/eviction"))


def starts_workload(entry: Entry) -> bool:
    return entry.type == "action" and entry.data["verb"] == RunWorkload.verb


def _written_part(obj: Obj) -> object:
    return obj["spec"], labels_of(obj), annotations_of(obj)
