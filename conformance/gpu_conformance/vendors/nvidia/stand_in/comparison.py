"""Reading this machine's GPUs through NVML, and holding the stand-in's answers against theirs.

As a program it prints the answers of whichever library is on the loader's path. It changes nothing.
"""

import json
import os
import sys
from collections.abc import Callable, Iterator, Sequence
from typing import Any

import pynvml

from gpu_conformance.errors import InputError
from gpu_conformance.kube.objects import Obj
from gpu_conformance.kube.schemas import leaves
from gpu_conformance.node import nvml_reader
from gpu_conformance.node.machine import GpuModel, MachineState
from gpu_conformance.tools.commands import run
from gpu_conformance.vendors.nvidia.stand_in.library import on_this_machine

_OF_A_GPU = (
    *("Name", "Brand", "Architecture", "CudaComputeCapability", "MemoryInfo", "MigMode"),
    *("MaxMigDeviceCount", "SupportedEventTypes"),
)
# They tell one GPU from another of its model, or one moment from another.
_VARYING = ("free", "used")


def record() -> Obj:
    return dict(json.loads(run([sys.executable, "-m", __name__], env=dict(os.environ))))


def differences(real: Obj, models: Sequence[GpuModel]) -> Iterator[str]:
    if "error" in (reading := real["reading"]) or not reading["gpus"]:
        raise InputError(f"no GPU to compare with: {reading.get('error', 'NVML shows none')}")
    gpus = reading["gpus"]
    if not (model := next((each for each in models if each.name == gpus[0]["name"]), None)):
        raise InputError(f"there is no stand-in for {gpus[0]['name']}")
    layouts = [[name for name, _ in gpu["instances"]] if gpu["mig"] else None for gpu in gpus]
    state = MachineState("twin", "", "", "", gpu=model, gpu_count=len(gpus), layouts=layouts)
    with on_this_machine(state, reading["driver"]) as env:
        ours = json.loads(run([sys.executable, "-m", __name__], env=os.environ | env))
    theirs, ours = (dict(leaves(each["answers"])) for each in (real, ours))
    for path in dict.fromkeys([*theirs, *ours]):
        if (right := theirs.get(path)) != (given := ours.get(path)):
            yield f"{'.'.join(path)}: the GPU says {right}, the stand-in {given}"


def _answers() -> Obj:
    with nvml_reader.session():
        handles = map(pynvml.nvmlDeviceGetHandleByIndex, range(pynvml.nvmlDeviceGetCount()))
        return {f"gpu{index}": _of_gpu(handle) for index, handle in enumerate(handles)}


def _of_gpu(gpu: Any) -> Obj:
    found = {name: _ask(getattr(pynvml, f"nvmlDeviceGet{name}"), gpu) for name in _OF_A_GPU}
    for number in range(pynvml.NVML_GPU_INSTANCE_PROFILE_COUNT):
        found[f"profile{number}"] = _ask(pynvml.nvmlDeviceGetGpuInstanceProfileInfo, gpu, number, 1)
    instances = nvml_reader.existing(
        lambda index: pynvml.nvmlDeviceGetMigDeviceHandleByIndex(gpu, index), 7
    )
    for index, each in enumerate(instances):
        found[f"instance{index}"] = _ask(pynvml.nvmlDeviceGetAttributes, each)
    return found


def _ask(function: Callable[..., Any], *arguments: Any) -> Any:
    try:
        answer = function(*arguments)
    except pynvml.NVMLError as error:
        return f"error {error.value}"
    if fields := getattr(answer, "_fields_", None):
        return {name: getattr(answer, name) for name, _ in fields if name not in _VARYING}
    return str(answer)


if __name__ == "__main__":
    read = nvml_reader.read()
    print(
        json.dumps({"schema": 1, "reading": read, "answers": {} if "error" in read else _answers()})
    )
