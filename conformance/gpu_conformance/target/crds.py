"""A chart's CRDs. Helm upgrades those of its templates, and never those of its `crds` folders."""

from dataclasses import dataclass

from gpu_conformance.kube.kinds import CRD
from gpu_conformance.kube.objects import Obj, annotations_of, merged, name_of
from gpu_conformance.target.file import TargetFile
from gpu_conformance.target.helm import Helm
from gpu_conformance.target.rendering import render


@dataclass(frozen=True)
class ChartCrds:
    in_folders: list[Obj]
    # Marked as the release's own, so that helm adopts them where they were made in advance.
    templated: list[Obj]

    @classmethod
    def of(cls, helm: Helm, target: TargetFile, rendered: list[Obj]) -> "ChartCrds":
        owner = {
            "labels": {"app.kubernetes.io/managed-by": "Helm"},
            "annotations": {
                "meta.helm.sh/release-name": target.release,
                "meta.helm.sh/release-namespace": target.namespace,
            },
        }
        templated = _by_name(render(helm, target, include_crds=False))
        return cls(
            [crd for name, crd in _by_name(rendered).items() if name not in templated],
            [merged(crd, {"metadata": owner}) for crd in templated.values()],
        )

    def all(self) -> list[Obj]:
        return [*self.in_folders, *self.templated]

    def without_hooks(self) -> list[Obj]:
        return [crd for crd in self.all() if "helm.sh/hook" not in annotations_of(crd)]


def _by_name(objects: list[Obj]) -> dict[str, Obj]:
    return {name_of(obj): obj for obj in objects if obj["kind"] == CRD.name}
