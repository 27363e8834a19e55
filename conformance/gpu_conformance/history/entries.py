"""The lines of a scenario's history. `docs/explanation/evidence.md` describes the format."""

from dataclasses import dataclass, field
from typing import Any, Literal

from gpu_conformance.history.actions import Action, action_in
from gpu_conformance.kube.objects import Obj

SCHEMA = 2

EntryType = Literal[
    "object",  # a watch event: object, gone
    "action",  # what the scenario did: an Action
    "preparation",  # an Action that the operator cannot notice, such as a wait
    "aid",  # what the harness did to help things along: text
    "audit",  # a write or a denied request of a ServiceAccount
    "note",  # an observation that is no watch event: name, value
    "beat",  # the canary went round: began
    "gap",  # events may be missing: text
    "mark",  # the start or end of a span
    "expect",  # an Expectation
    "end",  # the scenario is over: trouble, if it was cut short
]


@dataclass(frozen=True, slots=True)
class Entry:
    # Position in order of arrival, from 0 with none left out.
    n: int
    # Seconds since the scenario began.
    t: float
    # The object's resourceVersion; for other entries, the highest seen by then.
    rv: int
    type: EntryType
    data: Obj

    def object_of(self, *kinds: str) -> Obj | None:
        """The object of a watch event, if it is of one of these kinds."""
        is_it = self.type == "object" and self.data["object"]["kind"] in kinds
        return self.data["object"] if is_it else None

    def is_note(self, name: str) -> bool:
        return self.type == "note" and self.data["name"] == name


@dataclass(frozen=True)
class Header:
    scenario: str
    # The vendor's name.
    dialect: str
    # Seconds since the epoch.
    began: float
    # Whether resourceVersions order events across kinds, as they do on a single etcd.
    ordered: bool = True
    schema: int = SCHEMA


Mode = Literal["eventually", "throughout", "once", "at rest"]


@dataclass(frozen=True)
class Expectation:
    requirement: str
    mode: Mode
    checker: str
    arguments: dict[str, Any]
    # The numbers of the entries that open and close its span.
    start: int
    end: int
    # Seconds of a healthy cluster: how long the claim must last, and how long it may take.
    hold: float
    deadline: float


@dataclass
class History:
    header: Header
    entries: list[Entry] = field(default_factory=list)

    def in_order(self) -> list[Entry]:
        """Watches of different kinds overtake each other; this is the order things happened in."""
        if not self.header.ordered:
            return list(self.entries)
        return sorted(self.entries, key=lambda entry: (entry.rv, entry.n))

    def of_type(self, entry_type: EntryType) -> list[Entry]:
        return [entry for entry in self.entries if entry.type == entry_type]

    def actions(self) -> list[Action]:
        return [action_in(e.data) for e in self.entries if e.type in ("action", "preparation")]

    def notes(self, name: str) -> list[Entry]:
        return [entry for entry in self.entries if entry.is_note(name)]

    def expectations(self) -> list[Expectation]:
        return [Expectation(**entry.data) for entry in self.of_type("expect")]
