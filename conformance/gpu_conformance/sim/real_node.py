"""A kind worker that stands for a machine. Its kubelet is real; joining, power and NFD are ours.

The kubelet runs all the time. It registers only when it starts, so the worker is a node of the
cluster for just as long as we keep a Node object for it, and each joining starts from a clean one.
"""

import asyncio
from contextlib import suppress

from gpu_conformance.errors import HarnessError
from gpu_conformance.kube.api import Api
from gpu_conformance.kube.kinds import NODE, POD
from gpu_conformance.kube.objects import (
    Obj,
    condition,
    dig,
    merged,
    name_of,
    namespace_of,
)
from gpu_conformance.node.holds import InjectedFailure
from gpu_conformance.node.tasks import run_until
from gpu_conformance.sim.config import RealNodes
from gpu_conformance.sim.machine import Machine
from gpu_conformance.tools.children import dies_with_parent
from gpu_conformance.tools.docker import docker, name_on_node

_PULL_FAILURES = ("ErrImagePull", "ImagePullBackOff", "ErrImageNeverPull")
# Containers share the boot id of the host's kernel, so a node that restarts is shown its own.
_OWN_BOOT_ID = """\
[Service]
ExecStartPre=/bin/sh -c 'test -e /run/boot-id || { cat /proc/sys/kernel/random/uuid >/run/boot-id \
&& mount --bind /run/boot-id /proc/sys/kernel/random/boot_id; }'
"""
_DROP_INS = "/etc/systemd/system/kubelet.service.d"


class RealNode:
    def __init__(self, machine: Machine, real: RealNodes, named: set[tuple[str, str]]) -> None:
        """`named` holds the (worker, operating system) pairs whose images have their names."""
        self.machine = machine
        self._real = real
        self._named = named
        self._leaving = False

    def leave(self) -> None:
        self._leaving = True
        self.machine.changes.announce()

    async def run(self) -> None:
        machine = self.machine
        await self._name_images()
        await self._join()
        while not self._leaving:
            await run_until(self._serve(), self._disturbance(machine.state.boot))
            if not self._leaving:
                await self._lose_power()
        await withdraw(machine.api, machine.name)

    async def _join(self) -> None:
        state = self.machine.state
        own = {
            "metadata": {"labels": state.joining_labels()},
            "spec": {"taints": state.taints},
        }
        node = merged(self._real.workers[state.name], own)
        self.machine.see_node(await self.machine.api.create(NODE, node))

    async def _disturbance(self, boot: int) -> None:
        machine = self.machine
        await machine.changes.until(
            lambda: self._leaving or machine.state.boot != boot or not machine.state.powered
        )

    async def _serve(self) -> None:
        async with asyncio.TaskGroup() as tasks:
            tasks.create_task(self.machine.discover_features(self._name_images))
            tasks.create_task(self._guard_container())
            tasks.create_task(self._guard_kubelet())

    async def _name_images(self) -> None:
        """Before the node says what it runs, so that no pod asks for a name that is not there."""
        name, os = self.machine.name, self.machine.state.os
        if (name, os) not in self._named:
            names = [each.replace("{os}", os) for each in self._real.stand_in_images]
            await asyncio.to_thread(name_on_node, name, self._real.operator_image, names)
            self._named.add((name, os))

    async def _guard_container(self) -> None:
        waiting = await asyncio.create_subprocess_exec(
            *("docker", "wait", self.machine.name),
            stdin=asyncio.subprocess.DEVNULL,
            preexec_fn=dies_with_parent,
        )
        try:
            await waiting.wait()
        finally:
            with suppress(ProcessLookupError):
                waiting.kill()
        raise HarnessError(f"the container of node {self.machine.name} has stopped")

    async def _guard_kubelet(self) -> None:
        """Reports a dead kubelet on this node, which the canary's one pod would not show."""
        machine = self.machine
        await machine.changes.until(lambda: condition(machine.node, "Ready") == "True")
        await machine.changes.until(lambda: condition(machine.node, "Ready") != "True")
        raise HarnessError(f"node {machine.name} is no longer Ready, and no scenario caused that")

    async def _lose_power(self) -> None:
        machine = self.machine
        install = f"mkdir -p {_DROP_INS} && cat >{_DROP_INS}/90-boot-id.conf"
        await asyncio.to_thread(
            docker, "exec", "--interactive", machine.name, "sh", "-c", install, input=_OWN_BOOT_ID
        )
        await asyncio.to_thread(docker, "stop", "-t", "0", machine.name)
        await machine.lose_state()
        await run_until(self._may_boot(), machine.changes.until(lambda: self._leaving))
        await asyncio.to_thread(docker, "start", machine.name)

    async def _may_boot(self) -> None:
        async for _ in self.machine.changes:
            if self.machine.state.powered:
                with suppress(InjectedFailure):
                    return await self.machine.holds.pass_through("boot")
        return None


async def withdraw(api: Api, worker: str) -> None:
    """The pods stay in the API until the kubelet has seen their containers end."""
    await api.delete(NODE, {"metadata": {"name": worker}})
    for pod in await api.list(POD, fieldSelector=f"spec.nodeName={worker}"):
        await api.delete(POD, pod, gracePeriodSeconds=1)


def check_image_is_there(pod: Obj, real: RealNodes) -> None:
    """An image that we did not bring to a real node is our fault, not the operator's."""
    node = pod["spec"]["nodeName"]
    if namespace_of(pod) == "kube-system" or node not in (real.system, *real.workers):
        return
    for kind in ("initContainerStatuses", "containerStatuses"):
        for status in dig(pod, "status", kind, default=()):
            ours = node != real.system or status["image"] == real.operator_image
            if ours and dig(status, "state", "waiting", "reason") in _PULL_FAILURES:
                raise HarnessError(
                    f"pod {name_of(pod)} cannot get the image {status['image']} on {node}. "
                    "Its pull policy must be IfNotPresent, and an operand's image must be the "
                    "operator's or be in the target file's `kind.stand_in_images`"
                )
