"""Reading GPUs through NVML.

A probe carries this file's source into its pod, so it imports nothing of the harness, and runs
on any Python from 3.8.
"""

from __future__ import annotations

import base64
import json
import math
import zlib
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import Any

import pynvml

_MIB = 1024 * 1024
_ABSENT = (
    pynvml.NVML_ERROR_NOT_SUPPORTED,
    pynvml.NVML_ERROR_NOT_FOUND,
    pynvml.NVML_ERROR_INVALID_ARGUMENT,
)
_CAUSES = {
    pynvml.NVML_ERROR_LIBRARY_NOT_FOUND: "there is no libnvidia-ml.so.1",
    pynvml.NVML_ERROR_DRIVER_NOT_LOADED: "the NVIDIA driver is not loaded",
    pynvml.NVML_ERROR_NO_PERMISSION: "NVML denies permission",
    pynvml.NVML_ERROR_GPU_IS_LOST: "a GPU is lost: it has fallen off the bus",
    pynvml.NVML_ERROR_NOT_SUPPORTED: "the GPU does not support the request",
    pynvml.NVML_ERROR_IN_USE: "the GPU is in use",
    pynvml.NVML_ERROR_INSUFFICIENT_RESOURCES: "the GPU has no room for that instance",
}
# By the number of a GPU instance's profile, what its name ends in.
_SUFFIXES = {
    **dict.fromkeys((0x7, 0x8), "+me"),
    **dict.fromkeys((0xA, 0xB, 0xC, 0x11), "+gfx"),
    **dict.fromkeys((0xD, 0xE), "-me"),
    **dict.fromkeys((0xF, 0x10), "+me.all"),
}
# Errors that mean "no GPU here", where the others mean "a GPU in trouble".
_NO_GPU = (pynvml.NVML_ERROR_LIBRARY_NOT_FOUND, pynvml.NVML_ERROR_DRIVER_NOT_LOADED)


def read() -> dict[str, Any]:
    """Either `driver` and `gpus`, or `error` and whether it says that GPUs are `absent`."""
    try:
        with session():
            devices = map(pynvml.nvmlDeviceGetHandleByIndex, range(pynvml.nvmlDeviceGetCount()))
            return {"driver": pynvml.nvmlSystemGetDriverVersion(), "gpus": list(map(_gpu, devices))}
    except pynvml.NVMLError as error:
        return {"error": explain(error), "absent": error.value in _NO_GPU}


def pack(reading: dict[str, Any]) -> str:
    """A pod's termination message holds 4 KiB, which eight partitioned GPUs would overflow."""
    return base64.b64encode(zlib.compress(json.dumps(reading).encode())).decode()


def report_to(path: str) -> None:
    reading = read()
    print(json.dumps(reading))
    Path(path).write_text(pack(reading))


@contextmanager
def session() -> Iterator[None]:
    """One for each pass, so that no handle on the driver is kept between them."""
    pynvml.nvmlInit()
    try:
        yield
    finally:
        pynvml.nvmlShutdown()


def explain(error: Any) -> str:
    return f"{_CAUSES.get(error.value) or error} (NVML error {error.value})"


def existing(get: Callable[[int], Any], count: int) -> Iterator[Any]:
    """NVML's numbered things have holes among them."""
    for index in range(count):
        try:
            yield get(index)
        except pynvml.NVMLError as error:
            if error.value not in _ABSENT:
                raise


def profiles(device: Any) -> Iterator[Any]:
    return existing(
        lambda index: pynvml.nvmlDeviceGetGpuInstanceProfileInfo(device, index, version=1),
        pynvml.NVML_GPU_INSTANCE_PROFILE_COUNT,
    )


def named_profiles(device: Any) -> dict[str, Any]:
    """Variants with media engines share a plain profile's size, and come after it."""
    total = pynvml.nvmlDeviceGetMemoryInfo(device).total
    named: dict[str, Any] = {}
    for info in profiles(device):
        named.setdefault(_profile_name(info.sliceCount, info.memorySizeMB, total), info)
    return named


def _gpu(device: Any) -> dict[str, Any]:
    modes = next(existing(lambda _: pynvml.nvmlDeviceGetMigMode(device), 1), None)
    current, pending = modes or (0, 0)
    # A GPU that shares the host's memory does not support the question.
    memory = existing(lambda _: pynvml.nvmlDeviceGetMemoryInfo(device).total, 1)
    total = _where_permitted(lambda: next(memory, 0), bool(current), 0)
    known = _where_permitted(lambda: named_profiles(device), True, {}) if modes else {}
    return {
        "name": pynvml.nvmlDeviceGetName(device),
        "memory_mib": total // _MIB,
        "compute": list(pynvml.nvmlDeviceGetCudaComputeCapability(device)),
        "mig_capable": modes is not None,
        "mig": bool(current),
        "mig_pending": current != pending,
        "profiles": {name: info.instanceCount for name, info in known.items()},
        "instances": list(_instances(device, total)) if current else [],
    }


def _where_permitted(get: Callable[[], Any], may_be_denied: bool, otherwise: Any) -> Any:
    """A container that was given one MIG instance may not ask about the GPU around it."""
    try:
        return get()
    except pynvml.NVMLError as error:
        if may_be_denied and error.value == pynvml.NVML_ERROR_NO_PERMISSION:
            return otherwise
        raise


def _instances(device: Any, total: int) -> Iterator[list[Any]]:
    for instance in existing(
        lambda index: pynvml.nvmlDeviceGetMigDeviceHandleByIndex(device, index),
        pynvml.nvmlDeviceGetMaxMigDeviceCount(device),
    ):
        facts = pynvml.nvmlDeviceGetAttributes(instance)
        name = _profile_name(facts.gpuInstanceSliceCount, facts.memorySizeMB, total)
        name += _where_permitted(partial(_suffix, device, instance), True, "") if total else ""
        if facts.computeInstanceSliceCount != facts.gpuInstanceSliceCount:
            name = f"{facts.computeInstanceSliceCount}c.{name}"
        yield [name, facts.memorySizeMB]


def _suffix(device: Any, instance: Any) -> str:
    part = pynvml.nvmlDeviceGetGpuInstanceById(device, pynvml.nvmlDeviceGetGpuInstanceId(instance))
    own = pynvml.nvmlGpuInstanceGetInfo(part).profileId
    numbered = existing(
        lambda number: (number, pynvml.nvmlDeviceGetGpuInstanceProfileInfo(device, number, 1).id),
        pynvml.NVML_GPU_INSTANCE_PROFILE_COUNT,
    )
    return next((_SUFFIXES.get(number, "") for number, id_ in numbered if id_ == own), "")


def _profile_name(slices: int, memory_mib: int, total: int) -> str:
    """The share of memory, rounded up to eighths, of the GPU's GiB rounded up."""
    if not total:
        return f"{slices}g"
    eighths = math.ceil(8 * memory_mib * _MIB / total)
    return f"{slices}g.{math.floor(eighths / 8 * math.ceil(total / _MIB / 1024) + 0.5)}gb"
