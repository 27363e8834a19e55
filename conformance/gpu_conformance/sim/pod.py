"""One pod on a simulated node, from admission to removal. `runtime` runs each container."""

import asyncio
from collections import Counter
from contextlib import AsyncExitStack
from functools import partial

from gpu_conformance.kube.api import STRATEGIC, ApiError
from gpu_conformance.kube.kinds import POD
from gpu_conformance.kube.objects import (
    Obj,
    annotations_of,
    condition,
    dig,
    is_deleting,
    is_finished,
    name_of,
    namespace_of,
    uid_of,
    version_of,
)
from gpu_conformance.node.holds import InjectedFailure
from gpu_conformance.node.machine import ADMITTED
from gpu_conformance.node.tasks import run_until, running
from gpu_conformance.sim.events import EventRecorder
from gpu_conformance.sim.machine import Machine
from gpu_conformance.sim.pod_context import PodContext, Readiness
from gpu_conformance.sim.pod_inputs import MissingInput, PodInputs, load_inputs, reload_volumes
from gpu_conformance.sim.pod_status import ContainerStatus, PodStatus
from gpu_conformance.sim.runtime import Runtime

# A kubelet backs off from 10 s to 5 minutes; the same curve, sooner, keeps crash loops short.
_FIRST_BACKOFF, _LONGEST_BACKOFF = 0.2, 10.0
_INPUT_POLL_SECONDS = 0.25
# Steps that follow each other within this time share a status write, as on a kubelet.
_STATUS_BATCH_SECONDS = 0.02


