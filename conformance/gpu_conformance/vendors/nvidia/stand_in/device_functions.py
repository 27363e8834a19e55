"""NVML's functions for the driver, for whole GPUs, and for their events."""

import asyncio
from contextlib import suppress

from gpu_conformance.node.fake_gpus import instance_memory_mib
from gpu_conformance.node.machine import XIDS, GpuFault
from gpu_conformance.vendors.nvidia.stand_in.handles import (
    Code,
    EventSet,
    Part,
    Refusal,
    Session,
    handle_of,
    narrow,
    nvml,
)

_DEVICES = (Part.GPU, Part.MIG_DEVICE)
_MIB = 1 << 20
_CUDA_VERSION, _NVIDIA_BRAND, _SAME_NUMA_NODE = 13000, 14, 40
_XID_EVENT, _ALL_EVENTS, _NO_INSTANCE = 8, 0xFF9F, 0xFFFFFFFF
# By the first compute capability of each, NVML's number for the architecture.
_ARCHITECTURES = {(10, 0): 10, (9, 0): 9, (8, 9): 8, (8, 0): 7, (7, 5): 6, (0, 0): 5}


@nvml("Init", "Init_v2", "InitWithFlags")
async def _init(s: Session) -> None:
    if s.has_fault("init") or not s.devices.driver_version():
        raise Refusal(Code.DRIVER_NOT_LOADED)
    if s.has_fault("no-permission"):
        raise Refusal(Code.NO_PERMISSION)


@nvml("Shutdown")
async def _shutdown(s: Session) -> None:
    """Nothing is kept for a process."""


@nvml("ErrorString")
async def _error_string(s: Session, code: int, out: int, room: int) -> None:
    name = next((each for each in Code if each == narrow(code)), Code.UNKNOWN).name
    s.give_text(out, room, name.replace("_", " ").capitalize())


@nvml("SystemGetDriverVersion")
async def _driver_version(s: Session, out: int, room: int) -> None:
    s.give_text(out, room, s.devices.driver_version() or "")


@nvml("SystemGetNVMLVersion")
async def _library_version(s: Session, out: int, room: int) -> None:
    s.give_text(out, room, f"{_CUDA_VERSION // 1000}.{s.devices.driver_version()}")


@nvml("SystemGetCudaDriverVersion", "SystemGetCudaDriverVersion_v2")
async def _cuda_version(s: Session, out: int) -> None:
    s.give(out, "i", _CUDA_VERSION)


@nvml("DeviceGetCount", "DeviceGetCount_v2")
async def _count(s: Session, out: int) -> None:
    s.give(out, "I", len(s.devices.visible()))


@nvml("DeviceGetHandleByIndex", "DeviceGetHandleByIndex_v2")
async def _by_index(s: Session, index: int, out: int) -> None:
    if narrow(index) >= len(s.devices.visible()):
        raise Refusal(Code.INVALID_ARGUMENT)
    _give_handle(s, out, handle_of(Part.GPU, s.devices.visible()[narrow(index)]))


@nvml("DeviceGetHandleByUUID")
async def _by_uuid(s: Session, text: int, out: int) -> None:
    name, visible = await s.call.fetch_string(text), s.devices.visible()
    known = {each.uuid: handle_of(Part.GPU, each) for each in visible}
    known |= {d.uuid_of(i): handle_of(Part.MIG_DEVICE, d, i) for d in visible for i in d.usable}
    _give_handle(s, out, known.get(name))


@nvml("DeviceGetHandleByPciBusId", "DeviceGetHandleByPciBusId_v2")
async def _by_address(s: Session, text: int, out: int) -> None:
    bus = (await s.call.fetch_string(text)).lower()[-len("00:00.0") :]
    found = (handle_of(Part.GPU, d) for d in s.devices.visible() if d.address.endswith(f":{bus}"))
    _give_handle(s, out, next(found, None))


def _give_handle(s: Session, out: int, handle: int | None) -> None:
    if handle is None:
        raise Refusal(Code.NOT_FOUND)
    s.find(handle, *_DEVICES)
    s.give(out, "Q", handle)


@nvml("DeviceGetName")
async def _name(s: Session, handle: int, out: int, room: int) -> None:
    device, id_ = s.find(handle, *_DEVICES)
    suffix = f" MIG {(device.instances or {})[id_].profile}" if id_ else ""
    s.give_text(out, room, s.devices.model.name + suffix)


@nvml("DeviceGetUUID")
async def _uuid(s: Session, handle: int, out: int, room: int) -> None:
    device, id_ = s.find(handle, *_DEVICES)
    s.give_text(out, room, device.uuid_of(id_) if id_ else device.uuid)


