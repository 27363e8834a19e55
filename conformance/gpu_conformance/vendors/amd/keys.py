"""The names in AMD's API, and in that of Kernel Module Management (KMM), which loads its driver."""

from dataclasses import dataclass

from gpu_conformance.fleet import model
from gpu_conformance.kube.kinds import Kind
from gpu_conformance.kube.objects import FIRST_CONTAINER
from gpu_conformance.node.machine import NFD

CONFIG = Kind("amd.com/v1alpha1", "DeviceConfig", "deviceconfigs", True)
MODULE = Kind("kmm.sigs.x-k8s.io/v1beta1", "Module", "modules", True)
# One for each node, and named after it.
NODE_MODULES = Kind("kmm.sigs.x-k8s.io/v1beta1", "NodeModulesConfig", "nodemodulesconfigs", False)

PREFIX = "amd.com/"
GPU = PREFIX + "gpu"
PRODUCT = GPU + ".product-name"
HAS_GPU = NFD + "amd-gpu"
GPU_LABELS = (HAS_GPU, NFD + "amd-vgpu")
KMM = "kmm.node.kubernetes.io/"
VERSION_LABEL = KMM + "version-module."
PROFILE = "dcm.amd.com/gpu-config-profile"
PROFILE_STATE = PROFILE + "-state"
UPGRADE_TAINT = "amd-gpu-driver-upgrade"
PARTITIONING_TAINT = {"key": "amd-dcm", "value": "up", "effect": "NoExecute"}
# Every operand's pod has it. Its value is made from the config's name.
OPERAND_LABEL = "daemonset-name"
# Those of KMM's short-lived pods that load and unload a driver.
WORKER_LABELS = {"app.kubernetes.io/component": "worker", "app.kubernetes.io/part-of": "kmm"}
# The model of KMM has no worker pod whose restarts could be counted.
FAILED_LOADS = "gpu-conformance/failed-loads"


@dataclass(frozen=True)
class Operand:
    """Its block in the spec, its container, and its fields in that block."""

    block: str
    container: str
    switch: str = "enable"
    is_on_by_default: bool = False
    tolerations: str = "tolerations"
    image: str = "image"

    @property
    def pods(self) -> dict[str, str]:
        return {FIRST_CONTAINER: self.container}


OPERANDS = {
    model.DRIVER: Operand("driver", "", is_on_by_default=True),
    model.DEVICE_PLUGIN: Operand(
        "devicePlugin", "device-plugin",
        "enableDevicePlugin", True, "devicePluginTolerations", "devicePluginImage",
    ),
    model.FEATURE_DISCOVERY: Operand(
        "devicePlugin", "node-labeller-container",
        "enableNodeLabeller", True, "nodeLabellerTolerations", "nodeLabellerImage",
    ),
    "metrics-exporter": Operand("metricsExporter", "metrics-exporter-container"),
    model.PARTITION_MANAGER: Operand(
        "configManager", "device-config-manager-container", tolerations="configManagerTolerations"
    ),
    "test-runner": Operand("testRunner", "test-runner-container"),
    "dra-driver": Operand("draDriver", "plugin"),
}  # fmt: skip


def version_label(namespace: str, name: str) -> str:
    return f"{VERSION_LABEL}{namespace}.{name}"


def ready_label(namespace: str, name: str) -> str:
    return f"{KMM}{namespace}.{name}.ready"
