"""This machine's own GPUs, as a node for the embedded backend."""

from gpu_conformance.errors import InputError
from gpu_conformance.node import nvml
from gpu_conformance.node.machine import GpuModel, MachineState

_NVIDIA = "10de"


def find_workstation(gpus: str) -> tuple[MachineState | None, str]:
    """The node, if `--gpus` calls for it; else what kept a GPU that is there from being used."""
    if gpus == "fake":
        return None, ""
    reading = nvml.read_host()
    if not reading.get("gpus"):
        cause = reading.get("error", "NVML shows no device")
        if gpus == "real":
            raise InputError(f"--gpus real: this machine has no usable GPU: {cause}")
        return None, "" if reading.get("absent", True) else cause
    found = nvml.gpus_in(reading)
    first = found[0]
    model = GpuModel(first.name, _NVIDIA, first.memory_mib, [*first.compute], {**first.profiles})
    # All but the GPUs is simulated, the operating system too.
    machine = MachineState(
        "workstation",
        "ubuntu",
        "24.04",
        "6.8.0-60-generic",
        gpu=model,
        gpu_count=len(found),
        real=True,
    )
    return machine, ""
