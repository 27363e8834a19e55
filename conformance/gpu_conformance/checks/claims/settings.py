"""Claims that traced settings are, or are no longer, in the DaemonSets' pod templates."""

import json
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any

from gpu_conformance.checks.claim import Problem, State, checker
from gpu_conformance.fleet.model import DRIVER
from gpu_conformance.fleet.setting_tables import Aspect, TracedSetting
from gpu_conformance.kube.objects import Obj, dig, is_marked, name_of, pod_spec_of


@dataclass(frozen=True)
class _Place:
    """One place where a traced setting belongs, and whether it is there."""

    where: str
    is_there: bool
    obj: Obj


def _holds(found: Obj | None, wanted: Obj) -> bool:
    return wanted.items() <= (found or {}).items()


def _words(container: Obj) -> list[str]:
    """Also those of a script that a shell is given."""
    return " ".join([*container.get("command", ()), *container.get("args", ())]).split()


# Each takes a DaemonSet's pod template, or one container, and the mark's value.
_IN_POD: dict[Aspect, Callable[[Obj, Any], bool]] = {
    "label": lambda pod, value: _holds(pod["metadata"].get("labels"), value),
    "annotation": lambda pod, value: _holds(pod["metadata"].get("annotations"), value),
    "toleration": lambda pod, value: value in pod["spec"].get("tolerations", ()),
    "priority class": lambda pod, value: pod["spec"].get("priorityClassName") == value,
    "host network": lambda pod, value: pod["spec"].get("hostNetwork", False) == value,
    "security context": lambda pod, value: _holds(pod["spec"].get("securityContext"), value),
    "mention": lambda pod, value: value in json.dumps(pod["spec"]),
}
_IN_CONTAINER: dict[Aspect, Callable[[Obj, Any], bool]] = {
    "image": lambda container, value: container["image"].startswith(value),
    "env": lambda container, value: all(each in container.get("env", ()) for each in value),
    "args": lambda container, value: all(each in container.get("args", ()) for each in value),
    "flag": lambda container, value: value in _words(container),
    "own resources": lambda container, value: container.get("resources") == value,
    "probe": lambda container, value: all(_holds(container.get(k), v) for k, v in value.items()),
}


@checker("settings_arrived", in_full=True)
def settings_arrived(state: State, marks: list[Obj]) -> Iterator[Problem]:
    """Each traced setting is wherever it belongs."""
    for mark in state.examine(marks, "such a setting in the API"):
        yield from _absences(state, TracedSetting(**mark))
    state.examine(state.managed, "an operand's DaemonSet")


@checker("settings_withdrawn", in_full=True)
def settings_withdrawn(state: State, marks: list[Obj]) -> Iterator[Problem]:
    state.examine(state.managed, "an operand's DaemonSet")
    for mark in (TracedSetting(**each) for each in state.examine(marks, "a setting")):
        if mark.distinct and mark.aspect not in ("image", "every image"):
            for each in (place for place in _places(state, mark) if place.is_there):
                yield Problem(f"{mark.setting} is still on {each.where}", [each.obj])


def _absences(state: State, mark: TracedSetting) -> Iterator[Problem]:
    if mark.stops:
        yield Problem(f"{mark.setting} stops the operator: {mark.stops}")
        return
    if not _daemon_sets_for(state, mark) and not mark.optional:
        yield Problem(f"there is no DaemonSet {' '.join(mark.pods.values())}".strip())
    for each in _places(state, mark):
        if not each.is_there:
            yield Problem(f"{mark.setting} does not reach {each.where}", [each.obj])
    if mark.aspect == "env" and mark.image:
        for daemon_set, container in _containers(state.managed):
            is_foreign = not is_marked(daemon_set, mark.pods) and not _runs(container, mark.image)
            if is_foreign and _IN_CONTAINER["env"](container, mark.value):
                where = _title(daemon_set, container)
                yield Problem(f"{mark.setting} has leaked into {where}", [daemon_set])


def _places(state: State, mark: TracedSetting) -> Iterator[_Place]:
    own_sets, aspect, value = _daemon_sets_for(state, mark), mark.aspect, mark.value
    if aspect in _IN_POD:
        for each in own_sets:
            yield _Place(name_of(each), _IN_POD[aspect](each["spec"]["template"], value), each)
    elif aspect in _IN_CONTAINER:
        for each in own_sets:
            named = [c for _, c in _containers([each]) if c["name"] == mark.container]
            if own := named if mark.container else pod_spec_of(each)["containers"][:1]:
                yield _Place(_title(each, own[0]), _IN_CONTAINER[aspect](own[0], value), each)
            elif not mark.optional:
                yield _Place(f"{name_of(each)}, which has no {mark.container}", False, each)
    elif aspect in ("driver's image", "driver's args"):
        for node in state.driver_nodes:
            record = node.drivers[0].evidence if node.drivers else node.obj
            yield _Place(f"the driver on {node.name}", value in json.dumps(record["spec"]), record)
    elif aspect == "update strategy":
        # Only an upgrade replaces the driver's pods.
        for each in (d for d in own_sets if state.operand(d) != DRIVER):
            strategy = each["spec"]["updateStrategy"]
            is_there = dig(strategy, "rollingUpdate", "maxUnavailable") == value
            if strategy["type"] == "RollingUpdate":
                yield _Place(name_of(each), is_there, each)
            elif not any(config.manual_rollout for config in state.in_force()):
                yield _Place(f"{name_of(each)}, which is {strategy['type']}", False, each)
    elif aspect in ("resources", "every image"):
        for each, container in _containers(own_sets):
            yield _Place(_title(each, container), _has(container, mark), each)
    else:
        yield from _pulls(state, mark)


def _has(container: Obj, mark: TracedSetting) -> bool:
    if mark.aspect == "every image":
        return any(_runs(container, image) for image in mark.value)
    allowed = (amounts for image, amounts in mark.value.items() if _runs(container, image))
    return container.get("resources") in list(allowed)


def _pulls(state: State, mark: TracedSetting) -> Iterator[_Place]:
    """How an image is pulled must be said wherever that image runs."""
    for each, container in _containers(state.managed if mark.image else []):
        if not _runs(container, mark.image):
            continue
        if mark.aspect == "pull policy":
            is_there = container.get("imagePullPolicy") == mark.value
            yield _Place(_title(each, container), is_there, each)
        else:
            logins = [login["name"] for login in pod_spec_of(each).get("imagePullSecrets", ())]
            yield _Place(name_of(each), set(mark.value) <= set(logins), each)


def _daemon_sets_for(state: State, mark: TracedSetting) -> list[Obj]:
    return [each for each in state.managed if is_marked(each, mark.pods)]


def _containers(daemon_sets: list[Obj]) -> Iterator[tuple[Obj, Obj]]:
    for each in daemon_sets:
        for container in (
            *pod_spec_of(each).get("initContainers", ()),
            *pod_spec_of(each)["containers"],
        ):
            yield each, container


def _runs(container: Obj, image: str) -> bool:
    return bool(container["image"].startswith(image))


def _title(daemon_set: Obj, container: Obj) -> str:
    is_init = container in pod_spec_of(daemon_set).get("initContainers", ())
    return f"the {'init ' * is_init}container {container['name']} of {name_of(daemon_set)}"
