"""The state of the cluster at one moment, as the entries up to then add up."""

from collections import defaultdict
from collections.abc import Callable, Hashable, Iterable, Mapping
from functools import lru_cache, partial
from typing import Any, TypeVar, cast

from gpu_conformance.history import notes
from gpu_conformance.history.audit import DENIED, describe_request
from gpu_conformance.history.by_node import ByNode
from gpu_conformance.history.entries import Entry
from gpu_conformance.kube.kinds import CONFIG_MAP, NODE, POD, Kind
from gpu_conformance.kube.objects import Obj, key_of, labels_of, name_of
from gpu_conformance.node.machine import MachineState, machine_reference

T = TypeVar("T")
S = TypeVar("S")

_ABSENT = object()
_ACTIONS = ("action", "preparation")


class World:
    def __init__(self) -> None:
        self._objects: dict[str, dict[tuple[str, str], Obj]] = defaultdict(dict)
        self.notes: dict[str, Any] = {}
        # The first of each distinct request that was forbidden.
        self.denials: dict[str, Entry] = {}
        # What the scenario has done so far, as stored.
        self.actions: tuple[Obj, ...] = ()
        self._by_node: ByNode | None = None

    @classmethod
    def of(cls, objects: Iterable[Obj]) -> "World":
        world = cls()
        for obj in objects:
            world._put(obj["kind"], key_of(obj), obj)
        return world

    @classmethod
    def after(cls, entries: Iterable[Entry], before: "World | None" = None) -> "World":
        world = before.copy() if before else cls()
        for entry in entries:
            world.apply(entry)
        return world

    def apply(self, entry: Entry) -> None:
        if entry.type == "object":
            obj = entry.data["object"]
            self._put(obj["kind"], key_of(obj), None if entry.data["gone"] else obj)
        elif entry.type == "note":
            self._store(self.notes, entry.data["name"], entry.data["value"])
        elif entry.type == "audit" and entry.data["code"] == DENIED:
            self.denials.setdefault(describe_request(entry.data), entry)
        elif entry.type in _ACTIONS:
            self.actions += (entry.data,)

    def undoing(self, entry: Entry) -> Callable[[], object]:
        """Ask before applying the entry. What it returns takes the entry back."""
        if entry.type == "object":
            kind, key = entry.data["object"]["kind"], key_of(entry.data["object"])
            return partial(self._put, kind, key, self._objects[kind].get(key))
        if entry.type == "note":
            return self._restorer(self.notes, entry.data["name"])
        if entry.type == "audit" and entry.data["code"] == DENIED:
            return self._restorer(self.denials, describe_request(entry.data))
        if entry.type in _ACTIONS:
            return partial(setattr, self, "actions", self.actions)
        return lambda: None

    def _put(self, kind: str, key: tuple[str, str], obj: Obj | None) -> None:
        if self._by_node:
            self._by_node.see(self._objects[kind].get(key), obj)
        if obj is None:
            self._objects[kind].pop(key, None)
        else:
            self._objects[kind][key] = obj

    def _restorer(self, store: dict[str, Any], key: str) -> Callable[[], None]:
        return partial(self._store, store, key, store.get(key, _ABSENT))

    def _store(self, store: dict[str, Any], key: str, value: object) -> None:
        if self._by_node:
            self._by_node.forget_answers()
        if value is _ABSENT:
            store.pop(key, None)
        else:
            store[key] = value

    def copy(self) -> "World":
        twin = World()
        twin._objects.update({kind: dict(objects) for kind, objects in self._objects.items()})
        twin.notes, twin.denials = dict(self.notes), dict(self.denials)
        twin.actions = self.actions
        return twin

    def all(self, kind: Kind) -> list[Obj]:
        return list(self._objects[kind.name].values())

    def of_kind(self, name: str) -> list[Obj]:
        return list(self._objects[name].values())

    def get(self, kind: Kind, name: str, namespace: str = "") -> Obj | None:
        return self._objects[kind.name].get((namespace, name))

    def latest(self, obj: Obj) -> Obj | None:
        """What now has this object's kind and name."""
        return self._objects[obj["kind"]].get(key_of(obj))

    def nodes(self) -> dict[str, Obj]:
        return {name_of(node): node for node in self.all(NODE)}

    def size(self) -> int:
        return sum(map(len, self._objects.values()))

    def pods_on(self, node: str) -> list[Obj]:
        return self._index().pods_on(node)

    def findings(
        self, question: Hashable, ask: Callable[[str], T | None], given: object = None
    ) -> Mapping[str, T]:
        """By node, what `ask` finds there.

        It may read only that Node, its machine, the pods on it, the notes, and what is `given`.
        While that stays equal, a question is put again only to the nodes that have changed.
        """
        return self._index().answers(question, ask, given, self.nodes).found

    def summary(
        self,
        question: Hashable,
        ask: Callable[[str], T | None],
        given: object,
        combine: Callable[[Mapping[str, T]], S],
    ) -> S:
        """What `combine` makes of the findings. It runs again only when they have changed."""
        answers = self._index().answers(question, ask, given, self.nodes)
        if answers.summary is None:
            answers.summary = combine(answers.found)
        return cast(S, answers.summary)

    def _index(self) -> ByNode:
        self._by_node = self._by_node or ByNode(self.all(POD))
        return self._by_node

    def machine(self, node: str) -> MachineState | None:
        """The hardware behind a node: its record, or a note of it on an existing cluster."""
        record = self._objects[CONFIG_MAP.name].get(key_of(machine_reference(node)))
        record = record or self.notes.get(notes.machine(node))
        return _machine(tuple(record["data"].items())) if record else None

    def users_labels(self, node: Obj) -> Mapping[str, str]:
        """Those of its labels that a scenario gave it, or all if no scenario brought the node.

        Otherwise an operator could excuse itself by labelling a node as opted out.
        """
        labels, given = labels_of(node), self.notes.get(notes.users_labels(name_of(node)))
        return labels if given is None else {k: v for k, v in labels.items() if given.get(k) == v}


@lru_cache(maxsize=8192)
def _machine(data: tuple[tuple[str, str], ...]) -> MachineState:
    return MachineState.from_config_map({"data": dict(data)})
