"""Following the API server's audit log for the writes and denials of ServiceAccounts."""

from collections.abc import Iterator
from pathlib import Path

from gpu_conformance.kube import fast_json
from gpu_conformance.kube.objects import Obj, dig
from gpu_conformance.node.surroundings import IDLE_USER_AGENT

_READS = ("get", "list", "watch")

# Controllers and kind's storage run under these accounts; the operator never does.
_CLUSTERS_OWN = [f"system:serviceaccounts:{each}" for each in ("kube-system", "local-path-storage")]
AUDIT_POLICY = {
    "apiVersion": "audit.k8s.io/v1",
    "kind": "Policy",
    "omitStages": ["RequestReceived", "ResponseStarted"],
    "rules": [
        {"level": "None", "userGroups": _CLUSTERS_OWN},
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
    if (event["verb"] in _READS and code != 403) or event.get("userAgent") == IDLE_USER_AGENT:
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
