"""Claims about the renderings of a chart that a sweep has noted, with the API server's answers.

A sweep's note maps each case to a rendering. That has helm's `refusal` or `crash`, and the
numbers of its `objects`, each of which has a note of its own.
"""

import json
from collections.abc import Iterator

from gpu_conformance.checks import manifests
from gpu_conformance.checks.claim import Problem, State, checker
from gpu_conformance.checks.manifests import title
from gpu_conformance.history import notes
from gpu_conformance.kube.objects import Obj, dig
from gpu_conformance.kube.schemas import leaves


@checker("renderings_are_accepted", in_full=True)
def renderings_are_accepted(
    state: State, sweep: str, may_be_rejected: bool = False
) -> Iterator[Problem]:
    """A chart may refuse a changed value. A fault that its `base` has too is not the value's."""
    told = set()
    for name, case, _ in _cases(state, sweep):
        base = case.get("base")
        faults = [case["refusal"]] if case["refusal"] and not base else _faults(state, case)
        faults += [] if may_be_rejected else rejections(state, case)
        anyway = [*_faults(state, base), *rejections(state, base)] if base else []
        for fault in faults:
            if fault not in anyway and (key := (case.get("setting", name), fault)) not in told:
                told.add(key)
                yield Problem(f"{name}: {fault}")


@checker("nothing_is_added", in_full=True)
def nothing_is_added(state: State, sweep: str) -> Iterator[Problem]:
    """The API server would store no field in a custom resource's spec that was not rendered."""
    numbers = {n for case in state.note(sweep).values() for n in case["objects"]}
    stored = [
        seen for n in sorted(numbers) if (seen := state.note(notes.rendered(n))).get("stored")
    ]
    for seen in state.examine(stored, "a custom resource that the API server accepts"):
        for path, value in leaves(seen["stored"]["spec"] or {}):
            if dig(seen["object"], "spec", *path) is None:
                field = f"spec.{'.'.join(path)}: {json.dumps(value)}"
                yield Problem(
                    f"{title(seen['object'])} is stored with {field}, and rendered without"
                )


@checker("renderings_have_their_inputs", in_full=True)
def renderings_have_their_inputs(state: State, sweep: str) -> Iterator[Problem]:
    """Pods' accounts and volumes are made, and so is an object whose name a case `asks_for`."""
    for name, case, objects in _cases(state, sweep):
        if not (asked := case.get("asks_for")):
            yield from (Problem(f"{name}: {text}") for text in manifests.missing_inputs(objects))
        elif case["crash"]:
            yield Problem(f"{name}: {case['crash']}")
        elif asked in json.dumps(objects) and all(
            o["metadata"].get("name") != asked for o in objects
        ):
            yield Problem(f"{name}: {asked} is named, and not made")


@checker("hooks_stand_alone", in_full=True)
def hooks_stand_alone(state: State, sweep: str) -> Iterator[Problem]:
    for name, _, objects in _cases(state, sweep):
        yield from (Problem(f"{name}: {text}") for text in manifests.dependent_hooks(objects))


@checker("renderings_repeat", in_full=True)
def renderings_repeat(state: State, sweep: str) -> Iterator[Problem]:
    for name, case, objects in _cases(state, sweep):
        for number, obj in zip(case["objects"], objects, strict=True):
            if number not in case["base"]["objects"]:
                yield Problem(f"{name}: {title(obj)} differs each time")


@checker("operator_pods_are_placed", in_full=True)
def operator_pods_are_placed(state: State, sweep: str, image: str, given: Obj) -> Iterator[Problem]:
    """Each pod that runs the operator's image has the given selector and tolerations."""
    for name, _, objects in _cases(state, sweep):
        pods = ((obj, manifests.pod_in(obj) or {"containers": []}) for obj in objects)
        own = [
            (obj, pod) for obj, pod in pods if any(c["image"] == image for c in pod["containers"])
        ]
        for obj, pod in state.examine(own, "a pod with the operator's image"):
            if not given["nodeSelector"].items() <= (pod.get("nodeSelector") or {}).items():
                yield Problem(f"{name}: {title(obj)} lacks the operator's nodeSelector")
            if any(each not in (pod.get("tolerations") or ()) for each in given["tolerations"]):
                yield Problem(f"{name}: {title(obj)} lacks the operator's tolerations")


@checker("values_arrive", in_full=True)
def values_arrive(state: State, sweep: str) -> Iterator[Problem]:
    """The rendered object has every field of the one that the case has as `given`."""
    for _, case, objects in _cases(state, sweep):
        kind = case["given"]["kind"]
        spec: Obj = next((obj["spec"] for obj in objects if obj["kind"] == kind), {})
        for path, value in state.examine([*leaves(case["given"]["spec"])], "a value"):
            # False is the same as absent.
            if ((rendered := dig(spec, *path)) or None) != (value or None):
                change = f"given {json.dumps(value)}, rendered {json.dumps(rendered)}"
                yield Problem(f"{'.'.join(path)} of the {kind}: {change}")


@checker("fields_are_rendered", in_full=True)
def fields_are_rendered(state: State, sweep: str) -> Iterator[Problem]:
    """The chart may change the form of a value that it was given, but not drop it."""
    for _, case, objects in _cases(state, sweep):
        specs = [obj.get("spec") for obj in objects if obj["kind"] == case["kind"]]
        for path in case["fields"] if state.examine(specs, "a rendered policy") else ():
            if all(dig(spec, *path) is None for spec in specs):
                yield Problem(f"{'.'.join(path)} of the {case['kind']}: given, and dropped")


@checker("kind_is_not_rendered")
def kind_is_not_rendered(state: State, sweep: str, kind: str) -> Iterator[Problem]:
    for name, _, objects in _cases(state, sweep):
        yield from (
            Problem(f"{name}: the chart makes {title(o)}") for o in objects if o["kind"] == kind
        )


def rejections(state: State, case: Obj) -> list[str]:
    noted = (state.note(notes.rendered(number)) for number in case["objects"])
    return [f"{title(n['object'])} is rejected: {n['error']}" for n in noted if n.get("error")]


def _cases(state: State, sweep: str) -> Iterator[tuple[str, Obj, list[Obj]]]:
    for name, case in state.examine(state.note(sweep), "a rendering").items():
        yield name, case, [state.note(notes.rendered(n))["object"] for n in case["objects"]]


def _faults(state: State, case: Obj) -> list[str]:
    found = [f"the chart breaks: {case['crash']}"] if case["crash"] else []
    for seen in (state.note(notes.rendered(number)) for number in case["objects"]):
        obj = seen["object"]
        for path, value in leaves(obj.get("spec") or {}) if seen.get("stored") else ():
            stored = dig(seen["stored"], "spec", *path)
            # The items of a list may gain defaults.
            differs = stored is None if isinstance(value, list) else value not in ({}, stored)
            if value is None or differs:
                field = f"spec.{'.'.join(path)}: {json.dumps(value)}"
                found.append(f"{title(obj)} has {field}, which is not what gets stored")
    return found
