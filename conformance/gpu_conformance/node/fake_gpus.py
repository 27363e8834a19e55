"""GPUs that exist only in a machine's ConfigMap."""

import re
from collections import Counter
from collections.abc import Callable, Sequence

from gpu_conformance.kube.api import Api
from gpu_conformance.kube.kinds import CONFIG_MAP
from gpu_conformance.node.changes import Changes
from gpu_conformance.node.gpus import Gpu, GpuError, Layout, MigInstance
from gpu_conformance.node.holds import InjectedFailure, Passage
from gpu_conformance.node.machine import (
    XIDS,
    GpuModel,
    MachineState,
    machine_patch,
    machine_reference,
)

_COMPUTE_SLICES = 7
# Fitted to an H100's profiles: the usable share, what an instance sets aside, and the unit.
_USABLE, _OVERHEAD_MIB, _UNIT_MIB = 0.9975, 180, 128
_SIZE = re.compile(r"(?P<slices>\d+)g\.(?P<gb>\d+)gb(\+me)?")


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
        if state.has_fault("init"):
            raise GpuError("the driver is not loaded")
        if state.has_fault("lost"):
            raise GpuError("a GPU is lost: it has fallen off the bus")
        layouts = enumerate(state.layouts or [None] * state.gpu_count)
        return [_device(state.gpu, each, _errors(state, n)) for n, each in layouts]

    async def partition(self, layouts: Sequence[Layout]) -> None:
        try:
            await self._holds.pass_through("repartition")
        except InjectedFailure as failure:
            raise GpuError(str(failure)) from failure
        gpus, state = await self.read(), self._state()
        if state.gpu is None or len(gpus) != len(layouts):
            raise GpuError(f"{len(layouts)} layouts for {len(gpus)} visible GPUs")
        if state.has_fault("in-use") or (state.has_fault("layout") and any(layouts)):
            raise GpuError(f"{state.gpu.name} refuses the layout")
        for layout in layouts:
            if layout is not None and (why := misfit(state.gpu, layout)):
                raise GpuError(f"{state.gpu.name} {why}")
        await self.store(layouts)

    async def store(self, layouts: Sequence[Layout]) -> None:
        wanted = [None if layout is None else list(layout) for layout in layouts]
        machine = machine_reference(self._state().name)
        await self._api.patch(CONFIG_MAP, machine, machine_patch(layouts=wanted))
        await self._changes.until(lambda: self._state().layouts == wanted)


def slices_of(profile: str) -> int:
    size = _SIZE.fullmatch(profile)
    return int(size["slices"]) if size else 0


def profiles_of(model: GpuModel) -> dict[str, int]:
    """With MIG, the smallest also has a variant that takes all the media engines."""
    smallest = [
        name
        for name, most in model.profiles.items()
        if (slices_of(name), most) == (1, _COMPUTE_SLICES)
    ]
    return model.profiles | {f"{name}+me": 1 for name in smallest}


def instance_memory_mib(model: GpuModel, profile: str) -> int:
    """A little less than its share, since a profile is named by that share, rounded up."""
    if not _SIZE.fullmatch(profile):
        return model.memory_mib // model.profiles[profile]
    share = model.memory_mib * _eighths(model, profile) / 8
    return int(share * _USABLE - _OVERHEAD_MIB) // _UNIT_MIB * _UNIT_MIB


def misfit(model: GpuModel, layout: Sequence[str]) -> str | None:
    if not model.profiles:
        return "has no MIG mode"
    for profile, count in Counter(layout).items():
        if count > profiles_of(model).get(profile, 0):
            return f"cannot hold {count} of {profile}"
    eighths = sum(_eighths(model, each) for each in layout)
    if sum(map(slices_of, layout)) > _COMPUTE_SLICES or eighths > 8:
        return f"has too few slices for {', '.join(layout)}"
    return None


def _eighths(model: GpuModel, profile: str) -> int:
    size = _SIZE.fullmatch(profile)
    return round(8 * int(size["gb"]) * 1024 / model.memory_mib) if size else 0


def _errors(state: MachineState, gpu: int) -> tuple[int, ...]:
    return tuple(number for kind, number in XIDS.items() if state.has_fault(kind, gpu))


def _device(model: GpuModel, layout: Layout, errors: tuple[int, ...]) -> Gpu:
    instances = None
    if layout is not None:
        instances = tuple(MigInstance(each, instance_memory_mib(model, each)) for each in layout)
    major, minor = model.compute
    return Gpu(model.name, model.memory_mib, (major, minor), model.profiles, instances, errors)
