"""NVML's functions for MIG. A GPU instance has one compute instance here, of its whole size."""

from dataclasses import dataclass
from itertools import count

from gpu_conformance.node.fake_gpus import instance_memory_mib, misfit, profiles_of, slices_of
from gpu_conformance.vendors.nvidia.stand_in.devices import MOST_INSTANCES, Device, Instance
from gpu_conformance.vendors.nvidia.stand_in.handles import (
    Code,
    Part,
    Refusal,
    Session,
    handle_of,
    narrow,
    nvml,
)

# By slices: the number by which a profile is asked for, and its id.
_NUMBERS = {1: (0, 19), 2: (1, 14), 3: (2, 9), 4: (3, 5), 7: (4, 0)}
_ONE_SLICE_WITH_MEDIA, _ONE_SLICE_WITH_MORE_MEMORY = (7, 20), (9, 15)
# By id, as an H100 has them.
_MULTIPROCESSORS = {19: 16, 20: 16, 15: 26, 14: 32, 9: 60, 5: 64, 0: 132}
# The 580 driver refuses higher numbers as invalid, although newer headers name them.
_KNOWN_NUMBERS = 17


@dataclass(frozen=True)
class _Profile:
    name: str
    number: int
    id: int
    slices: int
    most: int
    memory_mib: int

    @property
    def engines(self) -> tuple[int, ...]:
        """Multiprocessors, copy engines, decoders, encoders, JPEG and optical flow engines."""
        slices, is_whole = self.slices, self.slices == MOST_INSTANCES
        flow = int(is_whole or self.name.endswith("+me"))
        return _MULTIPROCESSORS[self.id], slices + is_whole, slices, 0, slices, flow

    @property
    def compute_id(self) -> int:
        return _NUMBERS[self.slices][0]


def _profiles(s: Session) -> list[_Profile]:
    model, found = s.devices.model, list[_Profile]()
    if not model.profiles:
        raise Refusal(Code.NOT_SUPPORTED)
    for name in sorted(
        most := profiles_of(model), key=lambda name: instance_memory_mib(model, name)
    ):
        slices, memory = slices_of(name), instance_memory_mib(model, name)
        is_second = any(each.slices == slices for each in found)
        second = _ONE_SLICE_WITH_MEDIA if name.endswith("+me") else _ONE_SLICE_WITH_MORE_MEMORY
        if numbers := second if is_second else _NUMBERS.get(slices):
            found.append(_Profile(name, *numbers, slices, most[name], memory))
    return found


def _profile(s: Session, field: str, value: int | str) -> _Profile:
    if not (found := [each for each in _profiles(s) if getattr(each, field) == value]):
        is_invalid = field == "number" and int(value) >= _KNOWN_NUMBERS
        raise Refusal(Code.INVALID_ARGUMENT if is_invalid else Code.NOT_SUPPORTED)
    return found[0]


def _instances(device: Device) -> dict[int, Instance]:
    if device.instances is None:
        raise Refusal(Code.NOT_SUPPORTED)
    return device.instances


def _instance(s: Session, handle: int, *parts: Part) -> tuple[Device, int, _Profile]:
    device, id_ = s.find(handle, *parts)
    return device, id_, _profile(s, "name", _instances(device)[id_].profile)


def _refuse_if_in_use(s: Session) -> None:
    if s.has_fault("in-use"):
        raise Refusal(Code.IN_USE)


@nvml("DeviceGetMigMode")
async def _mode(s: Session, handle: int, current: int, pending: int) -> None:
    device, _ = s.gpu(handle), _profiles(s)
    s.give(current, "I", is_on := device.instances is not None)
    s.give(pending, "I", is_on if device.pending_mode is None else device.pending_mode)


@nvml("DeviceSetMigMode")
async def _set_mode(s: Session, handle: int, mode: int, activation: int) -> None:
    _profiles(s)
    outcome, is_on = Code.SUCCESS, bool(narrow(mode))
    if is_on != (s.gpu(handle).instances is not None):
        async with s.devices.changing():
            _refuse_if_in_use(s)
            if s.has_fault("pending-mode"):
                s.gpu(handle).pending_mode, outcome = is_on, Code.IN_USE
            else:
                s.gpu(handle).instances = {} if is_on else None
    s.give(activation, "I", outcome)


