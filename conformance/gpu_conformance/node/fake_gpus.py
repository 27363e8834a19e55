"""GPUs that exist only in a machine's ConfigMap."""

import re
from collections import Counter
from collections.abc import Callable, Sequence

from gpu_conformance.kube.api import Api
from gpu_conformance.kube.kinds import CONFIG_MAP
from gpu_conformance.node.changes import Changes
from gpu_conformance.node.gpus import Gpu, GpuError, Layout, MigInstance
from gpu_conformance.node.holds import InjectedFailure, Passage
from gpu_conformance.node.machine import GpuModel, MachineState, machine_patch, machine_reference

_COMPUTE_SLICES = 7
_SIZE = re.compile(r"(?P<slices>\d+)g\.(?P<gb>\d+)gb")


class FakeGpus:
    def __init__(
        self, api: Api, state: Callable[[], MachineState], holds: Passage, changes: Changes
    ) -> None:
        self._api = api
        self._state = state
        self._holds = holds
        self._changes = changes

    async def read(self) -> list[Gpu]:
        state = self._state()
        if state.gpu is None or state.devices != "visible":
            return []
        return [_device(state.gpu, layout) for layout in state.layouts or [None] * state.gpu_count]

    async def partition(self, layouts: Sequence[Layout]) -> None:
        try:
            await self._holds.pass_through("repartition")
        except InjectedFailure as failure:
            raise GpuError(str(failure)) from failure
        gpus = await self.read()
        if len(gpus) != len(layouts):
            raise GpuError(f"{len(layouts)} layouts for {len(gpus)} visible GPUs")
        for gpu, layout in zip(gpus, layouts, strict=True):
            _check_fits(gpu, layout)
        wanted = [None if layout is None else list(layout) for layout in layouts]
        machine = machine_reference(self._state().name)
        await self._api.patch(CONFIG_MAP, machine, machine_patch(layouts=wanted))
        await self._changes.until(lambda: self._state().layouts == wanted)


def _device(model: GpuModel, layout: Layout) -> Gpu:
    instances = None
    if layout is not None:
        instances = tuple(MigInstance(profile, _memory_mib(model, profile)) for profile in layout)
    major, minor = model.compute
    return Gpu(model.name, model.memory_mib, (major, minor), model.profiles, instances)


def _memory_mib(model: GpuModel, profile: str) -> int:
    """Nominal: a real instance has a few percent less. Without a size, all are equal."""
    size = _SIZE.fullmatch(profile)
    return int(size["gb"]) * 1024 if size else model.memory_mib // model.profiles[profile]


def _check_fits(gpu: Gpu, layout: Layout) -> None:
    if layout is None:
        return
    if not gpu.profiles:
        raise GpuError(f"{gpu.name} has no MIG mode")
    for profile, count in Counter(layout).items():
        if count > gpu.profiles.get(profile, 0):
            raise GpuError(f"{gpu.name} cannot hold {count} of {profile}")
    sizes = filter(None, map(_SIZE.fullmatch, layout))
    if sum(int(size["slices"]) for size in sizes) > _COMPUTE_SLICES:
        raise GpuError(f"{gpu.name} has too few slices for {', '.join(layout)}")
