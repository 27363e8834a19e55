"""Following the API server's audit log for the writes and denials of ServiceAccounts."""

from collections.abc import Iterator
from pathlib import Path

from gpu_conformance.history.entries import Entry
from gpu_conformance.kube import fast_json
from gpu_conformance.kube.objects import Obj, dig
from gpu_conformance.node.surroundings import IDLE_USER_AGENT

_READS = ("get", "list", "watch")

DENIED = 403
# Writes that keep nothing, or that go on for ever by design.
_ROUTINE = ("leases", "events", "tokenreviews", "subjectaccessreviews", "selfsubjectaccessreviews")
# The cluster's own programs are told by user agent, as the operator may run in kube-system too.
_NEVER_THE_OPERATORS = (
    *(
        "kube-controller-manager/",
        "kube-proxy/",
        "coredns/",
        "kindnetd/",
        "local-path-provisioner/",
    ),
    IDLE_USER_AGENT,
)
AUDIT_POLICY = {
    "apiVersion": "audit.k8s.io/v1",
    "kind": "Policy",
    "omitStages": ["RequestReceived", "ResponseStarted"],
    "rules": [
        {"level": "Metadata", "userGroups": ["system:serviceaccounts"]},
        {"level": "None"},
    ],
}


class AuditTail:
    """Starts at the log's present end."""

    def __init__(self, log: Path) -> None:
        self._log = log
        self._offset = log.stat().st_size if log.exists() else 0

    def read(self) -> Iterator[Obj]:
        if not self._log.exists():
            return
        with self._log.open("rb") as log:
            log.seek(self._offset)
            lines = log.readlines()
        for line in lines:
            if not line.endswith(b"\n"):
                return
            self._offset += len(line)
            # We may have started in the middle of a line.
            if line.startswith(b'{"kind":"Event"') and (entry := _summary(fast_json.loads(line))):
                yield entry


def _summary(event: Obj) -> Obj | None:
    code = dig(event, "responseStatus", "code", default=0)
    is_others = event.get("userAgent", "").startswith(_NEVER_THE_OPERATORS)
    if is_others or (event["verb"] in _READS and code != DENIED):
        return None
    target = event.get("objectRef") or {"resource": event["requestURI"].partition("?")[0]}
    resource = "/".join(filter(None, (target.get("resource"), target.get("subresource"))))
    # For a cluster-wide object, the log repeats any namespace that the request's body had.
    namespace = target.get("namespace", "")
    is_in_it = (
        f"/namespaces/{namespace}/" in event["requestURI"]
        and target.get("resource") != "namespaces"
    )
    return {
        "user": event["user"]["username"],
        "verb": event["verb"],
        "resource": resource,
        "namespace": namespace if is_in_it else "",
        "name": target.get("name", ""),
        "code": code,
    }


def is_write(entry: Entry) -> bool:
    """Also one that failed or changed nothing, since the API server still had to handle it."""
    is_request = entry.type == "audit" and entry.data["code"] != DENIED
    return is_request and entry.data["resource"] not in _ROUTINE


def describe_request(audit: Obj) -> str:
    where = f" in {audit['namespace']}" if audit["namespace"] else ""
    return f"{audit['user']} to {audit['verb']} {audit['resource']}{where}"
