"""The driver container, and the driver manager that runs before it."""

import asyncio
import re
from contextlib import suppress

from gpu_conformance.kube.kinds import POD
from gpu_conformance.kube.objects import (
    Obj,
    annotations_of,
    dig,
    has_labels,
    image_of,
    is_cordoned,
    labels_of,
    uid_of,
)
from gpu_conformance.node.container import Container
from gpu_conformance.sim.machine import Machine
from gpu_conformance.vendors.nvidia import keys
from gpu_conformance.vendors.nvidia.models.pausing import deploy_labels, placed_by, set_labels

DRIVER_ROOT = "/run/nvidia/driver"
VALIDATIONS = "/run/nvidia/validations/"
DRIVER_GATE = VALIDATIONS + ".driver-ctr-ready"
# The first holds the version.
LOADED, UNLOADED = "driver-loaded", "driver-unloaded"
# A real driver manager leaves a driver loaded whose settings have this digest.
_DIGEST = "/run/nvidia/nvidia-driver.state"
_RETURNING = "operands-returning"
_PAUSE = "paused-for-driver-upgrade"
_CLIENTS = (
    "operator-validator",
    "container-toolkit",
    "device-plugin",
    "gpu-feature-discovery",
    "dcgm",
    "dcgm-exporter",
    "mig-manager",
    "client",
)
_LONGEST_LOAD_SECONDS = 10


async def manager(container: Container, machine: Machine) -> None:
    if LOADED not in container.host_files:
        return
    labels = deploy_labels(container, _CLIENTS)
    container.host_files[_RETURNING] = " ".join(placed_by(container, labels))
    await set_labels(machine, {key: _paused(value) for key, value in labels.items()})
    try:
        await container.changes.until(lambda: not _has_clients(machine, labels))
        if (
            annotations_of(container.node()).get(keys.PREFIX + "gpu-driver-upgrade-enabled")
            != "true"
        ):
            await _evict_gpu_pods(machine)
        if not _is_unchanged(container):
            if is_in_use(machine):
                raise RuntimeError("the driver is in use, and cannot be unloaded")
            unload(machine)
    finally:
        if machine.up:
            paused = deploy_labels(container, _CLIENTS)
            await set_labels(machine, {key: _resumed(value) for key, value in paused.items()})


async def run(container: Container, machine: Machine) -> None:
    # A real driver takes minutes to load, so the paused operands are always back before it is.
    returning = set(container.host_files.pop(_RETURNING, "").split())
    with suppress(TimeoutError):
        async with asyncio.timeout(_LONGEST_LOAD_SECONDS):
            await container.changes.until(lambda: returning <= _started_apps(container))
    await container.ready()
    container.host_files.pop(UNLOADED, None)
    container.host_files[LOADED] = _version_of(container)
    container.host_files[_DIGEST] = container.env.get("DRIVER_CONFIG_DIGEST", "")
    container.host_files[DRIVER_GATE] = ""
    try:
        await asyncio.Future()
    finally:
        container.host_files.pop(DRIVER_GATE, None)


def is_in_use(machine: Machine) -> bool:
    """A pod that has a GPU keeps the driver open."""
    users = (pod for pod in _gpu_users(machine) if dig(pod, "status", "phase") == "Running")
    return machine.state.has_fault("in-use") or any(users)


def unload(machine: Machine) -> None:
    machine.files.pop(LOADED, None)
    machine.files[UNLOADED] = ""


def _is_unchanged(container: Container) -> bool:
    return container.env.get("DRIVER_CONFIG_DIGEST") == container.host_files.get(_DIGEST, "")


def _version_of(container: Container) -> str:
    """A tag begins with it, or for a precompiled driver with its first number."""
    drivers = (pod for pod in container.pods() if has_labels(pod, keys.DRIVER_POD_LABELS))
    found = re.search(r":(\d+)(\.\d+(\.\d+)?)?[^:]*$", next(map(image_of, drivers), ""))
    return found[1] + (found[2] or ".0.0") if found else "0.0.0"


def _has_clients(machine: Machine, labels: dict[str, str]) -> bool:
    """In any namespace."""
    selectors = (pod["spec"].get("nodeSelector") or {} for pod in machine.pods.values())
    return any(labels.keys() & each.keys() for each in selectors)


def _started_apps(container: Container) -> set[str]:
    started = (pod for pod in container.pods() if dig(pod, "status", "startTime"))
    return {labels_of(pod).get("app", "") for pod in started}


def _paused(value: str) -> str:
    if value in ("false", "") or _PAUSE in value:
        return value
    return _PAUSE if value == "true" else f"{value}_{_PAUSE}"


def _resumed(value: str) -> str:
    return "true" if value == _PAUSE else value.removesuffix(f"_{_PAUSE}")


def _gpu_users(machine: Machine) -> list[Obj]:
    return [
        pod
        for pod in machine.pods.values()
        for each in pod["spec"]["containers"]
        if any(
            name.startswith(keys.PREFIX) for name in dig(each, "resources", "limits", default=())
        )
    ]


async def _evict_gpu_pods(machine: Machine) -> None:
    users, was_cordoned = _gpu_users(machine), is_cordoned(machine.node)
    await machine.patch_node({"spec": {"unschedulable": True}})
    for pod in users:
        await machine.api.delete(POD, pod)
    await machine.changes.until(lambda: not machine.pods.keys() & map(uid_of, users))
    await machine.patch_node({"spec": {"unschedulable": was_cordoned}})
