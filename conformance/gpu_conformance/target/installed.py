"""A target that is running on a cluster already. It has no chart, and nothing is fetched."""

from typing import Any

from gpu_conformance.fleet.vendor import vendor_named
from gpu_conformance.kube.guard import Unavailable
from gpu_conformance.kube.objects import Obj, dig
from gpu_conformance.target.crds import ChartCrds
from gpu_conformance.target.file import load_target
from gpu_conformance.target.prepared import Target, TargetOptions


class InstalledTarget(Target):
    def __init__(self, options: TargetOptions, policy: Obj, serves_drivers: bool) -> None:
        self.options = options
        self.file, self.folder = load_target(options.target)
        features = [each for each in self.file.features if serves_drivers or each != "driver-pools"]
        self.file = self.file.model_copy(update={"features": features})
        self.vendor = vendor_named(self.file.dialect)
        self.timing = self.file.timing
        self.defects, self.values, self.image = [], {}, None
        self.chart = None  # type: ignore[assignment]
        # It says which operands are enabled.
        self.rendered = [policy]
        self.chart_crds = ChartCrds([], [])

    def __getattr__(self, name: str) -> Any:
        if name in ("helm", "image_name"):
            raise Unavailable("needs the chart, but this run did not install the operator")
        raise AttributeError(name)


def target_found(vendors: str, deployment: Obj | None) -> str:
    """The reference operator has NVIDIA's API, and short deadlines that would fail any other."""
    containers = dig(deployment, "spec", "template", "spec", "containers", default=())
    return "reference" if any("reference-operator" in c["image"] for c in containers) else vendors
