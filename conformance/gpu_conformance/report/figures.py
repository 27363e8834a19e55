"""Where a run's time went, and what the operator cost. No verdict rests on these."""

from collections.abc import Sequence
from statistics import median_low

from gpu_conformance.cluster import meter
from gpu_conformance.fleet.vendor import vendor_named
from gpu_conformance.history import actions, notes
from gpu_conformance.history.entries import Entry, History
from gpu_conformance.kube.kinds import POD
from gpu_conformance.kube.objects import account_of, is_pod_of
from gpu_conformance.report.document import OperatorFigures, Scenario, TimeSpent

_PARTS = ("control_plane", "operator", "harness")


def time_spent(history: History) -> TimeSpent | None:
    if not (note := _note(history, meter.NOTE)):
        return None
    used = {part: note.data["value"][part] for part in _PARTS}
    return TimeSpent(**used, waiting=round(max(0, note.t - sum(used.values())), 2))


def operator_figures(history: History, deployment: str) -> OperatorFigures | None:
    installs = [
        each for each in history.of_type("action") if each.data["verb"] == actions.Install.verb
    ]
    if not installs or not (ready := _note(history, notes.FIRST_READY)):
        return None
    kinds = [kind.name for kind in (POD, *vendor_named(history.header.dialect).kinds.values())]
    span = history.entries[installs[0].n : ready.n]
    changes = [entry for entry in span if entry.object_of(*kinds)]
    accounts = {account_of(pod) for e in changes if is_pod_of(pod := e.data["object"], deployment)}
    writes = sum(
        each.type == "audit" and each.data["user"] in accounts and each.data["code"] != 403
        for each in span
    )
    nodes, usage = ready.data["value"], _note(history, meter.NOTE)
    if not changes or not nodes:
        return None
    return OperatorFigures(
        nodes=nodes,
        # The scenario may have noticed only some time after the last change.
        seconds_to_ready=round(changes[-1].t - installs[0].t, 1),
        writes_per_node=round(writes / nodes, 1) if writes else None,
        peak_memory_mib=(round(usage.data["value"]["operator_peak_mib"]) or None)
        if usage
        else None,
    )


def total_time(scenarios: Sequence[Scenario]) -> TimeSpent | None:
    spent = [each.time.model_dump() for each in scenarios if each.time]
    totals = {part: round(sum(each[part] for each in spent), 1) for part in TimeSpent.model_fields}
    return TimeSpent(**totals) if spent else None


def typical_figures(scenarios: Sequence[Scenario]) -> OperatorFigures | None:
    """Of the installs on the most nodes, the one whose time to ready is the median."""
    measured = [each.operator for each in scenarios if each.operator]
    if not measured:
        return None
    most = max(each.nodes for each in measured)
    by_time = {each.seconds_to_ready: each for each in measured if each.nodes == most}
    return by_time[median_low(each.seconds_to_ready for each in measured if each.nodes == most)]


def _note(history: History, name: str) -> Entry | None:
    return next(iter(history.notes(name)), None)
