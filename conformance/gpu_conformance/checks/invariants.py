"""The requirements that are judged on the whole history of every scenario with an operator."""

from gpu_conformance.checks.claims import crashes, disruption, requests
from gpu_conformance.history import notes
from gpu_conformance.history.entries import History

# What a backend may read beside its watches.
AUDIT_LOG, OPERATOR_LOG = "audit log", "operator's log"

INVARIANTS = {
    "CRASH-001": crashes.never_crashes(),
    "RBAC-001": requests.no_request_is_denied(),
    "RBAC-002": requests.no_event_is_denied(),
    "OWN-001": requests.writes_only_its_own(),
    "LOAD-001": requests.rests_once_settled(),
    "DISR-001": disruption.evicts_only_for_need(),
}


def missing_evidence(history: History, id_: str) -> str | None:
    """Why this backend could not have shown every breach of the invariant, if it could not."""
    needed = OPERATOR_LOG if id_ == "CRASH-001" else AUDIT_LOG
    # Release 0.2.0 recorded invariants only where it read both logs, and did not list them.
    for note in history.notes(notes.INVARIANT_INPUTS):
        if needed not in note.data["value"].get("logs_read", [needed]):
            return f"needs the {needed}, which this backend does not read"
    return None
