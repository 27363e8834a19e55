"""The files by which a host shows its GPUs and their driver."""

import shutil
from collections.abc import Sequence
from itertools import count

from gpu_conformance.node.machine import GpuModel
from gpu_conformance.sim.host import HostTree
from gpu_conformance.vendors.nvidia.models.driver import DRIVER_ROOT
from gpu_conformance.vendors.nvidia.stand_in import calls, programs
from gpu_conformance.vendors.nvidia.stand_in.devices import Device

# In the tree and in each container.
TOOLS = "/usr/local/nvidia"
IN_PROC = ("/proc/driver", "/proc/modules", "/proc/devices")

_PCI = "/sys/bus/pci/devices"
_MODULE = "/sys/module/nvidia"
_3D_CONTROLLER = "0x030200"
_INSTANCE_IDS, _COMPUTE_IDS = range(15), range(8)
_MAJORS = "Character devices:\n195 nvidia\n195 nvidiactl\n510 nvidia-uvm\n511 nvidia-caps\n"


def device_names(devices: Sequence[Device]) -> list[str]:
    control = ("ctl", "-uvm", "-uvm-tools", "-modeset")
    return [f"nvidia{each}" for each in (*control, *(device.index for device in devices))]


def lay_out_tools(host: HostTree) -> None:
    host.write(f"{TOOLS}/lib64/{calls.LIBRARY}", (calls.BUILT / calls.LIBRARY).read_bytes())
    _copy_programs(host, f"{TOOLS}/bin", programs.NAMES)
    host.write("/sys/class/dmi/id/product_name", "Simulated\n")


def lay_out_bus(host: HostTree, model: GpuModel, devices: Sequence[Device]) -> None:
    host.remove(_PCI)
    host.folder(_PCI)
    ids = {"vendor": model.vendor_id, "device": model.facts.get("device-id", "0000")}
    # A header with no list of capabilities, which a vGPU would be told by.
    config = b"".join(int(each, 16).to_bytes(2, "little") for each in ids.values()).ljust(
        256, b"\0"
    )
    files: dict[str, str | bytes] = {"class": _3D_CONTROLLER, "numa_node": "0", "config": config}
    files |= {f"{prefix}{k}": f"0x{v}" for k, v in ids.items() for prefix in ("", "subsystem_")}
    files["resource"] = "0xf0000000 0xf0ffffff 0x40200\n"
    for device in devices:
        for name, content in files.items():
            host.write(f"{_PCI}/{device.address}/{name}", content)


def lay_out_driver(host: HostTree, version: str | None, devices: Sequence[Device]) -> None:
    """A folder that containers have mounted stays, or they would never see it filled again."""
    for name in (_MODULE, "/proc/driver/nvidia-caps", f"{DRIVER_ROOT}/usr", f"{DRIVER_ROOT}/dev"):
        host.remove(name)
    host.folder("/proc/driver")
    modules = ("ext4", "nvidia") if version else ("ext4",)
    host.write("/proc/modules", "".join(f"{name} 4096 0 - Live 0x0\n" for name in modules))
    host.write("/proc/devices", _MAJORS)
    if not version:
        return
    host.write(f"{_MODULE}/refcnt", "0\n")
    host.write(f"{_MODULE}/version", f"{version}\n")
    host.write("/proc/driver/nvidia-caps/mig-minors", _mig_minors(devices))
    library = (calls.BUILT / calls.LIBRARY).read_bytes()
    for name in ("libnvidia-ml.so", "libcuda.so"):
        host.write(f"{DRIVER_ROOT}/usr/lib64/{name}.{version}", library)
        host.link(f"{DRIVER_ROOT}/usr/lib64/{name}.1", f"{name}.{version}")
    _copy_programs(host, f"{DRIVER_ROOT}/usr/bin", ["nvidia-smi"])
    for name in device_names(devices):
        host.link(f"{DRIVER_ROOT}/dev/{name}", "/dev/null")


def _copy_programs(host: HostTree, folder: str, names: Sequence[str]) -> None:
    for name in names:
        host.remove(f"{folder}/{name}")
        shutil.copyfile(calls.BUILT / calls.PROGRAM, path := host.folder(folder) / name)
        path.chmod(0o755)


def _mig_minors(devices: Sequence[Device]) -> str:
    """It lists every instance that there could be."""
    inner = ("", *(f"ci{id_}/" for id_ in _COMPUTE_IDS))
    every = (f"gpu{d.index}/gi{i}/{c}access" for d in devices for i in _INSTANCE_IDS for c in inner)
    return "".join(f"{name} {n}\n" for name, n in zip(("config", "monitor", *every), count(1)))
