"""The `chart` fixture: rendering the target's chart, and installing it by each route."""

from gpu_conformance.kube.discovery import discover
from gpu_conformance.kube.kinds import CRD, SERVICE_ACCOUNT
from gpu_conformance.kube.objects import Obj, annotations_of, dig, key_of, name_of
from gpu_conformance.scenario.scene import Blocked, Scene
from gpu_conformance.target.helm import parse_manifest
from gpu_conformance.target.routes import ROUTES, Route
from gpu_conformance.tools.commands import CommandFailed

# Not the target's own, so that a chart with that one written into it is found out.
NAMESPACE = "chosen-namespace"


class Chart:
    def __init__(self, scene: Scene) -> None:
        self.namespace = NAMESPACE
        self.deployment = scene.target.file.operator.deployment
        self._scene = scene
        self._target = scene.target
        self._kubernetes = scene.run(scene.api.request("GET", "/version"))["gitVersion"]

    def render(self, optional_parts: bool = False) -> str:
        """Takes a note of the objects, hooks and subcharts included, and returns its name."""
        scene, target = self._scene, self._target
        name = f"rendering with {'optional parts' if optional_parts else 'default values'}"
        scene.act(f"helm template --namespace {NAMESPACE}: {name}")
        values = target.file.optional_values if optional_parts else {}
        flags = ("--include-crds", f"--kube-version={self._kubernetes}")
        try:
            objects = parse_manifest(target.helm.template(NAMESPACE, values, *flags))
        except CommandFailed as failure:
            raise Blocked(f"the chart does not render: {failure}") from failure
        scopes = {
            (kind.group, kind.name): kind.namespaced for kind in scene.run(discover(scene.api))
        }
        for crd in (obj["spec"] for obj in objects if obj["kind"] == CRD.name):
            scopes[crd["group"], crd["names"]["kind"]] = crd["scope"] == "Namespaced"
        note = {
            "namespace": NAMESPACE,
            "objects": [_summary(obj, scopes) for obj in objects],
            "accounts_in_cluster": list(map(key_of, scene.run(scene.api.list(SERVICE_ACCOUNT)))),
        }
        scene.recorder.add("note", name=name, value=note)
        return name

    def install_by(self, route: Route) -> None:
        scene, target = self._scene, self._target
        scene.act(f"install into {NAMESPACE} by {route}")
        scene.conduct.enter("present")
        refusal = None
        try:
            ROUTES[route](target.helm, scene.backend.kubeconfig, NAMESPACE, self._kubernetes)
        except CommandFailed as failure:
            scene.check_cluster()
            if failure.timed_out or not failure.output:
                raise
            refusal = failure.output
        scene.recorder.add("note", name="installation", value={"refusal": refusal})

    def inspect_default_namespace(self) -> None:
        scene = self._scene
        scene.act("list what is in the namespace default")
        added = scene.run(scene.backend.baseline.additions("default"))
        strays = sorted(f"{kind.name} {name_of(obj)}" for kind, obj in added)
        scene.recorder.add("note", name="added to default", value=strays)


def _summary(obj: Obj, scopes: dict[tuple[str, str], bool]) -> Obj:
    """Names only: a chart may render a Secret."""
    group = obj["apiVersion"].rpartition("/")[0]
    is_binding = group == "rbac.authorization.k8s.io"
    return {
        "kind": obj["kind"],
        "name": dig(obj, "metadata", "name") or dig(obj, "metadata", "generateName", default=""),
        "namespace": dig(obj, "metadata", "namespace", default=""),
        "namespaced": scopes.get((group, obj["kind"])),
        "hook": annotations_of(obj).get("helm.sh/hook", ""),
        "accounts": [
            {"name": subject["name"], "namespace": subject.get("namespace") or ""}
            for subject in (is_binding and obj.get("subjects")) or ()
            if subject.get("kind") == "ServiceAccount"
        ],
    }
