"""Rendering the chart, and asking the API server what it would make of the result."""

import json
from dataclasses import dataclass, field, replace

from gpu_conformance.kube.api import ApiError
from gpu_conformance.kube.discovery import discover
from gpu_conformance.kube.objects import Obj, dig, merged, namespace_of
from gpu_conformance.kube.schemas import leaves
from gpu_conformance.scenario.chart import NAMESPACE
from gpu_conformance.scenario.scene import Scene
from gpu_conformance.target.helm import parse_manifest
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


@dataclass(frozen=True)
class Rendering:
    objects: list[Obj] = field(default_factory=list)
    # The chart said no, and why.
    refusal: str = ""
    # A template broke.
    crash: str = ""


class DryRun:
    def __init__(self, scene: Scene) -> None:
        self._scene = scene
        self._kinds = {(kind.group, kind.name): kind for kind in scene.run(discover(scene.api))}
        self.kubernetes = scene.run(scene.api.request("GET", "/version"))["gitVersion"]
        self._custom = {crd["spec"]["group"] for crd in scene.target.crds()}
        self._known: dict[str, list[str]] = {}

    def render(self, *layers: Obj) -> Rendering:
        target = self._scene.target
        values = merged({}, *layers)
        try:
            text = target.helm.template(NAMESPACE, values, f"--kube-version={self.kubernetes}")
        except CommandFailed as failure:
            if failure.timed_out or not failure.output:
                raise
            cause = " ".join(failure.output.partition("\n\nUse --debug")[0].split())[
                :_LONGEST_CAUSE
            ]
            is_refusal = any(each in failure.output for each in _REFUSALS)
            return Rendering(refusal=cause) if is_refusal else Rendering(crash=cause)
        return Rendering(parse_manifest(text))

    def faults(self, rendering: Rendering) -> list[str]:
        """An object that an earlier rendering had too is not sent again."""
        found = [f"the chart breaks: {rendering.crash}"] if rendering.crash else []
        for obj in rendering.objects:
            if (text := json.dumps(obj, sort_keys=True)) not in self._known:
                self._known[text] = self._apply(obj)
            found += self._known[text]
        return found

    def _apply(self, obj: Obj) -> list[str]:
        api_version, name = obj.get("apiVersion", ""), dig(obj, "metadata", "name")
        title = f"{obj.get('kind')} {name}"
        served = self._kinds.get((api_version.rpartition("/")[0], obj.get("kind", "")))
        # Another platform's kind, or an object that only the server names.
        if served is None or dig(obj, "metadata", "generateName"):
            return []
        if not name:
            return [f"a {served.name} has no name"]
        path = replace(served, api_version=api_version).path(
            namespace_of(obj) or NAMESPACE, str(name)
        )
        request = self._scene.api.request("PATCH", path, obj, query=_STRICTLY, headers=_APPLY)
        try:
            stored = self._scene.run(request)
        except ApiError as error:
            if error.status == 404:
                return []
            if error.status not in _REJECTED:
                raise
            cause = str(error).partition(f": {error.status} ")[2][:_LONGEST_CAUSE]
            return [f"{title} is rejected: {cause}"]
        if served.group not in self._custom:
            return []
        return [
            f"{title} has spec.{'.'.join(path)}: {json.dumps(value)}, which is not what gets stored"
            for path, value in leaves(obj.get("spec") or {})
            if value is None or (value != {} and _differs(value, dig(stored, "spec", *path)))
        ]


def _differs(rendered: object, stored: object) -> bool:
    """The items of a list may gain defaults."""
    return stored is None if isinstance(rendered, list) else rendered != stored
