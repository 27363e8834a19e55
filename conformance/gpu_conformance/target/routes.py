"""The ways in which users get a chart into a cluster.

The routes that render first give the namespace to helm alone. `kubectl -n` or Kustomize's own
`namespace:` would put it on every object, and so hide a chart that leaves it out.
"""

import json
import tempfile
from collections.abc import Callable
from pathlib import Path
from typing import Literal

from gpu_conformance.kube.kinds import CRD
from gpu_conformance.kube.objects import Obj
from gpu_conformance.target.helm import Helm, parse_manifest
from gpu_conformance.tools import program
from gpu_conformance.tools.commands import run

Route = Literal["helm install", "helm template", "kustomize"]


def _helm_install(helm: Helm, kubeconfig: Path, namespace: str, values: Obj, version: str) -> None:
    helm.install(kubeconfig, namespace, values)


def _helm_template(helm: Helm, kubeconfig: Path, namespace: str, values: Obj, version: str) -> None:
    flags = ("--include-crds", "--no-hooks", f"--kube-version={version}")
    _apply(helm, kubeconfig, helm.template(namespace, values, *flags))


def _kustomize(helm: Helm, kubeconfig: Path, namespace: str, values: Obj, version: str) -> None:
    chart = {
        "name": helm.chart.name,
        "releaseName": helm.release,
        "namespace": namespace,
        "valuesFile": "values.json",
        "kubeVersion": version,
        "includeCRDs": True,
        "skipHooks": True,
    }
    kustomization = {"helmGlobals": {"chartHome": str(helm.chart.parent)}, "helmCharts": [chart]}
    with tempfile.TemporaryDirectory(dir=helm.scratch) as folder:
        Path(folder, "values.json").write_text(json.dumps(values))
        Path(folder, "kustomization.yaml").write_text(json.dumps(kustomization))
        flags = [
            "--enable-helm",
            f"--helm-command={program('helm')}",
            "--load-restrictor=LoadRestrictionsNone",
        ]
        manifest = run([program("kustomize"), "build", folder, *flags], env=helm.env())
    _apply(helm, kubeconfig, manifest)


def _apply(helm: Helm, kubeconfig: Path, manifest: str) -> None:
    objects = parse_manifest(manifest)
    crds = [obj for obj in objects if obj["kind"] == CRD.name]
    rest = [obj for obj in objects if obj["kind"] != CRD.name]
    # Large CRDs do not fit the annotation that a client-side apply leaves.
    for batch, flags in ((crds, ["--server-side", "--force-conflicts"]), (rest, [])):
        if batch:
            run(
                [program("kubectl"), "apply", "--filename=-", *flags],
                env=helm.env(kubeconfig),
                # Not a List: kubectl would validate that itself, without the schema's defaults.
                input="\n".join(map(json.dumps, batch)),
            )


ROUTES: dict[Route, Callable[[Helm, Path, str, Obj, str], None]] = {
    "helm install": _helm_install,
    "helm template": _helm_template,
    "kustomize": _kustomize,
}
