"""Giving real GPUs a MIG layout."""

import ctypes
from collections.abc import Iterator, Sequence
from typing import Any

import pynvml

from gpu_conformance.node import nvml_reader
from gpu_conformance.node.gpus import Gpu, GpuError, Layout


def partition(gpus: Sequence[Gpu], layouts: Sequence[Layout]) -> None:
    if len(gpus) != len(layouts):
        raise GpuError(f"{len(layouts)} layouts for {len(gpus)} visible GPUs")
    for gpu, layout in zip(gpus, layouts, strict=True):
        if layout is not None and not gpu.profiles:
            raise GpuError(f"{gpu.name} has no MIG mode")
        if unknown := sorted(set(layout or ()) - gpu.profiles.keys()):
            raise GpuError(f"{gpu.name} has no profile {unknown[0]}")
    try:
        with nvml_reader.session():
            for index, (gpu, layout) in enumerate(zip(gpus, layouts, strict=True)):
                if not _has_layout(gpu, layout):
                    _lay_out(pynvml.nvmlDeviceGetHandleByIndex(index), gpu, layout)
    except pynvml.NVMLError as error:
        raise GpuError(nvml_reader.explain(error)) from error


def _has_layout(gpu: Gpu, layout: Layout) -> bool:
    if gpu.instances is None or layout is None:
        return gpu.instances is None and layout is None
    return sorted(each.profile for each in gpu.instances) == sorted(layout)


def _lay_out(device: Any, gpu: Gpu, layout: Layout) -> None:
    if gpu.instances is not None:
        _clear(device)
    mode = pynvml.NVML_DEVICE_MIG_DISABLE if layout is None else pynvml.NVML_DEVICE_MIG_ENABLE
    if pynvml.nvmlDeviceGetMigMode(device)[0] != mode:
        pynvml.nvmlDeviceSetMigMode(device, mode)
        if pynvml.nvmlDeviceGetMigMode(device)[0] != mode:
            raise GpuError(f"the MIG mode of {gpu.name} is pending: it needs a reset or a reboot")
    profiles = nvml_reader.named_profiles(device)
    # The largest first, because they have the fewest places to go.
    for info in sorted((profiles[name] for name in layout or ()), key=lambda p: -p.memorySizeMB):
        instance = pynvml.nvmlDeviceCreateGpuInstance(device, info.id)
        whole = (each for each in _compute_profiles(instance) if each.sliceCount == info.sliceCount)
        if (compute := next(whole, None)) is None:
            raise GpuError(f"{gpu.name} has no compute profile of {info.sliceCount} slices")
        pynvml.nvmlGpuInstanceCreateComputeInstance(instance, compute.id)


def _clear(device: Any) -> None:
    for profile in nvml_reader.profiles(device):
        listed = _listed(
            pynvml.nvmlDeviceGetGpuInstances, pynvml.c_nvmlGpuInstance_t, device, profile
        )
        for instance in listed:
            for compute in _compute_profiles(instance):
                lister = pynvml.nvmlGpuInstanceGetComputeInstances
                for each in _listed(lister, pynvml.c_nvmlComputeInstance_t, instance, compute):
                    pynvml.nvmlComputeInstanceDestroy(each)
            pynvml.nvmlGpuInstanceDestroy(instance)


def _compute_profiles(instance: Any) -> Iterator[Any]:
    shared = pynvml.NVML_COMPUTE_INSTANCE_ENGINE_PROFILE_SHARED
    return nvml_reader.existing(
        lambda index: pynvml.nvmlGpuInstanceGetComputeInstanceProfileInfo(
            instance, index, shared, version=1
        ),
        pynvml.NVML_COMPUTE_INSTANCE_PROFILE_COUNT,
    )


def _listed(lister: Any, handle_type: Any, parent: Any, profile: Any) -> list[Any]:
    handles, count = (handle_type * profile.instanceCount)(), ctypes.c_uint()
    lister(parent, profile.id, handles, ctypes.byref(count))
    return list(handles[: count.value])
