"""Following the API server's audit log for the writes and denials of ServiceAccounts."""

from collections.abc import Iterator
from pathlib import Path

from gpu_conformance.kube import fast_json
from gpu_conformance.kube.objects import Obj, dig

_READS = ("get", "list", "watch")

# Controllers run under kube-system's accounts on some clusters; the operator never does.
AUDIT_POLICY = {
    "apiVersion": "audit.k8s.io/v1",
    "kind": "Policy",
    "omitStages": ["RequestReceived", "ResponseStarted"],
    "rules": [
        {"level": "None", "userGroups": ["system:serviceaccounts:kube-system"]},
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
    if event["verb"] in _READS and code != 403:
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
