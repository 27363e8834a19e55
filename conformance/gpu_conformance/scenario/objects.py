"""The `objects` fixture: any object of the cluster, as with kubectl."""

import secrets
from collections.abc import Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Any

from gpu_conformance.errors import Blocked
from gpu_conformance.fleet.model import WORKLOAD_LABELS
from gpu_conformance.history import actions
from gpu_conformance.kube.api import APPLY, JSON_PATCH, MERGE, ApiError
from gpu_conformance.kube.guard import Unavailable
from gpu_conformance.kube.kinds import BUDGET, SECRET, Kind
from gpu_conformance.kube.objects import Obj, merged, name_of, namespace_of
from gpu_conformance.redaction.evidence import without_secret_data
from gpu_conformance.scenario import kinds
from gpu_conformance.scenario.context import ScenarioContext
from gpu_conformance.target.prerequisites import as_given, objects_in, read_objects

if TYPE_CHECKING:
    from kubernetes.client import ApiClient


class Objects:
    """A `kind` is written as in a manifest. The `namespace` defaults to the operator's."""

    def __init__(self, context: ScenarioContext, beside: Path = Path()) -> None:
        self.namespace = context.target.file.namespace
        self._context = context
        self._beside = beside

    def apply(self, manifest: Obj | str | Path) -> None:
        """An object, YAML text with any number of them, or a file beside the suite."""
        if isinstance(manifest, Path):
            given = read_objects(self._beside / manifest)
        else:
            given = objects_in(manifest, "the text") if isinstance(manifest, str) else [manifest]
        for obj in map(as_given, given):
            kind = kinds.recorded(self._context, obj["kind"], obj["apiVersion"])
            placed = merged(obj, self._reference(kind, name_of(obj), namespace_of(obj)))
            self._context.act(actions.Apply(without_secret_data(placed, secrets.token_bytes(16))))
            self._write(kind, placed, placed, APPLY)

    def patch(self, kind: str, name: str, patch: Any, namespace: str | None = None) -> None:
        """A mapping is a merge patch, and a list is a JSON patch."""
        found = kinds.recorded(self._context, kind)
        self._context.act(
            actions.Patch(kind, name, {} if kind == SECRET.name else patch, namespace)
        )
        style = JSON_PATCH if isinstance(patch, list) else MERGE
        self._write(found, self._reference(found, name, namespace), patch, style)

    def delete(self, kind: str, name: str, namespace: str | None = None) -> None:
        obj = self.get(kind, name, namespace)
        self._context.act(actions.Delete(kind, name, namespace))
        self._context.delete(kinds.recorded(self._context, kind), obj)

    def get(self, kind: str, name: str, namespace: str | None = None) -> Obj:
        """As it is after the expectations so far. A verdict needs a claim, and not an assert."""
        context, found = self._context, kinds.recorded(self._context, kind)
        context.settle()
        if obj := context.run(context.api.find(found, name, namespace or self.namespace)):
            return obj
        raise Blocked(f"there is no {kind} {name}")

    def add_budget(self, min_available: int, labels: Mapping[str, str] = WORKLOAD_LABELS) -> None:
        """A disruption budget for the pods of `node.run_workload`, or for those with `labels`."""
        spec = {"minAvailable": min_available, "selector": {"matchLabels": dict(labels)}}
        name = f"budget-{len(self._context.world.actions)}"
        identity = {"apiVersion": BUDGET.api_version, "kind": BUDGET.name}
        self.apply(identity | {"metadata": {"name": name, "namespace": "default"}, "spec": spec})

    def client(self) -> "ApiClient":
        """Of the `kubernetes` package. The rules of rest cannot follow what is done with it."""
        # Importing it takes a second.
        from kubernetes.config import new_client_from_config

        context = self._context
        if context.backend.has_operator:
            raise Unavailable(
                "needs a client whose writes can be undone, which a found operator lacks"
            )
        context.act(actions.UseClient())
        return new_client_from_config(str(context.backend.kubeconfig), persist_config=False)

    def _reference(self, kind: Kind, name: str, namespace: str | None) -> Obj:
        place = {"namespace": namespace or self.namespace} if kind.namespaced else {}
        return {"metadata": {"name": name, **place}}

    def _write(self, kind: Kind, obj: Obj, body: Any, style: str) -> None:
        try:
            self._context.patch(kind, obj, body, style)
        except ApiError as error:
            if not 400 <= error.status < 500:
                raise
            raise Blocked(f"the API server refuses {kind.name} {name_of(obj)}: {error}") from None
