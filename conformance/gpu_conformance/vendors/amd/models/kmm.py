"""Kernel Module Management's controller. It loads and unloads drivers without its worker pods.

Hold points treat an unload as the `stop` of a worker pod, and a load as its `start` and `ready`.
"""

import asyncio
from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager

from gpu_conformance.fleet.model import MADE_BY_SCENARIO
from gpu_conformance.kube.api import ApiError
from gpu_conformance.kube.kinds import NODE
from gpu_conformance.kube.objects import (
    Obj,
    dig,
    has_labels,
    is_deleting,
    key_of,
    labels_of,
    name_of,
    timestamp,
    uid_of,
)
from gpu_conformance.kube.placement import untolerated_taint
from gpu_conformance.kube.watch import Mirror
from gpu_conformance.node.changes import Changes
from gpu_conformance.node.container import Container
from gpu_conformance.node.holds import InjectedFailure, Step
from gpu_conformance.node.tasks import run_until
from gpu_conformance.sim.machine import Machine
from gpu_conformance.vendors.amd import keys

# Among a machine's files, which a reboot clears.
LOADED = "amdgpu-loaded"
_FINALIZER = "kmm.node.kubernetes.io/module-finalizer"
_WORKER = {"metadata": {"name": "kmm-worker", "labels": keys.WORKER_LABELS}}
# Early releases of the operator give a Module no tolerations, and still upgrade under their taint.
_DURING_UPGRADES = {"key": keys.UPGRADE_TAINT, "operator": "Exists"}
_PASSED_ON = ("imageRepoSecret", "tolerations")
_RETRY_SECONDS = 0.5


async def run(container: Container, machine: Machine) -> None:
    loaders: dict[str, _Loader] = {}
    news = Changes()

    def on_module(module: Obj, gone: bool) -> None:
        news.announce()
        for each in loaders.values():
            each.machine.changes.announce()

    def on_node(node: Obj, gone: bool) -> None:
        if gone and (loader := loaders.pop(uid_of(node), None)):
            loader.task.cancel()
        elif not gone and uid_of(node) not in loaders and (peer := machine.peer(name_of(node))):
            loader = loaders[uid_of(node)] = _Loader(peer, modules, news.announce)
            loader.task = tasks.create_task(loader.run())
        news.announce()

    modules, nodes = Mirror(machine.api, keys.MODULE, on_module), Mirror(machine.api, NODE, on_node)
    async with asyncio.TaskGroup() as tasks:
        for mirror in (modules, nodes):
            tasks.create_task(mirror.run())
            await mirror.listed.wait()
        await container.ready()
        async for _ in news:
            for module in modules:
                async with _unless_gone_or_stale():
                    await _account_for(module, modules, list(loaders.values()), machine)


async def _account_for(module: Obj, modules: Mirror, loaders: list["_Loader"], on: Machine) -> None:
    """A Module stays until its driver has left every node."""
    in_use = [each for each in loaders if each.loaded and _owner(each.loaded) == key_of(module)]
    is_busy = bool(in_use) or not all(each.has_started for each in loaders)
    finalizers = module["metadata"].get("finalizers") or []
    is_held = is_busy or not is_deleting(module)
    if is_held != (_FINALIZER in finalizers) and not (is_held and is_deleting(module)):
        kept = [each for each in finalizers if each != _FINALIZER] + [_FINALIZER] * is_held
        metadata = {"finalizers": kept, "resourceVersion": module["metadata"]["resourceVersion"]}
        modules.remember(await on.api.patch(keys.MODULE, module, {"metadata": metadata}))
    selected = sum(
        bool(each.machine.node) and _selects(module, each.machine.node) for each in loaders
    )
    counts = {
        "nodesMatchingSelectorNumber": selected,
        "desiredNumber": selected,
        "availableNumber": len(in_use),
    }
    if dig(module, "status", "moduleLoader") != counts:
        status = {"status": {"moduleLoader": counts}}
        modules.remember(await on.api.patch(keys.MODULE, module, status, "status"))


