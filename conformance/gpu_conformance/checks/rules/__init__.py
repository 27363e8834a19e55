"""The rules: requirements that are judged on every scenario with an operator, whoever wrote it."""

from dataclasses import dataclass

from gpu_conformance.checks.claim import Claim
from gpu_conformance.checks.claims import crashes, disruption, partitioning, requests
from gpu_conformance.checks.rules import honesty, rest, safety
from gpu_conformance.history import notes
from gpu_conformance.history.entries import History, Mode

# What a backend may read beside its watches.
AUDIT_LOG, OPERATOR_LOG = "audit log", "operator's log"
# A scenario that serves this rule gets a second cluster to be compared with.
AS_FRESH = "RULE-014"


@dataclass(frozen=True)
class Rule:
    claim: Claim
    # One that reads a log sees what no scenario's own claims do.
    log: str | None = None

    @property
    def mode(self) -> Mode:
        return "at rest" if self.claim.is_about_state else "throughout"


RULES = {
    "CRASH-001": Rule(crashes.never_crashes(), OPERATOR_LOG),
    "RBAC-001": Rule(requests.no_request_is_denied(), AUDIT_LOG),
    "RBAC-002": Rule(requests.no_event_is_denied(), AUDIT_LOG),
    "OWN-001": Rule(requests.writes_only_its_own(), AUDIT_LOG),
    "LOAD-001": Rule(requests.rests_once_settled(), AUDIT_LOG),
    "DISR-001": Rule(disruption.evicts_only_for_need(), AUDIT_LOG),
    "RULE-001": Rule(safety.fences_keep_the_limits()),
    "RULE-002": Rule(safety.drivers_change_on_empty_nodes()),
    "RULE-003": Rule(partitioning.repartitions_keep_the_product()),
    "RULE-004": Rule(safety.no_step_churns()),
    "RULE-005": Rule(honesty.status_is_honest()),
    "RULE-006": Rule(rest.operands_are_in_place()),
    "RULE-007": Rule(rest.nothing_is_left_over()),
    "RULE-008": Rule(rest.drivers_are_as_asked()),
    "RULE-009": Rule(rest.upgrades_have_ended()),
    "RULE-010": Rule(rest.gpus_are_advertised()),
    "RULE-011": Rule(rest.marks_are_kept()),
    "RULE-012": Rule(rest.status_has_followed()),
    "RULE-013": Rule(rest.pods_can_run()),
    AS_FRESH: Rule(rest.is_as_a_fresh_install()),
}


def missing_evidence(history: History, id_: str) -> str | None:
    """Why this backend could not have shown every breach of the rule, if it could not."""
    needed = RULES[id_].log
    # Release 0.2.0 recorded rules only where it read both logs, and did not list them.
    for note in history.notes(notes.RULE_INPUTS) if needed else ():
        if needed not in note.data["value"].get("logs_read", [needed]):
            return f"needs the {needed}, which this backend does not read"
    return None
