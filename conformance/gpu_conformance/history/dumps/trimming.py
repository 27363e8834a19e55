"""Cutting objects down to what checkers read. The rest is most of a dump, and nobody's business."""

from typing import Any

from gpu_conformance.kube.objects import Obj

_METADATA = dict.fromkeys(
    ("name", "namespace", "uid", "labels", "ownerReferences", "generation"), True
) | {"creationTimestamp": True, "deletionTimestamp": True}
_CONDITIONS = dict.fromkeys(("type", "status", "lastTransitionTime", "lastHeartbeatTime"), True)
_CONTAINERS = {"name": True, "image": True}
_RUN = {"startedAt": True, "finishedAt": True}
_STATUSES = _CONTAINERS | dict.fromkeys(("ready", "restartCount", "containerID", "imageID"), True)
_STATUSES_IN_FULL = _STATUSES | {"state": {"running": _RUN}, "lastState": {"terminated": _RUN}}
_POD_SPEC = {"nodeName": True, "restartPolicy": True, "serviceAccountName": True}
_KEPT: dict[str, Obj] = {
    "Pod": {
        "metadata": _METADATA,
        "spec": _POD_SPEC | {"affinity": {"nodeAffinity": True}, "containers": _CONTAINERS},
        "status": {
            "phase": True,
            "conditions": _CONDITIONS,
            "containerStatuses": _STATUSES_IN_FULL,
        },
    },
    "Node": {
        "metadata": _METADATA | {"annotations": True},
        "spec": {"taints": True, "unschedulable": True},
        "status": {"capacity": True, "allocatable": True, "nodeInfo": True}
        | {"conditions": _CONDITIONS},
    },
}
_OF_OTHERS = {"metadata": _METADATA | {"annotations": True}, "spec": True, "status": True}


def trimmed(obj: Obj) -> Obj:
    kept: Obj = _only(obj, {"apiVersion": True, "kind": True, **_KEPT.get(obj["kind"], _OF_OTHERS)})
    return kept


def _only(value: Any, fields: Any) -> Any:
    if fields is True:
        return value
    if isinstance(value, list):
        return [_only(each, fields) for each in value]
    if isinstance(value, dict):
        return {key: _only(value[key], inner) for key, inner in fields.items() if key in value}
    return value
