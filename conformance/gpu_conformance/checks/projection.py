"""What of an object follows from the specs alone, and not from when or how often it was made."""

import json
from collections.abc import Iterator
from typing import Any

from gpu_conformance.kube.objects import Obj, labels_of

# Kubernetes allots these anew when a Service is made again.
_ALLOTTED = ("clusterIP", "clusterIPs", "nodePort", "healthCheckNodePort")
_RESTARTED_AT = "kubectl.kubernetes.io/restartedAt"
_ABSENT = "absent"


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
