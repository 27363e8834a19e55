"""The end of every scenario: the cluster is left to settle, and the rules are put on record."""

from collections.abc import Callable
from dataclasses import asdict

from gpu_conformance.checks.catalogue import catalogue
from gpu_conformance.checks.rules import AUDIT_LOG, OPERATOR_LOG, RULES
from gpu_conformance.history import notes
from gpu_conformance.history.entries import Expectation
from gpu_conformance.scenario.chart import NAMESPACE
from gpu_conformance.scenario.context import ScenarioContext


def bring_to_rest(context: ScenarioContext, note_fresh_install: Callable[[], None]) -> None:
    if context.monitor.since is None:
        return
    # What the rules find after such a failure is reported under its id, so waiting adds nothing.
    failed = (catalogue().get(id_) for id_ in context.failed)
    is_decided = any(each and each.level == "MUST" and not each.judges for each in failed)
    while context.holds and not is_decided:
        context.holds[-1]()
    note_inputs(context)
    if not is_decided:
        note_fresh_install()
    claims = {id_: rule.claim for id_, rule in RULES.items() if rule.mode == "at rest"}
    context.expect_at_rest(claims, waits=not is_decided)


def record(context: ScenarioContext) -> None:
    """The rules that are about the whole history."""
    if (since := context.monitor.since) is None:
        return
    context.monitor.read_log()
    context.recorder.catch_up_on_requests()
    note_inputs(context)
    end = context.check_cluster()
    for id_, rule in RULES.items():
        if rule.mode == "throughout":
            expectation = Expectation(id_, rule.mode, rule.claim.checker, {}, since.n, end.n, 0, 0)
            context.recorder.add("expect", **asdict(expectation))


def note_inputs(context: ScenarioContext) -> None:
    backend, recorder = context.backend, context.recorder
    written = {
        (entry.data["resource"].partition("/")[0], entry.data["namespace"], entry.data["name"])
        for entry in recorder.history().of_type("audit")
    }
    logs = {AUDIT_LOG: backend.audit_log, OPERATOR_LOG: backend.live_log or backend.fetch_log}
    inputs = {
        "deployment": context.monitor.deployment,
        "namespaces": [context.target.file.namespace, NAMESPACE],
        "logs_read": [name for name, source in logs.items() if source],
        "is_shared": backend.own_nodes is not None,
        "reaction": context.timeouts.reaction,
        "status": context.timeouts.deadlines["status"],
        "startup": context.timeouts.deadlines["startup"],
        # The objects that were written to and that the cluster had before the scenario.
        "there_before": sorted(each for each in written if backend.baseline.had(*each)),
    }
    recorder.note(notes.RULE_INPUTS, inputs)
