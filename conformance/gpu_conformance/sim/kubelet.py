"""A simulated node's life: it joins, runs the pods bound to it, reboots and leaves."""

import asyncio
from contextlib import AsyncExitStack, suppress

from gpu_conformance.kube.kinds import NODE, POD
from gpu_conformance.node.holds import InjectedFailure
from gpu_conformance.node.tasks import run_until
from gpu_conformance.sim.machine import Machine
from gpu_conformance.sim.node_services import serving_agents
from gpu_conformance.sim.pod import PodWorker
from gpu_conformance.sim.runtime import Runtime


class Kubelet:
    def __init__(self, machine: Machine, runtime: Runtime, lease_seconds: int) -> None:
        self.machine = machine
        self._runtime = runtime
        self._lease_seconds = lease_seconds
        self._leaving = False

    def leave(self) -> None:
        self._leaving = True
        self.machine.up = False
        self.machine.changes.announce()

    async def run(self) -> None:
        machine = self.machine
        await machine.register()
        await run_until(self._live(), machine.changes.until(lambda: self._leaving))
        machine.host.remove("/")
        await machine.api.delete(NODE, machine.node)
        # Kubernetes would collect these itself, a minute later.
        for pod in await machine.api.list(POD, fieldSelector=f"spec.nodeName={machine.name}"):
            await machine.api.delete(POD, pod, gracePeriodSeconds=0)

    async def _live(self) -> None:
        machine = self.machine
        while True:
            await run_until(self._serve(), self._power_loss(machine.state.boot))
            await machine.lose_state()
            await asyncio.sleep(machine.boot_seconds)
            await self._boot()
            await machine.report_reboot()

    async def _power_loss(self, boot: int) -> None:
        machine = self.machine
        await machine.changes.until(lambda: machine.state.boot != boot or not machine.state.powered)
        machine.up = False
        machine.changes.announce()

    async def _boot(self) -> None:
        async for _ in self.machine.changes:
            if self.machine.state.powered:
                with suppress(InjectedFailure):
                    return await self.machine.holds.pass_through("boot")
        return None

    async def _serve(self) -> None:
        machine = self.machine
        machine.up = True
        seen: set[str] = set()
        async with AsyncExitStack() as stack:
            if machine.runs_images:
                stand_in = self._runtime.config.programs.driver_stand_in
                await stack.enter_async_context(serving_agents(machine, stand_in))
            tasks = await stack.enter_async_context(asyncio.TaskGroup())
            tasks.create_task(machine.renew_lease(self._lease_seconds))
            tasks.create_task(machine.discover_features())
            tasks.create_task(machine.report_slow_changes())
            tasks.create_task(machine.report_os_changes())
            while True:
                await machine.changes.until(lambda: not machine.pods.keys() <= seen)
                for uid in machine.pods.keys() - seen:
                    tasks.create_task(PodWorker(machine, self._runtime, machine.pods[uid]).run())
                seen.clear()
                seen.update(machine.pods)
