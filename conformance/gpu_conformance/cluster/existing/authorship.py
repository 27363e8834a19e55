"""Who made an object, and who set a field, as far as the object itself says."""

import json

from gpu_conformance.kube.objects import Obj, annotations_of, dig

# On each object that a run makes. Its value is the uid of that run's namespace.
MARK = "gpu-conformance/run"
# The field manager of all that a run writes, also through helm and kubectl.
MANAGER = "gpu-conformance"
CONTROLLER_MANAGER = "kube-controller-manager"
# Field managers through which people write, and operators do not.
_ADMINISTRATORS_TOOLS = ("kubectl", "helm", "argocd", "kustomize-controller", "Terraform", "k9s")


def mark(body: Obj, run: str) -> None:
    metadata = body["metadata"] = dict(body.get("metadata") or {})
    metadata["annotations"] = annotations_of(body) | {MARK: run}


def is_marked(obj: Obj, run: str) -> bool:
    return annotations_of(obj).get(MARK) == run


def managers_of(obj: Obj, *path: str) -> set[str]:
    """Who last set the field at this path; with no path, any field. Subresources do not count."""
    return _managers(obj, *(f"f:{step}" for step in path))


def managers_of_reference(obj: Obj, owner_uid: str) -> set[str]:
    key = "k:" + json.dumps({"uid": owner_uid}, separators=(",", ":"))
    return _managers(obj, "f:metadata", "f:ownerReferences", key)


def administrators_tools(managers: set[str]) -> list[str]:
    return sorted(each for each in managers if each.startswith(_ADMINISTRATORS_TOOLS))


def _managers(obj: Obj, *keys: str) -> set[str]:
    return {
        entry.get("manager", "")
        for entry in dig(obj, "metadata", "managedFields", default=())
        if not entry.get("subresource") and dig(entry, "fieldsV1", *keys) is not None
    }
