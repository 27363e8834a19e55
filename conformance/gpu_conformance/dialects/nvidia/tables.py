"""NVIDIA's side of `dialects.tables`. The settings themselves are in `marking`."""

import re
from collections.abc import Iterator

from gpu_conformance.dialects.nvidia import keys, marking
from gpu_conformance.dialects.tables import Area, Marking
from gpu_conformance.kube.kinds import Kind
from gpu_conformance.kube.objects import Obj, annotations_of, condition, dig, labels_of

_RUNTIME_CLASS = Kind("node.k8s.io/v1", "RuntimeClass", "runtimeclasses", False)
_STILL_AT_WORK = ("OperandNotReady", "DriverNotReady")
_UPGRADES_ON = keys.PREFIX + "gpu-driver-upgrade-enabled"
_REPOSITORY_FOLDERS = {
    "ubuntu": "/etc/apt/sources.list.d",
    "rhel": "/etc/yum.repos.d",
    "rocky": "/etc/yum.repos.d",
    "sles": "/etc/zypp/repos.d",
}
_OF_A_DRIVER = ("repository", "image", "version", "imagePullSecrets", "env", "args", "resources")


class NvidiaTables:
    def __init__(self) -> None:
        runtime_class: Obj = {"metadata": {"name": "nvidia"}, "handler": "nvidia"}
        self.namesakes = [(_RUNTIME_CLASS, runtime_class)]
        self.shared_kind = Kind(
            "nfd.k8s-sigs.io/v1alpha1", "NodeFeatureRule", "nodefeaturerules", False
        )

    def markings(self, area: Area, schema: Obj, chart_values: Obj) -> list[Marking]:
        return marking.markings(area, schema, chart_values)

    def tracer_path(self, kind: Kind) -> tuple[str, ...]:
        return ("daemonsets", "annotations") if kind == keys.POLICY else ("annotations",)

    def operator_placement(self, placement: Obj) -> Obj:
        return {"operator": placement}

    def in_default_driver(self, fields: Obj) -> Obj:
        driver, common = fields.get("driver", {}), fields.get("daemonsets", {})
        return {
            **{key: driver[key] for key in (*_OF_A_DRIVER, "manager") if key in driver},
            **{
                key: common[key]
                for key in ("labels", "annotations", "tolerations")
                if key in common
            },
            **{key: fields[key] for key in ("gds", "gdrcopy") if key in fields},
        }

    def refuses(self, resource: Obj) -> bool:
        return any(
            (each["type"], each["status"]) == ("Error", "True")
            and each.get("reason") not in _STILL_AT_WORK
            for each in dig(resource, "status", "conditions", default=())
        )

    def conditions_say_ready(self, resource: Obj) -> bool:
        return condition(resource, "Ready") == "True"

    def misfit(self, image: str, node: Obj, precompiled: bool) -> str | None:
        labels, tag = labels_of(node), image.rpartition(":")[2]
        name, version = labels.get(keys.OS_ID, ""), labels.get(keys.OS_VERSION, "")
        kernel = labels.get(keys.KERNEL, "")
        if precompiled and _plain(kernel) not in _plain(tag):
            return f"is not built for its kernel {kernel}"
        # Some systems have one image for all minor releases.
        own = (f"-{name}{version}", f"-{name}{version.partition('.')[0]}")
        return None if "-" not in tag or tag.endswith(own) else f"is not built for {name}{version}"

    def repository_folder(self, node: Obj) -> str:
        return _REPOSITORY_FOLDERS[labels_of(node)[keys.OS_ID]]

    def gpu_labels(self, node: Obj) -> dict[str, str]:
        return {key: value for key, value in labels_of(node).items() if key in keys.PCI_LABELS}

    def opt_out_of(self, component: str) -> dict[str, str]:
        return {keys.DEPLOY + keys.OPERANDS[component].deploy: "false"}

    def steering_labels(self, node: Obj) -> list[str]:
        steering = (keys.DEPLOY, keys.PRESENT, keys.UPGRADE_STATE, keys.PREFIX + "gpu-operator.")
        return sorted(key for key in labels_of(node) if key.startswith(steering))

    def false_marks(self, policy: Obj, node: Obj) -> Iterator[str]:
        driver = dig(policy, "spec", "driver", default={})
        if not (driver.get("enabled", True) and dig(driver, "upgradePolicy", "autoUpgrade")):
            if annotations_of(node).get(_UPGRADES_ON) == "true":
                yield f"the annotation {_UPGRADES_ON}=true, although no driver is upgraded"
            if (step := labels_of(node).get(keys.UPGRADE_STATE)) not in (None, "", "upgrade-done"):
                yield f"the label {keys.UPGRADE_STATE}={step}, although no driver is upgraded"


def _plain(kernel: str) -> str:
    """Tags may drop a kernel's architecture, and change its punctuation."""
    return re.sub(r"x86_64|aarch64|[^a-z0-9]", "", kernel.lower())
