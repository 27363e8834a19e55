"""Rendering a chart before any cluster exists, and finding the operator in it."""

from gpu_conformance.errors import InputError
from gpu_conformance.kube.kinds import DEPLOYMENT
from gpu_conformance.kube.manifests import parse_manifest
from gpu_conformance.kube.objects import Obj, name_of
from gpu_conformance.target.file import TargetFile
from gpu_conformance.target.helm import Helm
from gpu_conformance.tools import DEFAULT_KUBERNETES_VERSION


def render(helm: Helm, target: TargetFile, include_crds: bool = True) -> list[Obj]:
    flags = (f"--include-crds={include_crds}", f"--kube-version={DEFAULT_KUBERNETES_VERSION}")
    return parse_manifest(helm.template(target.namespace, {}, *flags))


def operator_image_name(target: TargetFile, rendered: list[Obj]) -> str:
    operator = target.operator
    deployments = {name_of(obj): obj for obj in rendered if obj["kind"] == DEPLOYMENT.name}
    if operator.deployment not in deployments:
        raise InputError(
            f"the chart has no Deployment '{operator.deployment}', which the target "
            f"'{target.name}' names; it has: {', '.join(deployments) or 'none'}"
        )
    for container in deployments[operator.deployment]["spec"]["template"]["spec"]["containers"]:
        if operator.container in (None, container["name"]):
            return str(container["image"])
    raise InputError(f"Deployment '{operator.deployment}' has no container '{operator.container}'")
