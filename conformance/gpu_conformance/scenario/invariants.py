"""Putting the invariants on record when a scenario ends, over all of its history."""

from dataclasses import asdict

from gpu_conformance.checks.invariants import AUDIT_LOG, INVARIANTS, OPERATOR_LOG
from gpu_conformance.history import notes
from gpu_conformance.history.entries import Expectation
from gpu_conformance.scenario.chart import NAMESPACE
from gpu_conformance.scenario.context import ScenarioContext


def record(context: ScenarioContext) -> None:
    backend, recorder, since = context.backend, context.recorder, context.monitor.since
    if since is None:
        return
    context.monitor.read_log()
    recorder.catch_up_on_requests()
    written = {
        (entry.data["resource"].partition("/")[0], entry.data["namespace"], entry.data["name"])
        for entry in recorder.history().of_type("audit")
    }
    logs = {AUDIT_LOG: backend.audit_log, OPERATOR_LOG: backend.live_log or backend.fetch_log}
    inputs = {
        "deployment": context.monitor.deployment,
        "namespaces": [context.target.file.namespace, NAMESPACE],
        "logs_read": [name for name, source in logs.items() if source],
        "reaction": context.timeouts.reaction,
        # The objects that were written to and that the cluster had before the scenario.
        "there_before": sorted(each for each in written if backend.baseline.had(*each)),
    }
    recorder.note(notes.INVARIANT_INPUTS, inputs)
    end = context.check_cluster()
    for id_, claim in INVARIANTS.items():
        expectation = Expectation(id_, "throughout", claim.checker, {}, since.n, end.n, 0, 0)
        recorder.add("expect", **asdict(expectation))
