"""The names in NVIDIA's API."""

from dataclasses import dataclass

from gpu_conformance.fleet import model
from gpu_conformance.kube.kinds import Kind
from gpu_conformance.node.machine import NFD

POLICY = Kind("nvidia.com/v1", "ClusterPolicy", "clusterpolicies", False)
DRIVER = Kind("nvidia.com/v1alpha1", "NVIDIADriver", "nvidiadrivers", False)
GPU_CLUSTER = Kind("nvidia.com/v1alpha1", "GPUCluster", "gpuclusters", False)

PREFIX = "nvidia.com/"
GPU = PREFIX + "gpu"
PRESENT = PREFIX + "gpu.present"
DEPLOY = PREFIX + "gpu.deploy."
PRODUCT = PREFIX + "gpu.product"
MIG_CAPABLE = PREFIX + "mig.capable"
MIG_CONFIG = PREFIX + "mig.config"
MIG_STRATEGY = PREFIX + "mig.strategy"
MIG_STATE = PREFIX + "mig.config.state"
PLUGIN_CONFIG = PREFIX + "device-plugin.config"
UPGRADE_STATE = PREFIX + "gpu-driver-upgrade-state"
NO_UPGRADE = (None, "", "upgrade-done")
NOT_ITS_TURN = (*NO_UPGRADE, "upgrade-required")
PCI_LABELS = tuple(f"{NFD}pci-{device}10de.present" for device in ("", "0300_", "0302_"))
OS_ID = NFD + "system-os_release.ID"
OS_VERSION = NFD + "system-os_release.VERSION_ID"
OS_MAJOR = OS_VERSION + ".major"
KERNEL = NFD + "kernel-version.full"
# The labels by which a driver's DaemonSet picks the nodes that its image is built for.
SYSTEM_LABELS = (OS_ID, OS_VERSION, OS_MAJOR, KERNEL, NFD + "system-os_release.OSTREE_VERSION")
VGPU_GUEST = PREFIX + "vgpu.host-driver-version"
DRIVER_OWNER = PREFIX + "gpu-operator.driver.owner"
SKIPS_UPGRADES = PREFIX + "gpu-driver-upgrade.skip"
WORKLOAD = PREFIX + "gpu.workload.config"
DRIVER_POD_LABELS = {"app.kubernetes.io/component": "nvidia-driver"}
GPU_TOLERATION = {"key": GPU, "operator": "Exists", "effect": "NoSchedule"}


@dataclass(frozen=True)
class Operand:
    # Its block in the policy's spec, its `app` label, and the end of its deploy label.
    block: str
    app: str
    deploy: str


OPERANDS = {
    model.DRIVER: Operand("driver", "nvidia-driver-daemonset", "driver"),
    "toolkit": Operand("toolkit", "nvidia-container-toolkit-daemonset", "container-toolkit"),
    "validator": Operand("validator", "nvidia-operator-validator", "operator-validator"),
    model.DEVICE_PLUGIN: Operand("devicePlugin", "nvidia-device-plugin-daemonset", "device-plugin"),
    model.FEATURE_DISCOVERY: Operand("gfd", "gpu-feature-discovery", "gpu-feature-discovery"),
    "metrics-exporter": Operand("dcgmExporter", "nvidia-dcgm-exporter", "dcgm-exporter"),
    model.PARTITION_MANAGER: Operand("migManager", "nvidia-mig-manager", "mig-manager"),
}