class _Loader:
    """One node. `_asked` and `loaded` are the entries in its record's spec and status."""

    task: asyncio.Task[None]

    def __init__(self, machine: Machine, modules: Mirror, announce: Callable[[], None]) -> None:
        self.machine = machine
        self.loaded: Obj | None = None
        self.has_started = False
        self._asked: Obj | None = None
        self._modules, self._announce = modules, announce
        self._record: Obj | None = None
        self._failures = 0

    async def run(self) -> None:
        await self.machine.changes.until(lambda: self.machine.node)
        self._record = await self.machine.api.find(keys.NODE_MODULES, self.machine.name)
        self._asked, self.loaded = (
            next(iter(dig(self._record, part, "modules", default=())), None)
            for part in ("spec", "status")
        )
        self.has_started = True
        async with _unless_gone_or_stale():
            async for _ in self.machine.changes:
                while await self._step():
                    pass
                self._announce()

    async def _step(self) -> bool:
        """Returns whether it did anything."""
        goal, loaded, files = self._goal(), self.loaded, self.machine.files
        if loaded and LOADED not in files:
            await self._set_ready_label(loaded, None)
            await self._set_status(None)
        elif goal != self._asked:
            await self._set_spec(goal)
            if loaded:
                await self._set_ready_label(loaded, "" if _is_same(goal, loaded) else None)
        elif loaded and not _is_same(goal, loaded):
            if await self._passes("stop"):
                files.pop(LOADED, None)
        elif goal and not loaded and self.machine.up:
            if await self._passes("start") and await self._passes("ready"):
                files[LOADED] = ""
                await self._set_status(goal)
                await self._set_ready_label(goal, "")
        else:
            return False
        return True

    def _goal(self) -> Obj | None:
        node, present = self.machine.node, _owner(self._asked) if self._asked else None
        selecting = (m for m in self._modules if not is_deleting(m) and _selects(m, node))
        for module in sorted(selecting, key=lambda each: key_of(each) != present):
            loader = module["spec"]["moduleLoader"]
            label = labels_of(node).get(keys.version_label(*key_of(module)))
            is_due = label == loader["container"].get("version")
            tolerations = [*(module["spec"].get("tolerations") or ()), _DURING_UPGRADES]
            if is_due and not untolerated_taint(tolerations, node):
                return _entry(module, self.machine.state.kernel)
            # A node keeps what it has until its label names the Module's version.
            if label and key_of(module) == present:
                return self._asked
        return None

    async def _passes(self, step: Step) -> bool:
        """False if the step fails, or is of no use any more."""
        goal, boot, has_passed = self._goal(), self.machine.state.boot, False

        def is_pointless() -> bool:
            return self._goal() != goal or self.machine.state.boot != boot

        async def attempt() -> None:
            nonlocal has_passed
            try:
                await self.machine.holds.pass_through(step, _WORKER)
                has_passed = True
            except InjectedFailure:
                self._failures += 1
                await self._write(
                    {"metadata": {"annotations": {keys.FAILED_LOADS: str(self._failures)}}}
                )
                await asyncio.sleep(_RETRY_SECONDS * 2 ** min(self._failures - 1, 4))

        await run_until(attempt(), self.machine.changes.until(is_pointless))
        return has_passed

    async def _set_spec(self, entry: Obj | None) -> None:
        await self._write({"spec": {"modules": [entry] if entry else None}})
        self._asked = entry

    async def _set_status(self, entry: Obj | None) -> None:
        when = {"lastTransitionTime": timestamp(), "bootId": self.machine.status.boot_id}
        await self._write({"status": {"modules": [entry | when] if entry else None}}, "status")
        self.loaded = entry

    async def _set_ready_label(self, entry: Obj, value: str | None) -> None:
        label = {keys.ready_label(*_owner(entry)): value}
        await self.machine.patch_node({"metadata": {"labels": label}})

    async def _write(self, patch: Obj, part: str = "") -> None:
        api, name = self.machine.api, self.machine.name
        if self._record is None:
            owner = {
                "apiVersion": "v1",
                "kind": "Node",
                "name": name,
                "uid": uid_of(self.machine.node),
            }
            metadata = {
                "name": name,
                "labels": {MADE_BY_SCENARIO: "model"},
                "ownerReferences": [owner],
            }
            self._record = await api.create(keys.NODE_MODULES, {"metadata": metadata, "spec": {}})
        await api.patch(keys.NODE_MODULES, self._record, patch, part)


def _selects(module: Obj, node: Obj) -> bool:
    return has_labels(node, module["spec"]["selector"])


def _owner(entry: Obj) -> tuple[str, str]:
    return entry["namespace"], entry["name"]


def _is_same(goal: Obj | None, loaded: Obj) -> bool:
    return goal is not None and (_owner(goal), goal["config"]) == (_owner(loaded), loaded["config"])


def _entry(module: Obj, kernel: str) -> Obj | None:
    """None if the Module has no image for this kernel. KMM drops a `+` from the kernel's end."""
    loader, kernel = module["spec"]["moduleLoader"], kernel.removesuffix("+")
    for mapping in loader["container"]["kernelMappings"]:
        if mapping.get("literal") == kernel:
            config = {
                "containerImage": mapping["containerImage"].replace(
                    "${KERNEL_FULL_VERSION}", kernel
                ),
                "kernelVersion": kernel,
                "imagePullPolicy": "IfNotPresent",
                "insecurePull": False,
                "modprobe": loader["container"]["modprobe"],
            }
            namespace, name = key_of(module)
            account = loader.get("serviceAccountName", "default")
            return {
                "name": name,
                "namespace": namespace,
                "serviceAccountName": account,
                "config": config,
                **{key: module["spec"][key] for key in _PASSED_ON if key in module["spec"]},
            }
    return None


@asynccontextmanager
async def _unless_gone_or_stale() -> AsyncIterator[None]:
    """A watch event follows either answer, and brings the next attempt."""
    try:
        yield
    except ApiError as error:
        if error.status not in (404, 409):
            raise
