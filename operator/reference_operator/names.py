"""The kinds and label keys of the API."""

from functools import cache

from gpu_conformance.kube.kinds import Kind

POLICY = Kind("nvidia.com/v1", "ClusterPolicy", "clusterpolicies", False)
DRIVER = Kind("nvidia.com/v1alpha1", "NVIDIADriver", "nvidiadrivers", False)
SERVICE = Kind("v1", "Service", "services", True)
SERVICE_MONITOR = Kind("monitoring.coreos.com/v1", "ServiceMonitor", "servicemonitors", True)

PREFIX = "nvidia.com/"
GPU = PREFIX + "gpu"
PRESENT = PREFIX + "gpu.present"
DEPLOY = PREFIX + "gpu.deploy."
# Others' DaemonSets select it, to be sent off a node while its driver is replaced.
CLIENT = DEPLOY + "client"
WORKLOAD = PREFIX + "gpu.workload.config"
PRODUCT = PREFIX + "gpu.product"
COUNT = PREFIX + "gpu.count"
MIG_CAPABLE = PREFIX + "mig.capable"
MIG_CONFIG = PREFIX + "mig.config"
MIG_STATE = PREFIX + "mig.config.state"
PAUSED_FOR_MIG = "paused-for-mig-change"
# It names the entry of the device plugin's ConfigMap that serves a node.
PLUGIN_CONFIG = PREFIX + "device-plugin.config"
UPGRADE_STATE = PREFIX + "gpu-driver-upgrade-state"
WAS_CORDONED = PREFIX + "gpu-driver-upgrade.node-initial-state.unschedulable"

_NFD = "feature.node.kubernetes.io/"
PCI_LABELS = tuple(f"{_NFD}pci-{device}10de.present" for device in ("", "0300_", "0302_"))
OS_ID = _NFD + "system-os_release.ID"
OS_VERSION = _NFD + "system-os_release.VERSION_ID"
KERNEL = _NFD + "kernel-version.full"

GPU_TOLERATION = {"key": GPU, "operator": "Exists", "effect": "NoSchedule"}
DRIVER_LABELS = {"app.kubernetes.io/component": "nvidia-driver"}
PREDECESSOR_LABELS = {PREFIX + "driver.predecessor": "true"}
# On a DaemonSet, a hash of all that we ask of it; on a pod, of all that a restart would change.
REVISION = PREFIX + "revision"
# On a pod, a hash of what it runs. A driver that keeps it restarts under its workloads.
SOFTWARE = PREFIX + "software"

_DISCOVERED = (
    *(PRODUCT, COUNT, GPU + ".memory", MIG_CAPABLE, PREFIX + "mig.strategy"),
    *(GPU + ".replicas", GPU + ".sharing-strategy", PREFIX + "mps.capable"),
)


@cache
def is_discovered(label: str) -> bool:
    """Whether feature discovery owns this node label."""
    return label in _DISCOVERED or label.startswith((GPU + ".compute.", PREFIX + "mig-"))
