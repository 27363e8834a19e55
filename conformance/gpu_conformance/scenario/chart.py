"""The `chart` fixture: rendering the target's chart, and installing it by each route."""

from gpu_conformance.errors import Blocked, MissingObject
from gpu_conformance.history import actions
from gpu_conformance.kube.discovery import discover
from gpu_conformance.kube.guard import Unavailable
from gpu_conformance.kube.kinds import CRD, SERVICE_ACCOUNT
from gpu_conformance.kube.manifests import parse_manifest
from gpu_conformance.kube.objects import Obj, annotations_of, dig, key_of, name_of
from gpu_conformance.scenario import crd_upgrade, users_values
from gpu_conformance.scenario.context import ScenarioContext
from gpu_conformance.target.optional_parts import NONE_FOUND, OptionalParts, optional_parts_of
from gpu_conformance.target.routes import ROUTES, Route
from gpu_conformance.tools.commands import CommandFailed

# Not the target's own, so that a chart with that one written into it is found out.
NAMESPACE = "chosen-namespace"

# By group and kind, whether it is namespaced.
Scopes = dict[tuple[str, str], bool]
# Other projects' kinds that charts often render as optional parts.
_WELL_KNOWN: Scopes = {
    ("cert-manager.io", "Certificate"): True,
    ("cert-manager.io", "ClusterIssuer"): False,
    ("cert-manager.io", "Issuer"): True,
    ("monitoring.coreos.com", "PodMonitor"): True,
    ("monitoring.coreos.com", "PrometheusRule"): True,
    ("monitoring.coreos.com", "ServiceMonitor"): True,
    ("policy", "PodSecurityPolicy"): False,
    ("security.openshift.io", "SecurityContextConstraints"): False,
}


class Chart:
    def __init__(self, context: ScenarioContext) -> None:
        self.namespace = NAMESPACE
        self.deployment = context.target.file.operator.deployment
        self._context = context
        self._target = context.target
        self._kubernetes = context.kubernetes

    def render(self, optional_parts: bool = False) -> str:
        """Takes a note of the objects, hooks and subcharts included, and returns its name."""
        context = self._context
        if optional_parts and not self._parts().exist:
            raise Unavailable(NONE_FOUND)
        name = f"rendering with {'optional parts' if optional_parts else 'default values'}"
        context.observe(f"helm template --namespace {NAMESPACE}: {name}")
        served = context.run(discover(context.api))
        scopes = _WELL_KNOWN | {(kind.group, kind.name): kind.namespaced for kind in served}
        values = self._target.file.optional_values if optional_parts else {}
        note = {
            "namespace": NAMESPACE,
            "objects": _summaries(self._objects(values), scopes),
            "accounts_in_cluster": list(
                map(key_of, context.run(context.api.list(SERVICE_ACCOUNT)))
            ),
        }
        if optional_parts:
            note["variations"] = self._variations(scopes)
        context.recorder.note(name, note)
        return name

    def has_optional_parts_for(self, requirement: str) -> bool:
        """If it has none, the requirement is skipped."""
        if not self._parts().exist:
            self._context.skip(requirement, NONE_FOUND)
        return self._parts().exist

    def install_by(self, route: Route) -> None:
        context, target = self._context, self._target
        if target.missing:
            raise MissingObject(target.missing)
        context.further_nodes()
        context.act(actions.InstallBy(route))
        users_values.apply_objects(context, NAMESPACE)
        context.monitor.enter("present")
        crd_upgrade.hand_to_release_in(context, NAMESPACE)
        refusal = None
        try:
            ROUTES[route](target.helm, context.backend.kubeconfig, NAMESPACE, self._kubernetes)
        except CommandFailed as failure:
            context.check_cluster()
            if failure.timed_out or not failure.output:
                raise
            refusal = failure.output
        else:
            context.make_users_config(NAMESPACE, {})
        context.recorder.note("installation", {"refusal": refusal})

    def inspect_default_namespace(self) -> None:
        context = self._context
        context.observe("list what is in the namespace default")
        added = context.run(context.backend.baseline.additions("default"))
        own = {f"{each['kind']} {name_of(each)}" for each in self._target.applied}
        strays = sorted({f"{kind.name} {name_of(obj)}" for kind, obj in added} - own)
        context.recorder.note("added to default", strays)

    def _parts(self) -> OptionalParts:
        return optional_parts_of(self._target, NAMESPACE, self._kubernetes)

    def _variations(self, scopes: Scopes) -> list[Obj]:
        """One rendering per switch. If the target declares parts, unknown kinds are left out."""
        parts, found = self._parts(), []
        # A subchart's CRDs come only with the subchart.
        scopes = scopes | _scopes_of(self._objects(parts.all_on))
        for name, rendered in parts.variations.items():
            objects = _summaries(rendered, scopes)
            if parts.are_declared:
                objects = [o for o in objects if o["namespace"] or o["namespaced"] is not None]
            found.append({"name": name, "objects": objects})
        return found

    def _objects(self, values: Obj) -> list[Obj]:
        flags = ("--include-crds", f"--kube-version={self._kubernetes}")
        try:
            return parse_manifest(self._target.helm.template(NAMESPACE, values, *flags))
        except CommandFailed as failure:
            raise Blocked(f"the chart does not render: {failure}") from failure


def _scopes_of(objects: list[Obj]) -> Scopes:
    crds = (obj["spec"] for obj in objects if obj["kind"] == CRD.name)
    return {(crd["group"], crd["names"]["kind"]): crd["scope"] == "Namespaced" for crd in crds}


def _summaries(objects: list[Obj], scopes: Scopes) -> list[Obj]:
    scopes = scopes | _scopes_of(objects)
    return [_summary(obj, scopes) for obj in objects]


def _summary(obj: Obj, scopes: Scopes) -> Obj:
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