@nvml("DeviceIsMigDeviceHandle")
async def _is_mig_device(s: Session, handle: int, out: int) -> None:
    s.give(out, "I", bool(s.find(handle, Part.GPU, Part.MIG_DEVICE)[1]))


@nvml("DeviceGetMaxMigDeviceCount")
async def _most_devices(s: Session, handle: int, out: int) -> None:
    s.give(out, "I", 0 if s.gpu(handle).instances is None else MOST_INSTANCES)


@nvml("DeviceGetMigDeviceHandleByIndex")
async def _device_by_index(s: Session, handle: int, index: int, out: int) -> None:
    if narrow(index) >= len((device := s.gpu(handle)).usable):
        raise Refusal(Code.NOT_FOUND)
    s.give(out, "Q", handle_of(Part.MIG_DEVICE, device, device.usable[narrow(index)]))


@nvml("DeviceGetDeviceHandleFromMigDeviceHandle")
async def _parent(s: Session, handle: int, out: int) -> None:
    s.give(out, "Q", handle_of(Part.GPU, s.find(handle, Part.MIG_DEVICE)[0]))


@nvml("DeviceGetAttributes", "DeviceGetAttributes_v2")
async def _attributes(s: Session, handle: int, out: int) -> None:
    if not s.find(handle, Part.GPU, Part.MIG_DEVICE)[1]:
        raise Refusal(Code.NOT_SUPPORTED)
    profile = _instance(s, handle, Part.MIG_DEVICE)[2]
    s.give(out, "8IQ", *profile.engines, profile.slices, profile.slices, profile.memory_mib)


@nvml("DeviceGetGpuInstanceId")
async def _gpu_instance_id(s: Session, handle: int, out: int) -> None:
    s.give(out, "I", s.find(handle, Part.MIG_DEVICE)[1])


@nvml("DeviceGetComputeInstanceId")
async def _compute_instance_id(s: Session, handle: int, out: int) -> None:
    s.find(handle, Part.MIG_DEVICE)
    s.give(out, "I", 0)


@nvml("DeviceGetGpuInstanceProfileInfo")
async def _profile_info(s: Session, handle: int, number: int, out: int) -> None:
    s.gpu(handle)
    p = _profile(s, "number", narrow(number))
    s.give(out, "10IQ", p.id, 0, p.slices, p.most, *p.engines, p.memory_mib)


@nvml("DeviceGetGpuInstanceProfileInfoV")
async def _profile_info_v2(s: Session, handle: int, number: int, out: int) -> None:
    s.gpu(handle)
    p, [version] = _profile(s, "number", narrow(number)), await s.call.fetch(out, "I")
    if version >> 24 != 2:
        raise Refusal(Code.NOT_SUPPORTED)
    fields = (version, p.id, 0, p.slices, p.most, *p.engines, p.memory_mib)
    s.give(out, "11IQ96s", *fields, f"MIG {p.name}".encode())


@nvml("DeviceGetGpuInstances")
async def _gpu_instances(s: Session, handle: int, profile_id: int, out: int, number: int) -> None:
    device, name = s.gpu(handle), _profile(s, "id", narrow(profile_id)).name
    ids = [id_ for id_, each in (device.instances or {}).items() if each.profile == name]
    s.give(out, f"{len(ids)}Q", *(handle_of(Part.GPU_INSTANCE, device, id_) for id_ in ids))
    s.give(number, "I", len(ids))


@nvml("DeviceGetGpuInstanceById")
async def _gpu_instance(s: Session, handle: int, id_: int, out: int) -> None:
    if narrow(id_) not in ((device := s.gpu(handle)).instances or ()):
        raise Refusal(Code.NOT_FOUND)
    s.give(out, "Q", handle_of(Part.GPU_INSTANCE, device, narrow(id_)))


