"""A machine's GPUs with the ids that NVML gives their parts. The machine's record is the truth."""

import asyncio
import uuid
from collections.abc import AsyncIterator, Awaitable, Callable, Sequence
from contextlib import asynccontextmanager
from dataclasses import dataclass, field

from gpu_conformance.node.changes import Changes
from gpu_conformance.node.gpus import Layout
from gpu_conformance.node.machine import GpuModel, MachineState

DEFAULT_VERSION = "580.95.05"
MOST_INSTANCES = 7


@dataclass
class Instance:
    profile: str
    # Only with its compute instance is it a device that a workload can use.
    is_usable: bool = True


@dataclass
class Device:
    index: int
    uuid: str
    # By id. None while MIG mode is off.
    instances: dict[int, Instance] | None = None
    # The mode that it will have after a reset.
    pending_mode: bool | None = None

    @property
    def address(self) -> str:
        return f"0000:{0x10 + self.index:02x}:00.0"

    @property
    def usable(self) -> list[int]:
        return [id_ for id_, each in (self.instances or {}).items() if each.is_usable]

    @property
    def layout(self) -> list[str] | None:
        return None if self.instances is None else [self.instances[i].profile for i in self.usable]

    def uuid_of(self, id_: int) -> str:
        name = f"{self.uuid} {id_} {(self.instances or {})[id_].profile}"
        return f"MIG-{uuid.uuid5(uuid.NAMESPACE_OID, name)}"


@dataclass
class Devices:
    state: Callable[[], MachineState]
    changes: Changes
    # Waits at the hold point of a repartition.
    pass_hold: Callable[[], Awaitable[None]]
    # Writes layouts to the record, and returns once `state` has them.
    store: Callable[[Sequence[Layout]], Awaitable[None]]
    # None while no driver is loaded.
    driver_version: Callable[[], str | None] = lambda: DEFAULT_VERSION
    _all: list[Device] = field(default_factory=list)
    _turn: asyncio.Lock = field(default_factory=asyncio.Lock)

    @property
    def model(self) -> GpuModel:
        model = self.state().gpu
        assert model
        return model

    def on_bus(self) -> list[Device]:
        state = self.state()
        recorded = state.layouts or [None] * state.gpu_count
        if not self._turn.locked() and [each.layout for each in self._all] != recorded:
            self._all = [_device(state.name, *each) for each in enumerate(recorded)]
        return self._all if state.devices != "off-bus" else []

    def visible(self) -> list[Device]:
        return self.on_bus() if self.state().devices == "visible" else []

    @asynccontextmanager
    async def changing(self) -> AsyncIterator[None]:
        await self.pass_hold()
        self.on_bus()
        async with self._turn:
            before = [each.layout for each in self._all]
            yield
            if (after := [each.layout for each in self._all]) != before:
                await self.store(after)


def _device(node: str, index: int, layout: Layout) -> Device:
    device = Device(index, f"GPU-{uuid.uuid5(uuid.NAMESPACE_OID, f'{node} {index}')}")
    if layout is not None:
        device.instances = dict(enumerate(map(Instance, layout), start=1))
    return device
