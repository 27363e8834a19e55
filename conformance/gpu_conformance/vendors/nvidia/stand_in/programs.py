"""The programs that agents start and that need a real driver, kernel or host."""

import time
from collections.abc import Callable
from pathlib import PurePosixPath

from gpu_conformance.kube.kinds import CONFIG_MAP
from gpu_conformance.node.machine import machine_patch, machine_reference
from gpu_conformance.sim.machine import Machine
from gpu_conformance.vendors.nvidia.models.driver import DRIVER_ROOT
from gpu_conformance.vendors.nvidia.stand_in.calls import Call
from gpu_conformance.vendors.nvidia.stand_in.devices import Devices

_SMI, _MPS = "nvidia-smi", "nvidia-cuda-mps-control"
# They only succeed.
_IDLE = ("nvidia-ctk", "vfio-manage", "mount")
NAMES = (_SMI, _MPS, "chroot", *_IDLE)

_MPS_RUNS = "mps-runs"
_NO_DEVICES, _NO_DRIVER, _LOST, _NOT_FOUND = 6, 9, 15, 127
_MOST_WORDS = 256


async def run(
    call: Call, machine: Machine, devices: Devices, on_host: Callable[[str], str | None]
) -> int:
    count, words = call.arguments[:2]
    addresses = await call.fetch(words, f"{min(count, _MOST_WORDS)}Q")
    name, *arguments = [await call.fetch_string(each) for each in addresses] or [""]
    if (name := PurePosixPath(name).name) == "chroot" and len(arguments) > 1:
        root, name, arguments = (
            on_host(arguments[0]),
            PurePosixPath(arguments[1]).name,
            arguments[2:],
        )
        if (root, name) == ("/", "reboot"):
            record = machine_reference(machine.name)
            await machine.api.patch(CONFIG_MAP, record, machine_patch(boot=time.time_ns()))
            return 0
        # The host has no driver of its own.
        if root != DRIVER_ROOT:
            return _NOT_FOUND
    if name == _SMI:
        return _smi(call, devices)
    if name == _MPS:
        machine.files.update({_MPS_RUNS: ""} if "-d" in arguments else {})
        return int(_MPS_RUNS not in machine.files)
    return 0 if name in _IDLE else _NOT_FOUND


def _smi(call: Call, devices: Devices) -> int:
    """Whatever it is asked, it says whether the GPUs answer."""
    state = devices.state()
    if state.has_fault("init") or not devices.driver_version():
        code, text = _NO_DRIVER, "the driver is not loaded"
    elif not devices.visible():
        code, text = _NO_DEVICES, "no devices were found"
    elif state.has_fault("lost"):
        code, text = _LOST, "a GPU has fallen off the bus"
    else:
        code, text = 0, f"{len(devices.visible())} x {devices.model.name}"
    call.print(f"{_SMI} (a stand-in): {text}\n")
    return code
