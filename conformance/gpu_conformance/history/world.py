"""The state of the cluster at one moment, as the entries up to then add up."""

from collections import defaultdict
from collections.abc import Iterable
from typing import Any

from gpu_conformance.history.entries import Entry
from gpu_conformance.kube.kinds import CONFIG_MAP, NODE, Kind
from gpu_conformance.kube.objects import Obj, key_of, name_of
from gpu_conformance.node.machine import MachineState, machine_reference

_DENIED = 403


class World:
    def __init__(self) -> None:
        self._objects: dict[str, dict[tuple[str, str], Obj]] = defaultdict(dict)
        self.notes: dict[str, Any] = {}
        # The first of each distinct request that was forbidden.
        self.denials: dict[str, Entry] = {}

    def apply(self, entry: Entry) -> None:
        if entry.type == "object":
            obj = entry.data["object"]
            if entry.data["gone"]:
                self._objects[obj["kind"]].pop(key_of(obj), None)
            else:
                self._objects[obj["kind"]][key_of(obj)] = obj
        elif entry.type == "note":
            self.notes[entry.data["name"]] = entry.data["value"]
        elif entry.type == "audit" and entry.data["code"] == _DENIED:
            self.denials.setdefault(describe_request(entry.data), entry)

    def copy(self) -> "World":
        twin = World()
        twin._objects.update({kind: dict(objects) for kind, objects in self._objects.items()})
        twin.notes, twin.denials = dict(self.notes), dict(self.denials)
        return twin

    def without_nodes(self, names: Iterable[str]) -> "World":
        twin = self.copy()
        for name in names:
            twin._objects[NODE.name].pop(("", name), None)
        return twin

    def all(self, kind: Kind) -> list[Obj]:
        return list(self._objects[kind.name].values())

    def get(self, kind: Kind, name: str, namespace: str = "") -> Obj | None:
        return self._objects[kind.name].get((namespace, name))

    def nodes(self) -> dict[str, Obj]:
        return {name_of(node): node for node in self.all(NODE)}

    def machine(self, node: str) -> MachineState | None:
        """The hardware behind a node: its record, or a scenario's note of a borrowed node's."""
        record = self._objects[CONFIG_MAP.name].get(key_of(machine_reference(node)))
        record = record or self.notes.get(machine_note(node))
        return MachineState.from_config_map(record) if record else None


def machine_note(node: str) -> str:
    return f"machine {node}"


def describe_request(audit: Obj) -> str:
    where = f" in {audit['namespace']}" if audit["namespace"] else ""
    return f"{audit['user']} to {audit['verb']} {audit['resource']}{where}"
