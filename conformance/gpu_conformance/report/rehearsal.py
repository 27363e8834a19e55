"""What a rehearsed upgrade did, read off its history."""

import re
from collections import defaultdict
from collections.abc import Iterator, Mapping
from typing import Any

from gpu_conformance.checks.claim import Span, State
from gpu_conformance.checks.claims.rehearsal import upgrade_has_ended, without_driver
from gpu_conformance.fleet.model import MADE_BY_SCENARIO
from gpu_conformance.fleet.vendor import vendor_named
from gpu_conformance.history import notes
from gpu_conformance.history.entries import History
from gpu_conformance.history.world import World
from gpu_conformance.kube import objects
from gpu_conformance.kube.kinds import DAEMON_SET, DEPLOYMENT, POD
from gpu_conformance.kube.objects import Obj, controller_of, name_of, namespace_of, uid_of
from gpu_conformance.kube.schemas import leaves
from gpu_conformance.report.document import Rehearsal
from gpu_conformance.report.text import some


def rehearsal_in(history: History) -> Rehearsal | None:
    entries = history.in_order()
    start = next((n for n, entry in enumerate(entries) if entry.is_note(notes.TWIN)), None)
    if start is None:
        return None
    span = Span(World.after(entries[:start]), entries[start:], vendor_named(history.header.dialect))
    first, last, twin = span.at_start, span.at_end(), entries[start].data["value"]
    order, most = _driver_losses(span)
    refusal = objects.dig(last.world.notes, "helm upgrade", "error")
    blocks = [f"helm fails: {refusal}"] if refusal else []
    blocks += [each.text for each in upgrade_has_ended().problems(last)]
    evicted = (pod for pod in first.workloads if not _lasts(pod, last))
    return Rehearsal(
        scenario=history.header.scenario,
        size=twin["size"],
        lose_driver=order,
        most_at_once=most,
        evicted=[f"{namespace_of(p)}/{name_of(p)} on {objects.node_of(p)}" for p in evicted],
        blocks=blocks,
        restarts=sorted(map(_unhashed, _restarts(first, last))),
        differences=[
            *_of_configs(first, last),
            *map(_unhashed, _of_workloads(first, last)),
            *_of_nodes(first, last),
        ],
        not_reproduced=twin["gaps"],
    )


def _driver_losses(span: Span) -> tuple[list[list[str]], int]:
    """Nodes that lose theirs while another is still without are one group."""
    running = [node.name for node in span.at_start.gpu_nodes if node.runs()]
    groups: list[list[str]] = []
    earlier, most = list[str](), 0
    for entry, state in span.states():
        down = without_driver(state, running) if entry.type == "object" else earlier
        for name in (each for each in down if not any(each in group for group in groups)):
            groups += [] if groups and set(groups[-1]) & set(down) else [[]]
            groups[-1].append(name)
        earlier, most = down, max(most, len(down))
    return groups, most


def _unhashed(text: str) -> str:
    """An operator may name a DaemonSet after a UID, which is not the real cluster's."""
    return re.sub(r"-[0-9a-f]{8,10}(?= )", "-*", text, count=1)


def _lasts(pod: Obj, last: State) -> bool:
    now = last.world.latest(pod)
    return bool(now and uid_of(now) == uid_of(pod) and not objects.is_deleting(now))


def _restarts(first: State, last: State) -> Iterator[str]:
    by_owner: dict[str, list[Obj]] = defaultdict(list)
    for pod in first.world.all(POD):
        owner = controller_of(pod)
        if (
            owner
            and MADE_BY_SCENARIO not in objects.labels_of(pod)
            and not objects.is_finished(pod)
        ):
            is_replica = owner["kind"] == "ReplicaSet"
            by_owner[owner["name"].rpartition("-")[0] if is_replica else owner["name"]].append(pod)
    for name, pods in by_owner.items():
        if gone := [pod for pod in pods if not _lasts(pod, last)]:
            yield f"{name} ({len(gone)} of {len(pods)} pods)"


def _of_configs(first: State, last: State) -> Iterator[str]:
    before, after = ({str(each): each for each in state.configs} for state in (first, last))
    yield from _came_and_went(before, after)
    for name in sorted(before.keys() & after.keys()):
        specs = (dict(leaves(each[name].obj.get("spec") or {})) for each in (before, after))
        if changed := [".".join(path) for path in _changed(*specs)]:
            yield f"{name} has other values in {some(changed)}"
        if before[name].ready and not after[name].ready:
            yield f"{name} is no longer ready"


def _of_workloads(first: State, last: State) -> Iterator[str]:
    def named(state: State) -> dict[str, Obj]:
        found = (*state.world.all(DEPLOYMENT), *state.world.all(DAEMON_SET))
        own = (each for each in found if MADE_BY_SCENARIO not in objects.labels_of(each))
        return {f"{each['kind']} {name_of(each)}": each for each in own}

    before, after = named(first), named(last)
    yield from _came_and_went(before, after)
    for name in sorted(before.keys() & after.keys()):
        old, new = (
            {each["name"]: each["image"] for each in objects.containers_of(one[name])}
            for one in (before, after)
        )
        images = (f"{old.get(k, 'nothing')} to {new.get(k, 'nothing')}" for k in _changed(old, new))
        if changes := list(dict.fromkeys(images)):
            yield f"{name} goes from {', and from '.join(changes)}"
        elif before[name]["spec"]["template"] != after[name]["spec"]["template"]:
            yield f"{name} has the same images, with other settings"


def _of_nodes(first: State, last: State) -> Iterator[str]:
    def facts(state: State, name: str) -> dict[str, str]:
        node = state.nodes[name]
        drivers = {"the driver": node.drivers[0].tag} if node.runs() else {}
        return objects.labels_of(node.obj) | state.vendor.labels.gpu_facts(node.obj) | drivers

    changes: dict[str, list[str]] = defaultdict(list)
    for name in (each.name for each in first.gpu_nodes if each.name in last.nodes):
        old, new = facts(first, name), facts(last, name)
        for key in _changed(old, new):
            changes[f"{key} goes from {old.get(key, 'absent')} to {new.get(key, 'absent')}"] += [
                name
            ]
    yield from (f"{text} on {some(names, 3)}" for text, names in changes.items())


def _came_and_went(before: Mapping[str, Any], after: Mapping[str, Any]) -> Iterator[str]:
    yield from (f"{name} is gone" for name in sorted(before.keys() - after.keys()))
    yield from (f"{name} is new" for name in sorted(after.keys() - before.keys()))


def _changed(old: Mapping[Any, Any], new: Mapping[Any, Any]) -> list[Any]:
    return sorted(key for key in {*old, *new} if old.get(key) != new.get(key))
