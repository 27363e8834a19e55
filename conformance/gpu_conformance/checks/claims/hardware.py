"""Claims that hold what a node says of its GPUs against what a probe read there."""

from collections.abc import Iterator

from gpu_conformance.checks.claim import NoSubject, NotArisen, Problem, State, checker
from gpu_conformance.fleet.gpu_labels import Advertised
from gpu_conformance.history import notes
from gpu_conformance.kube.objects import Obj, dig, labels_of
from gpu_conformance.kube.quantities import whole_quantity
from gpu_conformance.node.nvml import gpus_in


@checker("labels_name_the_gpus")
def labels_name_the_gpus(state: State, node: str) -> Iterator[Problem]:
    obj, truth = _truth(state, node)
    for key, right in truth.labels.items():
        if (value := labels_of(obj).get(key)) != right:
            yield _untrue(node, key, value, right, obj)


@checker("labels_describe_the_gpus")
def labels_describe_the_gpus(state: State, node: str) -> Iterator[Problem]:
    obj, truth = _truth(state, node)
    published = {key: value for key, value in labels_of(obj).items() if key in truth.details}
    if not published:
        raise NotArisen(f"{node} has no label for memory, compute capability, MIG or the driver")
    for key, value in published.items():
        if value != truth.details[key]:
            yield _untrue(node, key, value, truth.details[key], obj)


@checker("resources_are_the_gpus")
def resources_are_the_gpus(state: State, node: str) -> Iterator[Problem]:
    obj, truth = _truth(state, node)
    allocatable, capacity = (dig(obj, "status", k, default={}) for k in ("allocatable", "capacity"))
    unhealthy, offered = [], filter(state.vendor.labels.is_gpu_resource, allocatable)
    for name in sorted({*truth.resources, *offered}):
        amount, right = whole_quantity(allocatable.get(name, "0")), truth.resources.get(name, 0)
        if amount < right == whole_quantity(capacity.get(name, "0")):
            unhealthy.append(name)
        elif amount != right:
            yield _untrue(node, f"allocatable {name}", str(amount), str(right), obj)
    if unhealthy:
        raise NotArisen(f"the device plugin of {node} finds some of its {unhealthy[0]} unhealthy")


@checker("pod_sees_what_it_asked_for")
def pod_sees_what_it_asked_for(state: State, node: str) -> Iterator[Problem]:
    # If no probe works there, that a pod sees nothing says nothing of the operator.
    if not state.world.notes.get(notes.gpu_inventory(node), {}).get("skipped"):
        _inventory(state, node)
    note = state.note(notes.gpu_allocation(node))
    resource, reading = note["asked for"], note["reading"]
    asked = f"a pod on {node} asked for 1 of {resource}"
    if reading.get("absent"):
        yield Problem(f"{asked}, and sees none: {reading['error']}")
        return
    if "error" in reading:
        raise NotArisen(f"{asked}: {reading['error']}")
    state.examine([note], "a pod that asked for a GPU")
    by_instance = state.strategy_on(state.nodes[node].obj) != "none"
    seen = [
        device
        for gpu in reading["gpus"]
        for device in ([p for p, _ in gpu["instances"]] if gpu["mig"] and by_instance else [""])
    ]
    if len(seen) != 1:
        yield Problem(f"{asked}, and sees {len(seen)} devices")
    # Where the GPU's own memory is hidden, the instance's name has only its slices.
    elif (profile := state.vendor.probing.profile_of(resource)) and not (
        seen[0] and f"{profile}.".startswith(f"{seen[0].replace('+', '.')}.")
    ):
        yield Problem(f"{asked}, and sees {seen[0] or 'a whole GPU'}")


def _inventory(state: State, node: str) -> Obj:
    reading: Obj = state.world.notes.get(notes.gpu_inventory(node), {"error": "it was not probed"})
    if why := reading.get("skipped"):
        raise NoSubject(why)
    if "error" in reading or not reading["gpus"]:
        raise NotArisen(f"{node}: {reading.get('error', 'the probe was shown no GPU')}")
    state.examine(reading["gpus"], "a GPU")
    return reading


def _truth(state: State, node: str) -> tuple[Obj, Advertised]:
    reading, obj = _inventory(state, node), state.world.nodes().get(node)
    gpus = gpus_in(reading)
    if obj is None:
        raise NotArisen(f"{node} has left")
    if len({gpu.name for gpu in gpus}) > 1:
        raise NotArisen(f"{node} has several models of GPU, which one label cannot name")
    return obj, state.vendor.probing.as_read(state.strategy_on(obj), obj, gpus, reading)


def _untrue(node: str, what: str, value: str | None, right: str | None, obj: Obj) -> Problem:
    text = f"{node}: {what} is {value or 'absent'}, but by its GPUs it is {right or 'absent'}"
    return Problem(text, [obj])
