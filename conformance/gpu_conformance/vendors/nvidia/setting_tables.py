"""NVIDIA's `SettingTables`. The settings themselves are in `traced_settings`."""

import re

from gpu_conformance.fleet.model import Role
from gpu_conformance.fleet.setting_tables import Area, TracedSettings
from gpu_conformance.kube.kinds import Kind
from gpu_conformance.kube.objects import Obj, labels_of
from gpu_conformance.kube.schemas import FieldPath
from gpu_conformance.vendors.nvidia import keys, traced_settings

_RUNTIME_CLASS = Kind("node.k8s.io/v1", "RuntimeClass", "runtimeclasses", False)
_REPOSITORY_FOLDERS = {
    "ubuntu": "/etc/apt/sources.list.d",
    "rhel": "/etc/yum.repos.d",
    "rocky": "/etc/yum.repos.d",
    "sles": "/etc/zypp/repos.d",
}
# They act only on a node that shows MIG, on OpenShift, and beside another driver resource.
_SEEN_ELSEWHERE = ("migManager.config.default", "operator.use_ocp_driver_toolkit", "default")
_OF_A_DRIVER = ("repository", "image", "version", "imagePullSecrets", "env", "args", "resources")


class NvidiaTables:
    def __init__(self) -> None:
        runtime_class: Obj = {"metadata": {"name": "nvidia"}, "handler": "nvidia"}
        self.namesakes = [(_RUNTIME_CLASS, runtime_class)]
        self.shared_kind = Kind(
            "nfd.k8s-sigs.io/v1alpha1", "NodeFeatureRule", "nodefeaturerules", False
        )

    def traced_settings(self, area: Area, schema: Obj, chart_values: Obj) -> list[TracedSettings]:
        return traced_settings.for_area(area, schema, chart_values)

    def as_values(self, fields: Obj) -> Obj:
        return fields

    def acts_unseen(self, field: FieldPath) -> bool:
        return (
            bool({"upgradePolicy", "serviceMonitor"} & {*field})
            or ".".join(field) in _SEEN_ELSEWHERE
        )

    def tracer_path(self, role: Role) -> tuple[str, ...]:
        return ("daemonsets", "annotations") if role == "main" else ("annotations",)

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

    def misfit(self, image: str, node: Obj, precompiled: bool, is_shared: bool) -> str | None:
        labels, tag = labels_of(node), image.rpartition(":")[2]
        name, version = labels.get(keys.OS_ID, ""), labels.get(keys.OS_VERSION, "")
        kernel = labels.get(keys.KERNEL, "")
        if precompiled and _plain(kernel) not in _plain(tag):
            return f"is not built for its kernel {kernel}"
        # Some systems have one image for all minor releases.
        own = (f"-{name}{version}", f"-{name}{version.partition('.')[0]}")
        # A digest names the image for every system.
        suits_all = "@" in image or ("-" not in tag and not is_shared)
        return None if suits_all or tag.endswith(own) else f"is not built for {name}{version}"

    def repository_folder(self, node: Obj) -> str:
        return _REPOSITORY_FOLDERS[labels_of(node)[keys.OS_ID]]


def _plain(kernel: str) -> str:
    """Tags may drop a kernel's architecture, and change its punctuation."""
    return re.sub(r"x86_64|aarch64|[^a-z0-9]", "", kernel.lower())
