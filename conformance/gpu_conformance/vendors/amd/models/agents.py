"""The containers that run on a GPU node: the wait for the driver, the agents, and the reboot."""

import asyncio
import time

from gpu_conformance.kube.kinds import CONFIG_MAP
from gpu_conformance.kube.objects import dig, is_finished, labels_of, pod_spec_of, taints_of
from gpu_conformance.node.container import Container
from gpu_conformance.node.gpus import Gpu, GpuError, Layout
from gpu_conformance.node.machine import machine_patch, machine_reference
from gpu_conformance.sim.machine import Machine
from gpu_conformance.vendors.amd import keys, partitions
from gpu_conformance.vendors.amd.gpu_labels import LABELLERS_KEYS
from gpu_conformance.vendors.amd.models.kmm import LOADED

_READERS = [keys.OPERANDS[each].container for each in ("device-plugin", "feature-discovery")]
# An operator may poll for the node to be down, which a real one is for minutes.
_BOOT_SECONDS = 3.0


async def await_driver(container: Container, machine: Machine) -> None:
    """A node that KMM does not serve has its kernel's own driver."""

    def has_driver() -> bool:
        is_served = any(key.startswith(keys.VERSION_LABEL) for key in labels_of(machine.node))
        return LOADED in machine.files or not is_served

    await container.changes.until(has_driver)


async def plugin(container: Container, machine: Machine) -> None:
    """It reads the GPUs once, at its start."""
    gpus = await container.gpus.read()
    is_mixed = "-resource_naming_strategy=mixed" in " ".join(container.argv).split()
    can_partition, strategy = any(gpu.profiles for gpu in gpus), "mixed" if is_mixed else "single"
    offered = partitions.resources(list(map(_layout_of, gpus)), can_partition, strategy)
    if gpus and not offered:
        raise RuntimeError("the GPUs have different modes, which the strategy single refuses")
    try:
        await machine.advertise(offered)
        await container.ready()
        await asyncio.Future()
    finally:
        if machine.up:
            await machine.advertise({})


async def labeller(container: Container, machine: Machine) -> None:
    """It replaces all its labels with what it sees at its start, and leaves them when it ends."""
    facts = {}
    if (gpus := await container.gpus.read()) and machine.state.gpu:
        facts = {
            **machine.state.gpu.facts,
            "product-name": partitions.product(gpus[0].name),
            "vram": f"{round(gpus[0].memory_mib / 1024)}G",
        }
    labels = {f"{beta}{keys.GPU}.{k}": v for beta in ("", "beta.") for k, v in facts.items()}
    earlier = dict.fromkeys(filter(LABELLERS_KEYS.fullmatch, labels_of(machine.node)))
    await machine.patch_node({"metadata": {"labels": earlier | labels}})
    await container.ready()
    await asyncio.Future()


async def config_manager(container: Container, machine: Machine) -> None:
    """It knows the default profiles by name, and does not read their ConfigMap."""
    await container.ready()
    applied = None
    async for _ in container.changes:
        labels = labels_of(machine.node)
        profile = labels.get(keys.PROFILE)
        if profile and (profile != applied or keys.PROFILE_STATE not in labels):
            await container.changes.until(lambda: not _is_being_emptied(container))
            state, applied = await _apply(container, profile), profile
            await machine.patch_node({"metadata": {"labels": {keys.PROFILE_STATE: state}}})


async def reboot(container: Container, machine: Machine) -> None:
    def is_reported() -> bool:
        states = (
            s for p in container.pods() for s in dig(p, "status", "containerStatuses", default=())
        )
        return any(each["name"] == "reboot-container" and each["ready"] for each in states)

    await container.ready()
    # Otherwise the kubelet would start it again after the reboot.
    await container.changes.until(is_reported)
    machine.boot_seconds = _BOOT_SECONDS
    await machine.api.patch(
        CONFIG_MAP, machine_reference(machine.name), machine_patch(boot=time.time_ns())
    )
    await asyncio.Future()


def _layout_of(gpu: Gpu) -> Layout:
    return None if gpu.instances is None else [each.profile for each in gpu.instances]


def _is_being_emptied(container: Container) -> bool:
    taints = [each["key"] for each in taints_of(container.node())]
    names = (
        pod_spec_of(p)["containers"][0]["name"] for p in container.pods() if not is_finished(p)
    )
    return keys.PARTITIONING_TAINT["key"] in taints and any(name in _READERS for name in names)


async def _apply(container: Container, profile: str) -> str:
    gpus = await container.gpus.read()
    try:
        await container.gpus.partition([partitions.layout(profile, gpu.profiles) for gpu in gpus])
    except (KeyError, GpuError):
        return "failure"
    return "success" if gpus else "failure"
