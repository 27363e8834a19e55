"""The operands: seven for nodes that run containers, and two for those that run VMs."""

from dataclasses import dataclass

from gpu_conformance.kube.objects import Obj, dig
from reference_operator import names


@dataclass(frozen=True)
class Operand:
    # Its block in the policy's spec.
    block: str
    daemon_set: str
    container: str
    # The end of the node label that places it.
    switch: str
    # The module of `agents` that its container runs.
    agent: str = "stand_in"
    # What the nodes that it serves do with their GPUs.
    workload: str = "container"

    @property
    def deploy_label(self) -> str:
        return names.DEPLOY + self.switch


DRIVER = Operand("driver", "nvidia-driver-daemonset", "nvidia-driver-ctr", "driver")
TOOLKIT = Operand(
    "toolkit",
    "nvidia-container-toolkit-daemonset",
    "nvidia-container-toolkit-ctr",
    "container-toolkit",
)
VALIDATOR = Operand(
    "validator", "nvidia-operator-validator", "nvidia-operator-validator", "operator-validator"
)
DEVICE_PLUGIN = Operand(
    "devicePlugin",
    "nvidia-device-plugin-daemonset",
    "nvidia-device-plugin",
    "device-plugin",
    "capacity",
)
DISCOVERY = Operand(
    "gfd", "gpu-feature-discovery", "gpu-feature-discovery", "gpu-feature-discovery", "discovery"
)
EXPORTER = Operand("dcgmExporter", "nvidia-dcgm-exporter", "nvidia-dcgm-exporter", "dcgm-exporter")
MIG_MANAGER = Operand(
    "migManager", "nvidia-mig-manager", "nvidia-mig-manager", "mig-manager", "mig_manager"
)
VGPU_DEVICES = Operand(
    "vgpuDeviceManager",
    "nvidia-vgpu-device-manager",
    "nvidia-vgpu-device-manager",
    "vgpu-device-manager",
    workload="vm-vgpu",
)
VFIO = Operand(
    "vfioManager",
    "nvidia-vfio-manager",
    "nvidia-vfio-manager",
    "vfio-manager",
    workload="vm-passthrough",
)

ALL = (
    *(DRIVER, TOOLKIT, VALIDATOR, DEVICE_PLUGIN, DISCOVERY, EXPORTER, MIG_MANAGER),
    *(VGPU_DEVICES, VFIO),
)


def is_enabled(operand: Operand, policy: Obj) -> bool:
    is_served = operand.workload == "container" or serves_vms(policy)
    return is_served and bool(dig(policy, "spec", operand.block, "enabled", default=True))


def serves_vms(policy: Obj) -> bool:
    return bool(dig(policy, "spec", "sandboxWorkloads", "enabled"))