class PodWorker:
    def __init__(self, machine: Machine, runtime: Runtime, pod: Obj) -> None:
        self._machine = machine
        self._runtime = runtime
        self._pod = pod
        self._uid = uid_of(pod)
        self._status = PodStatus(
            pod, machine.status.address, partial(runtime.container_id, machine, pod)
        )
        self._events = EventRecorder(machine.events, machine.name, pod)
        # The resourceVersion of our last write of the status, if that said Ready.
        self._ready_version: int | None = None
        self._stale = asyncio.Event()

    async def run(self) -> None:
        await run_until(self._live(), self._machine.changes.until(self._is_gone))

    def _is_gone(self) -> bool:
        return self._uid not in self._machine.pods

    def _is_deleting(self) -> bool:
        return self._is_gone() or is_deleting(self._machine.pods[self._uid])

    async def _live(self) -> None:
        if is_finished(self._pod) or self._is_deleting():
            await self._told_to_stop()
        else:
            reporting = run_until(self._report_always(), self._restore_readiness())
            await run_until(reporting, run_until(self._work(), self._told_to_stop()))
            self._note_killing()
        # A Job counts a pod, and lets go of it, only once it has a final phase.
        if self._pod["metadata"].get("finalizers") and not is_finished(self._pod):
            self._status.kill()
            await self._report()
        await self._machine.api.delete(POD, self._pod, gracePeriodSeconds=0)

    async def _told_to_stop(self) -> None:
        await self._machine.changes.until(self._is_deleting)
        async for _ in self._machine.changes:
            try:
                return await self._machine.holds.pass_through("stop", self._pod)
            except InjectedFailure:
                continue
        return None

    async def _work(self) -> None:
        self._stale.set()
        if refusal := await self._refusal():
            self._status.refusal = refusal
            self._status.phase = "Failed"
            self._events.warn(**self._status.refusal)
        elif self._pod["spec"]["restartPolicy"] == "Never" and self._status.lose_to_reboot():
            self._status.phase = "Failed"
        else:
            self._status.phase = "Succeeded" if await self._run_containers() else "Failed"
        self._stale.set()
        await asyncio.Future()

    async def _refusal(self) -> dict[str, str] | None:
        # A pod that was admitted before a reboot keeps its claim.
        if (
            dig(self._pod, "status", "startTime")
            or ADMITTED in annotations_of(self._pod)
            or not _devices(self._pod)
        ):
            return None
        if resource := self._lacking_device():
            return {"reason": f"OutOf{resource}", "message": f"No free {resource}"}
        allocate = self._machine.allocate
        if allocate and (why := await allocate(self._pod, _devices(self._pod))):
            return {"reason": "UnexpectedAdmissionError", "message": why}
        return None

    def _lacking_device(self) -> str | None:
        active = (pod for pod in self._machine.pods.values() if not is_finished(pod))
        asked = sum(map(_devices, active), Counter[str]())
        allocatable = dig(self._machine.node, "status", "allocatable", default={})
        short = (
            each for each in _devices(self._pod) if asked[each] > int(allocatable.get(each, 0))
        )
        return next(short, None)

    async def _run_containers(self) -> bool:
        await self._pass_start()
        self._make_sandbox()
        async with AsyncExitStack() as stack:
            changed = stack.enter_context(self._runtime.config_maps.of(self._pod))
            inputs, folder = await self._await_inputs(), self._runtime.config.folder
            context = PodContext(self._machine, self._pod, inputs, folder, stack)
            async with running(self._update_volumes(context, changed)):
                return await self._run_in_order(context)

    async def _update_volumes(self, context: PodContext, changed: asyncio.Queue[str]) -> None:
        while True:
            await changed.get()
            await reload_volumes(self._machine.api, self._pod, context.inputs)
            context.refresh_volumes()
            self._machine.changes.announce()

    async def _run_in_order(self, context: PodContext) -> bool:
        policy = self._pod["spec"]["restartPolicy"]
        async with asyncio.TaskGroup() as group:
            sidecars = []
            for init in self._status.inits:
                if init.is_sidecar:
                    sidecars.append(group.create_task(self._keep_running(init, context, "Always")))
                    await self._machine.changes.until(lambda init=init: init.ready)  # type: ignore[misc]
                elif not await self._keep_running(
                    init, context, policy.replace("Always", "OnFailure")
                ):
                    succeeded = False
                    break
            else:
                self._status.phase, self._status.is_initialized = "Running", True
                mains = [self._keep_running(each, context, policy) for each in self._status.mains]
                succeeded = all([await task for task in list(map(group.create_task, mains))])
            for sidecar in sidecars:
                sidecar.cancel()
        return succeeded

    def _make_sandbox(self) -> None:
        if self._pod["spec"].get("hostNetwork"):
            self._status.pod_ip = self._machine.status.address
        else:
            self._status.pod_ip = self._machine.network.pods.address_of(self._uid)

    async def _pass_start(self) -> None:
        while True:
            try:
                return await self._machine.holds.pass_through("start", self._pod)
            except InjectedFailure as failure:
                self._make_sandbox()
                await self._wait_as("ImagePullBackOff", str(failure))

    async def _await_inputs(self) -> PodInputs:
        while True:
            try:
                return await load_inputs(self._machine.api, self._pod)
            except MissingInput as missing:
                await self._wait_as("CreateContainerConfigError", str(missing))

    async def _wait_as(self, reason: str, message: str) -> None:
        for container in self._status.mains:
            container.wait(reason, message)
        self._stale.set()
        self._events.warn("Failed", f"Error: {message}")
        await asyncio.sleep(_INPUT_POLL_SECONDS)

    async def _keep_running(
        self, container: ContainerStatus, context: PodContext, policy: str
    ) -> bool:
        """Returns, with whether it succeeded, once the restart policy lets the container rest."""

        async def become_ready() -> None:
            if container in self._status.mains:
                await self._machine.holds.pass_through("ready", self._pod)
            container.ready = True
            self._stale.set()
            self._machine.changes.announce()

        def become_unready() -> None:
            container.ready = False
            self._stale.set()

        backoff, readiness = _FIRST_BACKOFF, Readiness(become_ready, become_unready)
        while True:
            self._start(container)
            self._stale.set()
            code = await self._runtime.run(context, container.spec, readiness)
            said = self._machine.files.pop(f"termination-log/{name_of(self._pod)}", "")
            container.exit(code, said)
            container.ready = (
                code == 0 and container in self._status.inits and not container.is_sidecar
            )
            self._stale.set()
            if policy == "Never" or (policy == "OnFailure" and code == 0):
                return code == 0
            container.wait("CrashLoopBackOff", f"exit status {code}")
            self._warn_of_back_off(container)
            await asyncio.sleep(backoff)
            backoff = min(2 * backoff, _LONGEST_BACKOFF)

    def _start(self, container: ContainerStatus) -> None:
        name, image, path = container.spec["name"], container.spec["image"], self._path(container)
        self._machine.status.pull(image)
        container.start()
        self._events.note("Pulled", f'Container image "{image}" already present on machine', path)
        self._events.note("Created", f"Created container: {name}", path)
        self._events.note("Started", f"Started container {name}", path)

    def _note_killing(self) -> None:
        for each in (*self._status.inits, *self._status.mains):
            if each.is_running:
                message = f"Stopping container {each.spec['name']}"
                self._events.note("Killing", message, self._path(each))

    def _warn_of_back_off(self, container: ContainerStatus) -> None:
        name, pod = container.spec["name"], f"{name_of(self._pod)}_{namespace_of(self._pod)}"
        message = f"Back-off restarting failed container {name} in pod {pod}({self._uid})"
        self._events.warn("BackOff", message, self._path(container))

    def _path(self, container: ContainerStatus) -> str:
        field = "initContainers" if container in self._status.inits else "containers"
        return f"spec.{field}{{{container.spec['name']}}}"

    async def _report_always(self) -> None:
        reported = None
        while True:
            await self._stale.wait()
            await asyncio.sleep(_STATUS_BATCH_SECONDS)
            self._stale.clear()
            if (status := self._status.report()) != reported or self._was_marked_not_ready():
                await self._report()
                reported = status

    async def _restore_readiness(self) -> None:
        """The node controller marks pods not ready for seconds after it saw their node so."""
        while True:
            await self._machine.changes.until(self._was_marked_not_ready)
            self._stale.set()
            await asyncio.sleep(_INPUT_POLL_SECONDS)

    def _was_marked_not_ready(self) -> bool:
        seen = self._machine.pods.get(self._uid)
        if seen is None or self._ready_version is None:
            return False
        return version_of(seen) > self._ready_version and condition(seen, "Ready") != "True"

    async def _report(self) -> None:
        patch = {"metadata": {"uid": self._uid}, "status": self._status.report()}
        try:
            self._ready_version = None
            written = await self._machine.api.patch(POD, self._pod, patch, "status", STRATEGIC)
            if condition(written, "Ready") == "True":
                self._ready_version = version_of(written)
        except ApiError as error:
            replaced = error.status in (409, 422) and "uid" in str(error).lower()
            if error.status != 404 and not replaced:
                raise


def _devices(pod: Obj) -> Counter[str]:
    asked = Counter[str]()
    for container in pod["spec"]["containers"]:
        for resource, amount in dig(container, "resources", "limits", default={}).items():
            if "/" in resource:
                asked[resource] += int(amount)
    return asked
