"""Defects that only a look at the hardware, or at a cluster at rest, brings out."""

from dataclasses import replace
from typing import Any

from defects.overriding import around
from gpu_conformance.kube.objects import Obj
from gpu_conformance.node.container import Container
from gpu_conformance.node.gpus import Gpu
from reference_operator import operands, status
from reference_operator.agents import capacity, discovery, stand_in


def counts_one_gpu() -> None:
    around(discovery, "describe")(lambda original, gpus, strategy: original(gpus[:1], strategy))


def memory_in_megabytes() -> None:
    @around(discovery, "describe")
    def _(original: Any, gpus: list[Gpu], strategy: str) -> Any:
        in_megabytes = [replace(gpu, memory_mib=gpu.memory_mib * 2**20 // 10**6) for gpu in gpus]
        return original(in_megabytes, strategy)


def phantom_gpu() -> None:
    around(capacity, "resources")(lambda original, gpus, mig: original([*gpus, *gpus[:1]], mig))


def devices_leak() -> None:
    @around(stand_in, "run")
    def _(original: Any, container: Container) -> Any:
        # Simulated nodes take this for a container runtime that hides no device.
        container.host_files["runtime/all-devices"] = ""
        return original(container)


def exporter_forgotten() -> None:
    @around(operands, "is_enabled")
    def _(original: Any, operand: operands.Operand, policy: Obj) -> bool:
        return operand is not operands.EXPORTER and bool(original(operand, policy))


def never_ready() -> None:
    around(status, "troubles")(lambda *arguments: iter(["something is always missing"]))
