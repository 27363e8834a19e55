"""What of an object follows from the specs alone, and not from when or how often it was made."""

import json
import re
from collections import Counter
from collections.abc import Collection, Iterator
from typing import Any

from gpu_conformance.fleet.fleet import Fleet
from gpu_conformance.fleet.model import PARTITION_MANAGER
from gpu_conformance.kube.objects import Obj, controller_of, labels_of, name_of, pod_spec_of

# Kubernetes allots these anew when a Service is made again.
_ALLOTTED = ("clusterIP", "clusterIPs", "nodePort", "healthCheckNodePort")
_RESTARTED_AT = "kubectl.kubernetes.io/restartedAt"
_ABSENT = "absent"
# Operators make these of an owner's uid, or of a whole spec.
_DIGEST = re.compile(r"(?<![0-9a-z])[0-9a-f]{6,}(?![0-9a-z])")


def projected(obj: Obj) -> Obj:
    owners = obj["metadata"].get("ownerReferences", ())
    metadata = {
        "labels": labels_of(obj),
        "ownerReferences": [{"kind": each["kind"], "name": each["name"]} for each in owners],
    }
    body = {key: value for key, value in obj.items() if key != "status"}
    if obj["kind"] == "Secret":
        # Values are often generated, and must never reach the evidence.
        body["data"] = dict.fromkeys(obj.get("data", ()), "")
    return dict(_without_allotted(body | {"metadata": metadata}))


def operands_of(fleet: Fleet) -> list[Obj]:
    """Each of the configs' DaemonSets, with the nodes on which it has a pod."""

    def nodes_of(daemon_set: Obj) -> list[str]:
        # An operator may remember that a node's GPUs can be partitioned.
        is_remembered = fleet.operand(daemon_set) == PARTITION_MANAGER
        return [] if is_remembered else sorted(fleet.pods_of([daemon_set]))

    return [{"object": each, "nodes": nodes_of(each)} for each in fleet.managed]


def projected_operands(operands: list[Obj], aside: Collection[str] = ()) -> Obj:
    """By a title that is the same in each installation. Pods on the nodes `aside` do not count."""
    objects = [each["object"] for each in operands]
    titles = [
        f"DaemonSet {without_digests(name_of(each))} of {controller_of(each)['name']}"
        for each in objects
    ]
    counts = Counter(titles)
    return {
        title + f" for {_text(pod_spec_of(obj).get('nodeSelector'))}" * (counts[title] > 1): {
            **without_digests(projected(obj)),
            "the list of its pods' nodes": [name for name in each["nodes"] if name not in aside],
        }
        for title, obj, each in zip(titles, objects, operands, strict=True)
    }


def without_digests(value: Any) -> Any:
    """An image keeps its own."""
    if isinstance(value, dict):
        return {k: v if k == "image" else without_digests(v) for k, v in value.items()}
    if isinstance(value, list):
        return list(map(without_digests, value))
    return _DIGEST.sub("*", value) if isinstance(value, str) else value


def differences(fresh: Any, now: Any, path: str = "") -> Iterator[str]:
    """An empty mapping or list counts as absent. The order of a list of mappings is ignored."""
    fresh, now = _keyed(fresh), _keyed(now)
    if isinstance(fresh, dict) and isinstance(now, dict):
        for key in sorted(fresh.keys() | now.keys()):
            yield from differences(fresh.get(key), now.get(key), f"{path}.{key}".lstrip("."))
    elif fresh != now:
        yield f"{path} is {_text(now)}, not {_text(fresh)}"


def _without_allotted(value: Any) -> Any:
    if isinstance(value, dict):
        kept = (key for key in value if key not in (*_ALLOTTED, _RESTARTED_AT))
        return {key: _without_allotted(value[key]) for key in kept}
    return list(map(_without_allotted, value)) if isinstance(value, list) else value


def _keyed(value: Any) -> Any:
    if value is None or value == []:
        return {}
    if not isinstance(value, list) or not all(isinstance(each, dict) for each in value):
        return value
    named = {str(each["name"]): each for each in value if "name" in each}
    return named if len(named) == len(value) else sorted(value, key=_text)


def _text(value: Any) -> str:
    return _ABSENT if value == {} else json.dumps(value, sort_keys=True)
