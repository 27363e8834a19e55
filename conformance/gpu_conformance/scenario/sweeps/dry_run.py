"""Rendering the chart, and noting each object with what the API server would make of it."""

import json
import secrets
from dataclasses import replace

from gpu_conformance.history import notes
from gpu_conformance.kube.api import ApiError
from gpu_conformance.kube.discovery import discover
from gpu_conformance.kube.kinds import SECRET
from gpu_conformance.kube.manifests import parse_manifest
from gpu_conformance.kube.objects import Obj, merged, namespace_of
from gpu_conformance.redaction.digests import digest
from gpu_conformance.scenario.chart import NAMESPACE
from gpu_conformance.scenario.context import ScenarioContext
from gpu_conformance.tools.commands import CommandFailed

# How helm reports `fail`, `required` and the chart's schema, as opposed to a broken template.
_REFUSALS = ("execution error at", "values don't meet the specifications")
_STRICTLY = {
    "dryRun": "All",
    "fieldValidation": "Strict",
    "fieldManager": "gitops",
    "force": "true",
}
_APPLY = {"Content-Type": "application/apply-patch+yaml"}
# The API server answers 500 to a value of the wrong type in an apply.
_REJECTED = (400, 422, 500)
_LONGEST_CAUSE = 400


class DryRun:
    def __init__(self, context: ScenarioContext, asks_server: bool = True) -> None:
        self._asks_server = asks_server
        self._context = context
        self._kinds = {(kind.group, kind.name): kind for kind in context.run(discover(context.api))}
        self._custom = {crd["spec"]["group"] for crd in context.target.crds()}
        self._numbers: dict[str, int] = {}
        self._salt = secrets.token_bytes(16)

    def render(self, *layers: Obj) -> Obj:
        """In the form that `checks.claims.renderings` reads."""
        flag = f"--kube-version={self._context.kubernetes}"
        try:
            text = self._context.target.helm.template(NAMESPACE, merged({}, *layers), flag)
        except CommandFailed as failure:
            if failure.timed_out or not failure.output:
                raise
            cause = " ".join(failure.output.partition("\n\nUse --debug")[0].split())
            sort = "refusal" if any(each in failure.output for each in _REFUSALS) else "crash"
            return {"refusal": "", "crash": "", "objects": [], sort: cause[:_LONGEST_CAUSE]}
        return {"refusal": "", "crash": "", "objects": list(map(self._note, parse_manifest(text)))}

    def _note(self, obj: Obj) -> int:
        """An object that an earlier rendering had too is not sent or noted again."""
        if (text := json.dumps(obj, sort_keys=True)) not in self._numbers:
            self._numbers[text] = len(self._numbers)
            obj = obj | {"metadata": obj.get("metadata") or {}}
            answer = self._apply(obj) if self._asks_server else {}
            if obj.get("kind") == SECRET.name:
                # A chart may make up a key. The digest still shows whether two renderings differ.
                obj = {
                    "kind": SECRET.name,
                    "metadata": obj["metadata"],
                    "data": digest(text, self._salt),
                }
            self._context.recorder.note(
                notes.rendered(self._numbers[text]), {"object": obj, **answer}
            )
        return self._numbers[text]

    def _apply(self, obj: Obj) -> Obj:
        api_version, name = obj.get("apiVersion", ""), obj["metadata"].get("name")
        served = self._kinds.get((api_version.rpartition("/")[0], obj.get("kind", "")))
        # Another platform's kind, or an object that only the server names.
        if served is None or obj["metadata"].get("generateName"):
            return {}
        if not name:
            return {"error": "it has no name"}
        kind = replace(served, api_version=api_version)
        path = kind.path(namespace_of(obj) or NAMESPACE, str(name))
        request = self._context.api.request("PATCH", path, obj, query=_STRICTLY, headers=_APPLY)
        try:
            stored: Obj = {"metadata": {}, "spec": self._context.run(request).get("spec")}
        except ApiError as error:
            if error.status not in (404, *_REJECTED):
                raise
            cause = str(error).partition(f": {error.status} ")[2][:_LONGEST_CAUSE]
            return {"error": cause} if error.status in _REJECTED else {}
        return {"stored": stored} if served.group in self._custom else {}
