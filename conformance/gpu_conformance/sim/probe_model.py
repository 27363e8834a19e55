"""A probe on a simulated node, and the container runtime that decides which GPUs it sees."""

import asyncio
import os
import sys
import tempfile
from dataclasses import astuple
from pathlib import Path

from gpu_conformance.kube.objects import Obj, dig, name_of
from gpu_conformance.node.container import Container
from gpu_conformance.node.gpus import Gpu
from gpu_conformance.node.nvml_reader import pack
from gpu_conformance.node.probe import unpack
from gpu_conformance.sim.machine import Machine

# A host file by which an operand turns off the runtime's hiding of devices.
ALL_DEVICES = "runtime/all-devices"


async def run(container: Container, machine: Machine) -> None:
    name = container.env["POD_NAME"]
    [spec] = next(pod for pod in container.pods() if name_of(pod) == name)["spec"]["containers"]
    if machine.state.real:
        reading = await _really_run(spec["command"], container)
    else:
        reading = {"gpus": list(map(_as_read, await container.gpus.read()))}
    for resource in dig(spec, "resources", "limits", default=()):
        if "gpus" in reading and ALL_DEVICES not in machine.files:
            reading["gpus"] = _one_device(reading["gpus"], resource.partition("/mig-")[2])
    machine.files[f"termination-log/{name}"] = pack(reading)


async def _really_run(command: list[str], container: Container) -> Obj:
    with tempfile.NamedTemporaryFile() as output:
        env = {**os.environ, **container.env, "PROBE_OUTPUT": output.name}
        # With no site packages, as in a bare image.
        process = await asyncio.create_subprocess_exec(
            sys.executable, "-S", *command[1:], env=env, stdin=asyncio.subprocess.DEVNULL
        )
        status = await process.wait()
        if status or not (reading := unpack(Path(output.name).read_text())):
            raise RuntimeError(f"the probe exited with status {status}")
        return reading


def _as_read(gpu: Gpu) -> Obj:
    return {
        "name": gpu.name,
        "memory_mib": gpu.memory_mib,
        "compute": list(gpu.compute),
        "mig_capable": bool(gpu.profiles),
        "mig": gpu.instances is not None,
        "mig_pending": False,
        "profiles": dict(gpu.profiles),
        "instances": [list(astuple(each)) for each in gpu.instances or ()],
    }


def _one_device(gpus: list[Obj], profile: str) -> list[Obj]:
    if not profile and (whole := [gpu for gpu in gpus if not gpu["mig"]]):
        return whole[:1]
    instances = ((gpu, each) for gpu in gpus for each in gpu["instances"])
    return [gpu | {"instances": [each]} for gpu, each in instances if profile in ("", each[0])][:1]
