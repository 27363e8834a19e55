"""NVML's handles and errors, and how its functions are declared here."""

import inspect
from collections.abc import Awaitable, Callable
from dataclasses import dataclass, field
from enum import IntEnum
from typing import Any

from gpu_conformance.node.machine import GpuFault
from gpu_conformance.vendors.nvidia.stand_in.calls import Call
from gpu_conformance.vendors.nvidia.stand_in.devices import Device, Devices


class Code(IntEnum):
    SUCCESS = 0
    INVALID_ARGUMENT = 2
    NOT_SUPPORTED = 3
    NO_PERMISSION = 4
    NOT_FOUND = 6
    INSUFFICIENT_SIZE = 7
    DRIVER_NOT_LOADED = 9
    TIMEOUT = 10
    GPU_IS_LOST = 15
    IN_USE = 19
    INSUFFICIENT_RESOURCES = 23
    UNKNOWN = 999


class Refusal(Exception):
    def __init__(self, code: Code) -> None:
        self.code = code


class Part(IntEnum):
    GPU = 1
    MIG_DEVICE = 2
    GPU_INSTANCE = 3
    COMPUTE_INSTANCE = 4


@dataclass
class EventSet:
    # The faults that it will not report: those from before it was made, and those it has.
    seen: list[GpuFault]
    gpus: set[int] = field(default_factory=set)


@dataclass
class Session:
    """One call, with what its container's earlier calls have left."""

    devices: Devices
    call: Call
    event_sets: dict[int, EventSet]

    def has_fault(self, kind: str, gpu: int | None = None) -> bool:
        return self.devices.state().has_fault(kind, gpu)

    def find(self, handle: int, *parts: Part) -> tuple[Device, int]:
        """The GPU, and the id of the instance or else 0."""
        index, id_ = handle >> 8 & 0xFF, handle & 0xFF
        if handle >> 16 not in parts:
            raise Refusal(Code.INVALID_ARGUMENT)
        if index >= len(self.devices.visible()) or self.has_fault("lost", index):
            raise Refusal(Code.GPU_IS_LOST)
        device = self.devices.visible()[index]
        if id_ and id_ not in (device.instances or ()):
            raise Refusal(Code.NOT_FOUND)
        return device, id_

    def gpu(self, handle: int) -> Device:
        return self.find(handle, Part.GPU)[0]

    def give(self, address: int, layout: str, *values: int | bytes) -> None:
        if not address:
            raise Refusal(Code.INVALID_ARGUMENT)
        self.call.store(address, layout, *values)

    def give_text(self, address: int, room: int, text: str) -> None:
        if len(text) >= narrow(room):
            raise Refusal(Code.INSUFFICIENT_SIZE)
        self.give(address, f"{len(text) + 1}s", text.encode())


def handle_of(part: Part, device: Device, id_: int = 0) -> int:
    return part << 16 | device.index << 8 | id_


def narrow(argument: int) -> int:
    """An `unsigned int`."""
    return argument & 0xFFFFFFFF


Function = Callable[..., Awaitable[None]]
# By name, each with the number of its arguments.
FUNCTIONS: dict[str, tuple[Function, int]] = {}


def nvml(*names: str) -> Callable[[Function], Any]:
    """Declares a function under these names, which lack their `nvml`."""

    def declare(function: Function) -> None:
        arity = len(inspect.signature(function).parameters) - 1
        FUNCTIONS.update({f"nvml{name}": (function, arity) for name in names})

    return declare
