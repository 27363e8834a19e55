"""Claims that the operator neither crashes nor falls silent."""

from collections import Counter
from collections.abc import Iterator

from gpu_conformance.checks import spans
from gpu_conformance.checks.claim import NotArisen, Problem, Span, State, checker
from gpu_conformance.checks.clock import shows_starvation
from gpu_conformance.history import notes
from gpu_conformance.kube.kinds import CONFIG_MAP, NODE, POD
from gpu_conformance.kube.objects import (
    boot_id_of,
    is_pod_of,
    name_of,
    node_of,
    restarts_of,
    uid_of,
)
from gpu_conformance.node.api_faults import has_struck

# A starved operator loses its leader election within this time, and rightly exits.
_LEASE_SECONDS = 20


@checker("never_crashes", in_full=True)
def never_crashes(span: Span) -> Iterator[Problem]:
    """Restarts from before the span do not count, nor does one for each reboot of its node.

    After an API fault, a process may end and be restarted. It still may not panic.
    """
    deployment, reboots = spans.rule_inputs(span)["deployment"], _reboots(span)
    restarts = {uid_of(p): restarts_of(p) for p in span.before.all(POD) if is_pod_of(p, deployment)}
    excused, starved_at, has_crashed = Counter[str](), -float("inf"), False
    met_a_fault = False
    for entry, phase in spans.with_phases(span):
        met_a_fault |= bool((record := entry.object_of(CONFIG_MAP.name)) and has_struck(record))
        if entry.type == "beat":
            if shows_starvation(entry):
                starved_at = entry.t
        elif entry.is_note(notes.CRASH_REPORTS) and phase == "present":
            has_crashed = True
            yield from (Problem(f"the operator logged: {text}") for text in entry.data["value"])
        elif entry.is_note(notes.FAILING_PROBES) and phase == "present" and not met_a_fault:
            failing = entry.data["value"]
            yield from (Problem(f"the operator does not start, by its {each}") for each in failing)
        elif (pod := entry.object_of(POD.name)) and is_pod_of(pod, deployment):
            uid = uid_of(pod)
            new, restarts[uid] = restarts_of(pod) - restarts.get(uid, 0), restarts_of(pod)
            by_reboot = min(new, reboots[node_of(pod)] - excused[uid])
            excused[uid] += by_reboot
            if new > by_reboot and phase == "present" and not met_a_fault:
                if not has_crashed and entry.t - starved_at < _LEASE_SECONDS:
                    raise NotArisen("the operator restarted while the machine was starved")
                has_crashed = True
                yield Problem("the operator's process ended, and was restarted", [pod])
    if not span.examine(restarts, "a pod of the operator"):
        raise NotArisen(f"no pod of the Deployment {deployment} is on record")


@checker("every_spec_is_answered", in_full=True)
def every_spec_is_answered(state: State) -> Iterator[Problem]:
    """No spec of the sweep brought a crash, or was left neither carried out nor refused."""
    for name, seen in state.examine(state.note(notes.SPEC_TRIALS), "a spec to try").items():
        yield from (Problem(f"{name}: {text}") for text in (*seen["crashes"], *seen["waits"]))


def _reboots(span: Span) -> Counter[str]:
    """By node, over the whole span: a pod's restart may be reported before the new boot id."""
    nodes = (*span.before.all(NODE), *filter(None, (e.object_of(NODE.name) for e in span.entries)))
    boots = {(name_of(node), boot_id_of(node)) for node in nodes}
    names = [name for name, boot in boots if boot]
    return Counter(names) - Counter(set(names))
