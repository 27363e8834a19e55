"""A simulated node's Node object and status, in the shape that a kubelet reports."""

import uuid
from collections.abc import Mapping

from gpu_conformance.kube.objects import Obj, dig, timestamp
from gpu_conformance.node.machine import MachineState
from gpu_conformance.sim.cloud import cloud_labels, provider_id
from gpu_conformance.sim.os_release import pretty_name
from gpu_conformance.sim.pod_status import image_id

# A kubelet keeps the capacity of a device plugin that has gone for this long.
DEVICE_GRACE_SECONDS = 300
_CAPACITY = {"cpu": "64", "memory": "512Gi", "pods": "110", "ephemeral-storage": "1Ti"}
_HUGE_PAGES = {"amd64": ("1Gi", "2Mi"), "arm64": ("1Gi", "2Mi", "32Mi", "64Ki")}
# Every kubelet sets it, so operators take for granted that a node has annotations.
_ANNOTATIONS = {"volumes.kubernetes.io/controller-managed-attach-detach": "true"}
_NO_PRESSURE = (
    ("MemoryPressure", "KubeletHasSufficientMemory", "kubelet has sufficient memory available"),
    ("DiskPressure", "KubeletHasNoDiskPressure", "kubelet has no disk pressure"),
    ("PIDPressure", "KubeletHasSufficientPID", "kubelet has sufficient PID available"),
)
_READY = ("Ready", "KubeletReady", "kubelet is posting ready status")
_NOT_READY = ("Ready", "KubeletNotReady", "container runtime network not ready")
_HANDLER_FEATURES = {"recursiveReadOnlyMounts": True, "userNamespaces": True}
_SANDBOX_IMAGE = "pause:3.10"
_MOST_IMAGES = 50
_IMAGE_BYTES = 100_000_000


class NodeStatus:
    def __init__(self, address: str, kubelet_version: str) -> None:
        self.address = address
        self.boot_id = str(uuid.uuid4())
        self._machine_id = uuid.uuid4().hex
        self._system_uuid = str(uuid.uuid4())
        self._kubelet_version = kubelet_version
        self._images = [_SANDBOX_IMAGE]
        self._reported_images: list[str] = []

    def registration(self, state: MachineState) -> Obj:
        labels = {
            "kubernetes.io/hostname": state.name[:63].rstrip("-."),
            "kubernetes.io/os": "linux",
            "kubernetes.io/arch": state.arch,
            "beta.kubernetes.io/os": "linux",
            "beta.kubernetes.io/arch": state.arch,
            **cloud_labels(state),
            **state.joining_labels(),
        }
        capacity = _CAPACITY | {f"hugepages-{size}": "0" for size in _HUGE_PAGES[state.arch]}
        status = {
            "capacity": capacity,
            "allocatable": capacity,
            "conditions": conditions({}, ready=False),
            "addresses": [
                {"type": "InternalIP", "address": self.address},
                {"type": "Hostname", "address": state.name},
            ],
            "daemonEndpoints": {"kubeletEndpoint": {"Port": 10250}},
            "nodeInfo": self.info(state),
            "runtimeHandlers": [{"name": n, "features": _HANDLER_FEATURES} for n in ("", "runc")],
            **self.new_images(),
        }
        return {
            "metadata": {"name": state.name, "labels": labels, "annotations": _ANNOTATIONS},
            "spec": {"taints": state.taints, "providerID": provider_id(state, self._machine_id)},
            "status": status,
        }

    def info(self, state: MachineState) -> Obj:
        return {
            "architecture": state.arch,
            "bootID": self.boot_id,
            "containerRuntimeVersion": "containerd://2.1.0",
            "kernelVersion": state.kernel,
            "kubeletVersion": self._kubelet_version,
            "machineID": self._machine_id,
            "operatingSystem": "linux",
            "osImage": pretty_name(state.os_id, state.os_version),
            "systemUUID": self._system_uuid,
        }

    def reboot(self) -> None:
        self.boot_id = str(uuid.uuid4())

    def pull(self, image: str) -> None:
        if image not in self._images:
            self._images = [image, *self._images][:_MOST_IMAGES]

    def new_images(self) -> Obj:
        """The status field `images`, if it has changed since the last call."""
        if self._images == self._reported_images:
            return {}
        self._reported_images = self._images
        names = (list(dict.fromkeys((image_id(each), each))) for each in self._images)
        return {"images": [{"names": each, "sizeBytes": _IMAGE_BYTES} for each in names]}


def conditions(node: Obj, ready: bool) -> list[Obj]:
    earlier = {each["type"]: each for each in dig(node, "status", "conditions", default=())}

    def condition(kind: str, reason: str, message: str) -> Obj:
        status = str(ready and kind == "Ready")
        is_same = dig(earlier, kind, "status") == status
        return {
            "type": kind,
            "status": status,
            "reason": reason,
            "message": message,
            "lastHeartbeatTime": timestamp(),
            "lastTransitionTime": earlier[kind]["lastTransitionTime"] if is_same else timestamp(),
        }

    return [condition(*each) for each in (*_NO_PRESSURE, _READY if ready else _NOT_READY)]


class DeviceResources:
    """The extended resources of a node's device plugins. Each method gives a patch of status."""

    def __init__(self) -> None:
        self._offered: set[str] = set()
        self._gone_since: dict[str, float] = {}

    def offer(
        self, resources: Mapping[str, int], now: float, unhealthy: Mapping[str, int] | None = None
    ) -> Obj:
        """A resource that is no longer offered cannot be allocated, but keeps its capacity."""
        self._gone_since |= dict.fromkeys(self._offered, now)
        self._offered = set(resources)
        for name in resources:
            self._gone_since.pop(name, None)
        amounts = {name: str(amount) for name, amount in resources.items()}
        healthy = {name: str(n - (unhealthy or {}).get(name, 0)) for name, n in resources.items()}
        return {"capacity": amounts, "allocatable": dict.fromkeys(self._gone_since, "0") | healthy}

    def expire(self, now: float) -> Obj:
        old = [n for n, since in self._gone_since.items() if now - since >= DEVICE_GRACE_SECONDS]
        for name in old:
            del self._gone_since[name]
        return {"capacity": dict.fromkeys(old, "0")} if old else {}

    def reset(self, node: Obj) -> Obj:
        """A kubelet that starts sets all extended resources to zero, and keeps their names."""
        self._offered.clear()
        self._gone_since.clear()
        zeros = {n: "0" for n in dig(node, "status", "capacity", default={}) if "/" in n}
        return {"capacity": zeros, "allocatable": zeros}
