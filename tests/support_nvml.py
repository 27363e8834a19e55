"""GPUs for a process of the tests' own, through the stand-in for NVML."""

from gpu_conformance.cluster.topology import gpu_models
from gpu_conformance.node.machine import MachineState
from gpu_conformance.vendors.nvidia.stand_in.library import on_this_machine


def stand_in(machine):
    """Yields the environment of one such as `h100 2 7 none`: model, count, instances, fault."""
    name, count, instances, fault = machine.split()
    model = gpu_models()[name]
    layout = None if instances == "off" else [next(iter(model.profiles))] * int(instances)
    faults = [{"kind": fault, "gpu": int(count) - 1, "number": 0}] * (fault != "none")
    gpus = {"gpu": model, "gpu_count": int(count), "layouts": [layout] * int(count)}
    return on_this_machine(MachineState("here", "", "", "", faults=faults, **gpus))
