"""Putting the invariants on record when a scenario ends, over all of its history."""

from dataclasses import asdict

from gpu_conformance.checks.claims.invariants import AUDIT_LOG, INVARIANTS, OPERATOR_LOG, SETTING
from gpu_conformance.history.entries import Expectation
from gpu_conformance.scenario.chart import NAMESPACE
from gpu_conformance.scenario.scene import Scene


def record(scene: Scene) -> None:
    backend, recorder, since = scene.backend, scene.recorder, scene.conduct.since
    if since is None:
        return
    scene.conduct.read_log()
    recorder.catch_up_on_requests()
    written = {
        (entry.data["resource"].partition("/")[0], entry.data["namespace"], entry.data["name"])
        for entry in recorder.history().of_type("audit")
    }
    logs = {AUDIT_LOG: backend.audit_log, OPERATOR_LOG: backend.live_log or backend.fetch_log}
    setting = {
        "deployment": scene.conduct.deployment,
        "namespaces": [scene.target.file.namespace, NAMESPACE],
        "logs_read": [name for name, source in logs.items() if source],
        "reaction": scene.timeouts.reaction,
        # Of the hundreds of objects that the cluster began with, only those that matter.
        "there_before": sorted(each for each in written if backend.baseline.had(*each)),
    }
    recorder.add("note", name=SETTING, value=setting)
    end = scene.check_cluster()
    for id_, claim in INVARIANTS.items():
        expectation = Expectation(id_, "throughout", claim.checker, {}, since.n, end.n, 0, 0)
        recorder.add("expect", **asdict(expectation))