@nvml("DeviceGetIndex", "DeviceGetMinorNumber")
async def _index(s: Session, handle: int, out: int) -> None:
    s.give(out, "I", s.find(handle, *_DEVICES)[0].index)


@nvml("DeviceGetMemoryInfo")
async def _memory(s: Session, handle: int, out: int) -> None:
    s.give(out, "3Q", total := _total_memory(s, handle), total, 0)


@nvml("DeviceGetMemoryInfo_v2")
async def _memory_v2(s: Session, handle: int, out: int) -> None:
    s.give(out + 8, "4Q", total := _total_memory(s, handle), 0, total, 0)


def _total_memory(s: Session, handle: int) -> int:
    device, id_ = s.find(handle, *_DEVICES)
    if id_:
        return instance_memory_mib(s.devices.model, (device.instances or {})[id_].profile) * _MIB
    if not s.devices.model.memory_mib:
        raise Refusal(Code.NOT_SUPPORTED)
    if device.instances is not None and s.has_fault("confined"):
        raise Refusal(Code.NO_PERMISSION)
    return s.devices.model.memory_mib * _MIB


@nvml("DeviceGetPciInfo", "DeviceGetPciInfo_v2", "DeviceGetPciInfo_v3")
async def _pci_info(s: Session, handle: int, out: int) -> None:
    address, model = s.find(handle, *_DEVICES)[0].address.upper(), s.devices.model
    both_ids = int(model.facts.get("device-id", "0") + model.vendor_id, 16)
    fields = (address.encode(), 0, int(address.split(":")[1], 16), 0, both_ids, both_ids)
    s.give(out, "16s5I32s", *fields, f"0000{address}".encode())


@nvml("DeviceGetCudaComputeCapability")
async def _compute_capability(s: Session, handle: int, major: int, minor: int) -> None:
    s.find(handle, *_DEVICES)
    for out, value in zip((major, minor), s.devices.model.compute, strict=True):
        s.give(out, "i", value)


@nvml("DeviceGetArchitecture")
async def _architecture(s: Session, handle: int, out: int) -> None:
    s.find(handle, *_DEVICES)
    own = tuple(s.devices.model.compute)
    s.give(out, "I", next(number for first, number in _ARCHITECTURES.items() if own >= first))


@nvml("DeviceGetBrand")
async def _brand(s: Session, handle: int, out: int) -> None:
    s.find(handle, *_DEVICES)
    s.give(out, "I", _NVIDIA_BRAND)


@nvml("DeviceGetTopologyCommonAncestor")
async def _common_ancestor(s: Session, one: int, other: int, out: int) -> None:
    s.gpu(one)
    s.gpu(other)
    s.give(out, "I", _SAME_NUMA_NODE)


@nvml("DeviceGetSupportedEventTypes")
async def _event_types(s: Session, handle: int, out: int) -> None:
    s.gpu(handle)
    s.give(out, "Q", _ALL_EVENTS)


@nvml("EventSetCreate")
async def _create_event_set(s: Session, out: int) -> None:
    number = max(s.event_sets, default=0) + 1
    s.event_sets[number] = EventSet(list(s.devices.state().faults))
    s.give(out, "Q", number)


@nvml("EventSetFree")
async def _free_event_set(s: Session, number: int) -> None:
    s.event_sets.pop(number, None)


@nvml("DeviceRegisterEvents")
async def _register_events(s: Session, handle: int, types: int, number: int) -> None:
    _event_set(s, number).gpus |= {s.gpu(handle).index} if types & _XID_EVENT else set()


@nvml("EventSetWait", "EventSetWait_v2")
async def _wait_for_event(s: Session, number: int, out: int, milliseconds: int) -> None:
    events = _event_set(s, number)

    def due() -> list[GpuFault]:
        new = (each for each in s.devices.state().faults if each not in events.seen)
        return [each for each in new if each["kind"] in XIDS and each["gpu"] in events.gpus]

    with suppress(TimeoutError):
        await asyncio.wait_for(s.devices.changes.until(due), narrow(milliseconds) / 1000)
    if not due():
        raise Refusal(Code.TIMEOUT)
    events.seen.append(fault := due()[0])
    handle = Part.GPU << 16 | fault["gpu"] << 8
    s.give(out, "3Q2I", handle, _XID_EVENT, XIDS[fault["kind"]], _NO_INSTANCE, _NO_INSTANCE)


def _event_set(s: Session, number: int) -> EventSet:
    if number not in s.event_sets:
        raise Refusal(Code.INVALID_ARGUMENT)
    return s.event_sets[number]
