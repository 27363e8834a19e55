"""Real GPUs, through NVML. Importing pynvml takes a while, so that waits for the first use."""

import asyncio
from collections.abc import Sequence
from typing import Any

from gpu_conformance.node.gpus import Gpu, GpuError, Layout, MigInstance


def read_host() -> dict[str, Any]:
    """This machine's reading, in the form that `nvml_reader.read` describes."""
    from gpu_conformance.node import nvml_reader

    return nvml_reader.read()


def gpus_in(reading: dict[str, Any]) -> list[Gpu]:
    if "error" in reading:
        raise GpuError(reading["error"])
    return [
        Gpu(
            gpu["name"],
            gpu["memory_mib"],
            (gpu["compute"][0], gpu["compute"][1]),
            gpu["profiles"],
            tuple(MigInstance(*each) for each in gpu["instances"]) if gpu["mig"] else None,
        )
        for gpu in reading["gpus"]
    ]


class NvmlGpus:
    """NVML's calls block, for seconds when they repartition, so they are made in a thread."""

    async def read(self) -> list[Gpu]:
        return gpus_in(await asyncio.to_thread(read_host))

    async def partition(self, layouts: Sequence[Layout]) -> None:
        from gpu_conformance.node import nvml_mig

        await asyncio.to_thread(nvml_mig.partition, await self.read(), layouts)


class ReadOnlyGpus(NvmlGpus):
    """A workstation's GPUs, which its owner is using for other things."""

    async def partition(self, layouts: Sequence[Layout]) -> None:
        raise GpuError("this machine's GPUs are offered read-only")
