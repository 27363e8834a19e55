"""A fake machine's hardware and state, as kept in a ConfigMap of the harness's namespace.

Scenarios write it; the simulator and stand-in containers obey it; checkers read it as the truth.
"""

import json
import re
from dataclasses import asdict, dataclass, field
from typing import Any, Literal, TypedDict

from gpu_conformance.kube.objects import Obj, labels_of

HARNESS_NAMESPACE = "gpu-conformance"
ROLE_LABEL = "gpu-conformance/role"
MACHINE_PREFIX = "machine-"
GPUS_LABEL = "gpu-conformance/gpus"
# On a pod that the simulated kubelet takes as running already, with whatever it asks for.
ADMITTED = "gpu-conformance/admitted"
NFD = "feature.node.kubernetes.io/"

Devices = Literal["visible", "hidden", "off-bus"]
FaultKind = Literal["xid", "application-xid", "lost", "init", "layout", "in-use"]
# The error that the driver reports with each: of memory, of a workload, and of the bus.
XIDS = {"xid": 48, "application-xid": 13, "lost": 79}


class GpuFault(TypedDict):
    kind: str
    gpu: int
    # It tells a fault from an earlier one of the same kind.
    number: int


@dataclass(frozen=True)
class GpuModel:
    name: str
    vendor_id: str
    memory_mib: int
    compute: list[int]
    profiles: dict[str, int] = field(default_factory=dict)
    # Further labels that Node Feature Discovery gives its node, by the rules of the vendor's chart.
    discovered: list[str] = field(default_factory=list)
    # What else its vendor's node agents read off it.
    facts: dict[str, str] = field(default_factory=dict)


@dataclass(frozen=True)
class MachineState:
    name: str
    os_id: str
    os_version: str
    kernel: str
    arch: str = "amd64"
    gpu: GpuModel | None = None
    gpu_count: int = 0
    labels: dict[str, str] = field(default_factory=dict)
    taints: list[Obj] = field(default_factory=list)
    devices: Devices = "visible"
    # Each GPU's partitions by profile; an empty list while all are whole.
    layouts: list[list[str] | None] = field(default_factory=list)
    boot: int = 0
    powered: bool = True
    # Its GPUs are this host's own, read through NVML.
    real: bool = False
    # Its system image brings a driver and a container toolkit.
    preinstalled: bool = False
    # The operands that it brings because the user's values turn them off.
    brings: list[str] = field(default_factory=list)
    faults: list[GpuFault] = field(default_factory=list)

    def has_own(self, operand: str) -> bool:
        return self.preinstalled or operand in self.brings

    def has_fault(self, kind: str, gpu: int | None = None) -> bool:
        return any(each["kind"] == kind and gpu in (None, each["gpu"]) for each in self.faults)

    @property
    def os(self) -> str:
        return self.os_id + self.os_version

    def joining_labels(self) -> dict[str, str]:
        gpus = {GPUS_LABEL: "real" if self.real else "fake"} if self.gpu else {}
        return gpus | self.feature_labels() | self.labels

    def feature_labels(self) -> dict[str, str]:
        """What Node Feature Discovery reads off this machine."""
        labels = {
            NFD + "system-os_release.ID": self.os_id,
            NFD + "system-os_release.VERSION_ID": self.os_version,
            NFD + "system-os_release.VERSION_ID.major": self.os_version.partition(".")[0],
            # Node Feature Discovery replaces what a label cannot hold.
            NFD + "kernel-version.full": re.sub(r"[^-\w.]", "_", self.kernel).strip("-_."),
        }
        if self.gpu and self.devices != "off-bus":
            labels[f"{NFD}pci-{self.gpu.vendor_id}.present"] = "true"
            labels |= {NFD + name: "true" for name in self.gpu.discovered}
        return {key: value for key, value in labels.items() if value}

    def to_config_map(self) -> Obj:
        reference = machine_reference(self.name)
        reference["metadata"]["labels"] = {ROLE_LABEL: "machine"}
        return reference | machine_patch(**asdict(self))

    @classmethod
    def from_config_map(cls, config_map: Obj) -> "MachineState":
        fields = {key: json.loads(value) for key, value in config_map["data"].items()}
        gpu = fields.pop("gpu")
        return cls(gpu=GpuModel(**gpu) if gpu else None, **fields)


def machine_reference(node: str) -> Obj:
    return {"metadata": {"name": MACHINE_PREFIX + node, "namespace": HARNESS_NAMESPACE}}


def machine_patch(**fields: Any) -> Obj:
    """One key per field, so that writers of different fields never conflict."""
    return {"data": {key: json.dumps(value) for key, value in fields.items()}}


def role_of(config_map: Obj) -> str | None:
    in_harness = config_map["metadata"].get("namespace") == HARNESS_NAMESPACE
    return labels_of(config_map).get(ROLE_LABEL) if in_harness else None
