"""Reading the fields that Kubernetes objects have in common."""

import time
from collections.abc import Iterable, Mapping
from datetime import datetime
from functools import lru_cache
from typing import Any

Obj = dict[str, Any]
# For operands whose pods no label tells apart.
FIRST_CONTAINER = "gpu-conformance/first-container"


def dig(obj: Any, *path: str, default: Any = None) -> Any:
    """The value at `path`, or `default` where any step is absent or null."""
    for key in path:
        obj = obj.get(key) if isinstance(obj, dict) else None
    return default if obj is None else obj


def name_of(obj: Obj) -> str:
    return str(obj["metadata"]["name"])


def namespace_of(obj: Obj) -> str:
    return str(obj["metadata"].get("namespace") or "")


def key_of(obj: Obj) -> tuple[str, str]:
    return namespace_of(obj), name_of(obj)


def uid_of(obj: Obj) -> str:
    return str(obj["metadata"]["uid"])


def version_of(obj: Obj) -> int:
    return int(obj["metadata"]["resourceVersion"])


def labels_of(obj: Obj) -> dict[str, str]:
    return obj["metadata"].get("labels") or {}


def annotations_of(obj: Obj) -> dict[str, str]:
    return obj["metadata"].get("annotations") or {}


def has_labels(obj: Obj, wanted: Mapping[str, str]) -> bool:
    return wanted.items() <= labels_of(obj).items()


def is_marked(workload: Obj, wanted: Mapping[str, str]) -> bool:
    """As `has_labels`, where the key FIRST_CONTAINER stands for that container's name."""
    if FIRST_CONTAINER not in wanted:
        return has_labels(workload, wanted)
    first = {FIRST_CONTAINER: pod_spec_of(workload)["containers"][0]["name"]}
    return wanted.items() <= (labels_of(workload) | first).items()


def controller_of(obj: Obj) -> Obj:
    """The controlling owner's reference; empty if there is none."""
    owners: Iterable[Obj] = obj["metadata"].get("ownerReferences") or ()
    for owner in owners:
        if owner.get("controller"):
            return owner
    return {}


def is_pod_of(pod: Obj, deployment: str) -> bool:
    """Whether a ReplicaSet of that Deployment owns the pod. Labels may differ by revision."""
    owner = controller_of(pod)
    is_replica = owner.get("kind") == "ReplicaSet"
    return is_replica and owner["name"].rpartition("-")[0] == deployment


def pod_spec_of(workload: Obj) -> Obj:
    """Of a pod, or of the pods that an object such as a DaemonSet makes."""
    spec: Obj = dig(workload, "spec", "template", "spec") or workload["spec"]
    return spec


def containers_of(workload: Obj) -> list[Obj]:
    """In the order in which they start, so with init containers first."""
    spec = pod_spec_of(workload)
    return [*(spec.get("initContainers") or ()), *spec["containers"]]


def image_of(workload: Obj) -> str:
    return str(pod_spec_of(workload)["containers"][0]["image"])


def account_of(workload: Obj) -> str:
    """The user as whom its pods make their requests."""
    name = pod_spec_of(workload).get("serviceAccountName") or "default"
    return f"system:serviceaccount:{namespace_of(workload)}:{name}"


def taints_of(node: Obj) -> list[Obj]:
    return list(dig(node, "spec", "taints", default=()))


def has_container(pod_spec: Obj, name: str) -> bool:
    return any(each.get("name") == name for each in pod_spec["containers"])


def is_deleting(obj: Obj) -> bool:
    return bool(obj["metadata"].get("deletionTimestamp"))


def condition(obj: Obj, kind: str) -> str | None:
    conditions = dig(obj, "status", "conditions", default=())
    return next((each["status"] for each in conditions if each["type"] == kind), None)


def is_ready(obj: Obj) -> bool:
    """For a node or a pod. A pod that is ending no longer counts, whatever its condition says."""
    return condition(obj, "Ready") == "True" and not is_deleting(obj)


def is_finished(pod: Obj) -> bool:
    return dig(pod, "status", "phase") in ("Succeeded", "Failed")


def pod_stage(pod: Obj) -> str:
    if is_deleting(pod):
        return "ending"
    if condition(pod, "Ready") == "True":
        return "ready"
    phase = str(dig(pod, "status", "phase", default="Pending")).lower()
    return "running but not ready" if phase == "running" else phase


def boot_id_of(node: Obj) -> str:
    return str(dig(node, "status", "nodeInfo", "bootID", default=""))


def is_cordoned(node: Obj) -> bool:
    return bool(dig(node, "spec", "unschedulable"))


def node_of(pod: Obj) -> str:
    """The pod's node, or the node that a DaemonSet made it for; empty if neither."""
    if bound := pod["spec"].get("nodeName"):
        return str(bound)
    for term in required_node_terms(pod["spec"]):
        for field in term.get("matchFields") or ():
            if field["key"] == "metadata.name" and field["operator"] == "In":
                return str(field["values"][0])
    return ""


def required_node_terms(pod_spec: Obj) -> list[Obj]:
    required = "requiredDuringSchedulingIgnoredDuringExecution"
    return list(
        dig(pod_spec, "affinity", "nodeAffinity", required, "nodeSelectorTerms", default=())
    )


def restarts_of(pod: Obj) -> int:
    statuses = dig(pod, "status", "containerStatuses", default=())
    return max((status["restartCount"] for status in statuses), default=0)


def timestamp() -> str:
    return _timestamp(int(time.time()))


@lru_cache(maxsize=1)
def _timestamp(second: int) -> str:
    return time.strftime("%Y-%m-%dT%H:%M:%SZ", time.gmtime(second))


def seconds_of(moment: str) -> float:
    """One of Kubernetes' timestamps, in seconds since the epoch."""
    return datetime.fromisoformat(moment).timestamp()


def merged(base: Mapping[str, Any], *layers: Mapping[str, Any]) -> Obj:
    """Later layers win; mappings merge key by key, as helm values do."""
    result = dict(base)
    for layer in layers:
        for key, value in layer.items():
            both_mappings = isinstance(value, Mapping) and isinstance(result.get(key), Mapping)
            result[key] = merged(result[key], value) if both_mappings else value
    return result