@nvml("GpuInstanceGetInfo")
async def _gpu_instance_info(s: Session, handle: int, out: int) -> None:
    device, id_, profile = _instance(s, handle, Part.GPU_INSTANCE)
    start = sum(slices_of(each.profile) for i, each in _instances(device).items() if i < id_)
    s.give(out, "Q4I", handle_of(Part.GPU, device), id_, profile.id, start, profile.slices)


@nvml("DeviceCreateGpuInstance")
async def _create_gpu_instance(s: Session, handle: int, profile_id: int, out: int) -> None:
    name = _profile(s, "id", narrow(profile_id)).name
    async with s.devices.changing():
        present = _instances(device := s.gpu(handle))
        wanted = [*(each.profile for each in present.values()), name]
        if s.has_fault("layout") or misfit(s.devices.model, wanted):
            raise Refusal(Code.INSUFFICIENT_RESOURCES)
        id_ = next(each for each in count(1) if each not in present)
        present[id_] = Instance(name, is_usable=False)
    s.give(out, "Q", handle_of(Part.GPU_INSTANCE, device, id_))


@nvml("GpuInstanceDestroy")
async def _destroy_gpu_instance(s: Session, handle: int) -> None:
    async with s.devices.changing():
        device, id_ = s.find(handle, Part.GPU_INSTANCE)
        if id_ in device.usable:
            raise Refusal(Code.IN_USE)
        del _instances(device)[id_]


@nvml("GpuInstanceGetComputeInstanceProfileInfo")
async def _compute_profile(s: Session, handle: int, number: int, engine: int, out: int) -> None:
    profile = _instance(s, handle, Part.GPU_INSTANCE)[2]
    if (narrow(number), narrow(engine)) != (profile.compute_id, 0):
        raise Refusal(Code.NOT_SUPPORTED)
    s.give(out, "9I", profile.compute_id, profile.slices, 1, *profile.engines)


@nvml("GpuInstanceGetComputeInstances")
async def _compute_instances(
    s: Session, handle: int, profile_id: int, out: int, number: int
) -> None:
    device, id_, profile = _instance(s, handle, Part.GPU_INSTANCE)
    if is_there := id_ in device.usable and narrow(profile_id) == profile.compute_id:
        s.give(out, "Q", handle_of(Part.COMPUTE_INSTANCE, device, id_))
    s.give(number, "I", is_there)


@nvml("GpuInstanceGetComputeInstanceById")
async def _compute_instance(s: Session, handle: int, compute_id: int, out: int) -> None:
    device, id_ = s.find(handle, Part.GPU_INSTANCE)
    if narrow(compute_id) or id_ not in device.usable:
        raise Refusal(Code.NOT_FOUND)
    s.give(out, "Q", handle_of(Part.COMPUTE_INSTANCE, device, id_))


@nvml("ComputeInstanceGetInfo", "ComputeInstanceGetInfo_v2")
async def _compute_instance_info(s: Session, handle: int, out: int) -> None:
    device, id_, profile = _instance(s, handle, Part.COMPUTE_INSTANCE)
    parents = handle_of(Part.GPU, device), handle_of(Part.GPU_INSTANCE, device, id_)
    s.give(out, "2Q4I", *parents, 0, profile.compute_id, 0, profile.slices)


@nvml("GpuInstanceCreateComputeInstance")
async def _create_compute_instance(s: Session, handle: int, profile_id: int, out: int) -> None:
    async with s.devices.changing():
        device, id_, profile = _instance(s, handle, Part.GPU_INSTANCE)
        if narrow(profile_id) != profile.compute_id or id_ in device.usable:
            raise Refusal(Code.INSUFFICIENT_RESOURCES)
        _instances(device)[id_].is_usable = True
    s.give(out, "Q", handle_of(Part.COMPUTE_INSTANCE, device, id_))


@nvml("ComputeInstanceDestroy")
async def _destroy_compute_instance(s: Session, handle: int) -> None:
    async with s.devices.changing():
        _refuse_if_in_use(s)
        device, id_ = s.find(handle, Part.COMPUTE_INSTANCE)
        _instances(device)[id_].is_usable = False
