"""The fields of a node or pod that a run may change, as one flat mapping.

Flat, so that each is put back by itself, and nobody else's change to a neighbour is lost.
"""

from collections.abc import Mapping
from typing import Any

from gpu_conformance.kube.objects import Obj, annotations_of, dig, labels_of

CORDONED = "spec unschedulable"
Fields = dict[str, Any]


def fields_of(obj: Obj) -> Fields:
    taints = dig(obj, "spec", "taints", default=())
    return {
        **{f"labels {key}": value for key, value in labels_of(obj).items()},
        **{f"annotations {key}": value for key, value in annotations_of(obj).items()},
        **{f"taints {t['key']}:{t['effect']}": t.get("value") or "" for t in taints},
        **({CORDONED: True} if dig(obj, "spec", "unschedulable") else {}),
    }


def changes_by(patch: Obj, obj: Obj) -> Fields | None:
    """What a merge patch would set, with None for a removal; None if it reaches further."""
    metadata, spec = patch.get("metadata") or {}, patch.get("spec") or {}
    is_narrow = (
        all(isinstance(part, dict) for part in patch.values())
        and patch.keys() <= {"metadata", "spec"}
        and metadata.keys() <= {"labels", "annotations", "resourceVersion"}
        and None not in metadata.values()
        and spec.keys() <= {"taints", "unschedulable"}
    )
    if not is_narrow:
        return None
    before, asked = fields_of(obj), fields_of({"metadata": metadata, "spec": spec})
    if "taints" in spec:
        asked = {key: None for key in before if key.startswith("taints ")} | asked
    if "unschedulable" in spec:
        asked.setdefault(CORDONED, None)
    return {key: value for key, value in asked.items() if before.get(key) != value}


def patch_for(changes: Mapping[str, Any], obj: Obj) -> Obj:
    """It applies only to this version of the object, because taints are written as a whole."""
    patch: Obj = {"metadata": {"resourceVersion": obj["metadata"]["resourceVersion"]}}
    taints = {f"{t['key']}:{t['effect']}": t for t in dig(obj, "spec", "taints", default=())}
    for field, value in changes.items():
        group, _, key = field.partition(" ")
        if group == "taints":
            name, _, effect = key.partition(":")
            taints.pop(key, None)
            if value is not None:
                taints[key] = {"key": name, "value": value, "effect": effect}
            patch.setdefault("spec", {})["taints"] = list(taints.values()) or None
        elif field == CORDONED:
            patch.setdefault("spec", {})[key] = value
        else:
            patch["metadata"].setdefault(group, {})[key] = value
    return patch
