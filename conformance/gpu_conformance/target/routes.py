"""The ways in which users get a chart into a cluster.

The routes that render first give the namespace to helm alone. `kubectl -n` or Kustomize's own
`namespace:` would put it on every object, and so hide a chart that leaves it out.
"""

import json
import os
import shlex
import tempfile
from collections.abc import Callable
from itertools import groupby
from pathlib import Path
from typing import Literal

from gpu_conformance.kube.kinds import CRD
from gpu_conformance.kube.manifests import parse_manifest
from gpu_conformance.kube.objects import Obj, namespace_of
from gpu_conformance.target import webhooks
from gpu_conformance.target.helm import Helm
from gpu_conformance.tools import program
from gpu_conformance.tools.commands import run

Route = Literal["helm install", "helm template", "kustomize"]


def _helm_install(helm: Helm, kubeconfig: Path, namespace: str, version: str) -> None:
    helm.install(kubeconfig, namespace, {})


def _helm_template(helm: Helm, kubeconfig: Path, namespace: str, version: str) -> None:
    flags = ("--include-crds", "--no-hooks", f"--kube-version={version}")
    apply(helm, kubeconfig, parse_manifest(helm.template(namespace, {}, *flags)))


def _kustomize(helm: Helm, kubeconfig: Path, namespace: str, version: str) -> None:
    apply(helm, kubeconfig, parse_manifest(kustomize_build(helm, namespace, version)))


def kustomize_build(helm: Helm, namespace: str, version: str) -> str:
    with tempfile.TemporaryDirectory(dir=helm.scratch) as name:
        folder = Path(name)
        chart = {
            "name": helm.chart.name,
            "releaseName": helm.release,
            "namespace": namespace,
            # Without one, Kustomize would pass the chart's defaults as if they were the user's.
            "valuesFile": "none.json",
            "additionalValuesFiles": [copy.name for copy in helm.values.write_files(folder)],
            "kubeVersion": version,
            "includeCRDs": True,
            "skipHooks": True,
        }
        home = {"chartHome": str(helm.chart.parent)}
        (folder / "none.json").write_text("{}")
        (folder / "kustomization.yaml").write_text(
            json.dumps({"helmGlobals": home, "helmCharts": [chart]})
        )
        flags = [
            "--enable-helm",
            f"--helm-command={_helm_with(helm, folder)}",
            "--load-restrictor=LoadRestrictionsNone",
        ]
        return run([program("kustomize"), "build", name, *flags], env=helm.env())


def _helm_with(helm: Helm, folder: Path) -> Path:
    """Kustomize has no `--set`, so a script adds it. Its errors then do not quote the values."""
    if not (flags := helm.values.set_flags()):
        return helm.program
    script = folder / "helm"
    lines = [
        "#!/bin/sh",
        f'[ "$1" = template ] && set -- "$@" {shlex.join(flags)}',
        f'exec {shlex.quote(str(helm.program))} "$@"',
    ]
    script.write_bytes(os.fsencode("\n".join(lines)))
    script.chmod(0o700)
    return script


def apply(helm: Helm, kubeconfig: Path, objects: list[Obj], *options: str) -> None:
    crds = [obj for obj in objects if obj["kind"] == CRD.name]
    rest = [obj for obj in webhooks.without(objects, helm.left_out) if obj["kind"] != CRD.name]
    # Large CRDs do not fit the annotation that a client-side apply leaves.
    for batch, flags in ((crds, ["--server-side", "--force-conflicts"]), (rest, [])):
        if batch:
            run(
                [program("kubectl"), "apply", "--filename=-", *flags, *options],
                env=helm.env(kubeconfig),
                # Not a List: kubectl would validate that itself, without the schema's defaults.
                input="\n".join(map(json.dumps, batch)),
            )


def apply_in(helm: Helm, kubeconfig: Path, objects: list[Obj], namespace: str) -> None:
    """Those that name no namespace go to this one."""
    for where, group in groupby(objects, lambda obj: namespace_of(obj) or namespace):
        apply(helm, kubeconfig, list(group), f"--namespace={where}")


ROUTES: dict[Route, Callable[[Helm, Path, str, str], None]] = {
    "helm install": _helm_install,
    "helm template": _helm_template,
    "kustomize": _kustomize,
}
