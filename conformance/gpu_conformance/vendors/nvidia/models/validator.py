"""The toolkit and the validator's steps, which gate the other operands by files on the host."""

import asyncio
from contextlib import suppress

from gpu_conformance.fleet.model import DRIVER
from gpu_conformance.kube.objects import dig
from gpu_conformance.node.container import Container
from gpu_conformance.node.gpus import GpuError
from gpu_conformance.sim.machine import Machine
from gpu_conformance.vendors.nvidia import keys
from gpu_conformance.vendors.nvidia.models.driver import DRIVER_GATE, DRIVER_ROOT, VALIDATIONS

_TOOLKIT_INSTALLED = "toolkit-installed"
_DRIVER, _TOOLKIT, _CUDA, _PLUGIN = (
    f"{VALIDATIONS}{step}-ready" for step in ("driver", "toolkit", "cuda", "plugin")
)
# The agents' entry scripts read these.
_DRIVER_FACTS = f"""\
IS_HOST_DRIVER=false
NVIDIA_DRIVER_ROOT={DRIVER_ROOT}
DRIVER_ROOT_CTR_PATH=/driver-root
NVIDIA_DEV_ROOT={DRIVER_ROOT}
DEV_ROOT_CTR_PATH=/driver-root
"""


async def toolkit(container: Container, machine: Machine) -> None:
    container.host_files[_TOOLKIT_INSTALLED] = ""
    await _serve(container, _TOOLKIT_INSTALLED)


async def check_driver(container: Container, machine: Machine) -> None:
    if not machine.state.has_own(DRIVER):
        await container.changes.until(lambda: DRIVER_GATE in container.host_files)
    container.host_files[_DRIVER] = _DRIVER_FACTS


async def check_toolkit(container: Container, machine: Machine) -> None:
    """Upstream runs nvidia-smi through the toolkit, which fails while no device shows."""
    async for _ in container.changes:
        has_toolkit = machine.state.has_own("toolkit") or _TOOLKIT_INSTALLED in container.host_files
        with suppress(GpuError):
            if has_toolkit and await container.gpus.read():
                container.host_files[_TOOLKIT] = ""
                return


async def await_toolkit(container: Container, machine: Machine) -> None:
    await container.changes.until(lambda: _TOOLKIT in container.host_files)


async def check_cuda(container: Container, machine: Machine) -> None:
    if not await container.gpus.read():
        raise RuntimeError("no CUDA-capable device")
    container.host_files[_CUDA] = ""


async def check_plugin(container: Container, machine: Machine) -> None:
    """Upstream waits for capacity, which outlasts a plugin. Only its workload needs a device."""
    field = "allocatable" if container.env.get("WITH_WORKLOAD") == "true" else "capacity"

    def has_devices() -> bool:
        amounts = dig(container.node(), "status", field, default={})
        return any(name.startswith(keys.PREFIX) and n != "0" for name, n in amounts.items())

    await container.changes.until(has_devices)
    container.host_files[_PLUGIN] = ""


async def run(container: Container, machine: Machine) -> None:
    await _serve(container, _DRIVER, _TOOLKIT, _CUDA, _PLUGIN)


async def _serve(container: Container, *removed_at_exit: str) -> None:
    try:
        await container.ready()
        await asyncio.Future()
    finally:
        for name in removed_at_exit:
            container.host_files.pop(name, None)
