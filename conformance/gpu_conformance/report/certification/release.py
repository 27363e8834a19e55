"""What each release of the harness knows of its own suites: `releases/VERSION.json`.

A bundle is held against the file of the release that made it, never against its own plan. So a
released version's file never changes. `python -m gpu_conformance.cli.regenerate` writes it.
"""

from collections import Counter
from collections.abc import Collection
from pathlib import Path
from typing import Literal

from packaging.version import Version
from pydantic import BaseModel, Field

from gpu_conformance.errors import InputError
from gpu_conformance.history import actions, notes
from gpu_conformance.history.entries import History
from gpu_conformance.report.document import Grade

CORE = "core"
FOLDER = Path(__file__).with_name("releases")

# How many holds a rollout has is up to the operator, and how many nodes to the cluster.
_Per = Literal["one per hold", "one per probe", "one per pod with a GPU"]
Count = int | _Per
_BY_NODE: dict[str, _Per] = {
    "labels_name_the_gpus": "one per probe",
    "labels_describe_the_gpus": "one per probe",
    "resources_are_the_gpus": "one per probe",
    "pod_sees_what_it_asked_for": "one per pod with a GPU",
}


class KnownRequirement(BaseModel):
    profile: str
    grades: list[Grade]
    # It is demanded only of a vendor whose API promises this.
    promise: str | None = None


class KnownInvariant(BaseModel):
    checker: str
    # Every run on one of these records it. Any other run records it in all scenarios or in none.
    backends: list[str] = []


# The file of 0.2.0 was released before such files listed their invariants.
_INVARIANTS_OF_0_2_0 = {
    "CRASH-001": KnownInvariant(checker="never_crashes"),
    "RBAC-001": KnownInvariant(checker="no_request_is_denied"),
    "RBAC-002": KnownInvariant(checker="no_event_is_denied"),
    "OWN-001": KnownInvariant(checker="writes_only_its_own"),
    "LOAD-001": KnownInvariant(checker="rests_once_settled"),
    "DISR-001": KnownInvariant(checker="evicts_only_for_need"),
}


class KnownScenario(BaseModel):
    requirements: list[str]
    # It is played only for a target that declares them all.
    features: list[str]
    # And only for a vendor whose API promises these.
    promises: list[str] = []
    grades: list[Grade]
    # A hash of its file's `expect` calls, which shows when `expectations` is out of date.
    source: str
    # By "requirement mode checker".
    expectations: dict[str, Count]

    def missing_from(self, history: History) -> list[str]:
        found = _expectations(history)
        wanted = {
            key: count if isinstance(count, int) else max(_occasions(history, count), 1)
            for key, count in self.expectations.items()
        }
        return [key for key, count in wanted.items() if found[key] < count]


class Release(BaseModel):
    schema_version: Literal[1] = Field(default=1, alias="schema")
    # The MUST requirements.
    requirements: dict[str, KnownRequirement] = {}
    # The rules: what each scenario that installs an operator records beside its own expectations.
    invariants: dict[str, KnownInvariant] = {}
    scenarios: dict[str, KnownScenario] = {}

    @staticmethod
    def versions() -> list[str]:
        return sorted((path.stem for path in FOLDER.glob("*.json")), key=Version)

    @classmethod
    def named(cls, version: str) -> "Release":
        if version not in cls.versions():
            raise InputError(
                f"this harness knows the suites of {', '.join(cls.versions())}, and not those of "
                f"{version[:40]}: upgrade gpu-operator-conformance"
            )
        release = cls.model_validate_json((FOLDER / f"{version}.json").read_bytes())
        if version == "0.2.0":
            release.invariants = dict(_INVARIANTS_OF_0_2_0)
        return release

    def profiles(self) -> list[str]:
        return list(dict.fromkeys([CORE, *(each.profile for each in self.requirements.values())]))

    def profile_of(self, requirement: str) -> str | None:
        return self.requirements[requirement].profile if requirement in self.requirements else None

    def demands(self, profile: str, grade: Grade, offers: Collection[str]) -> dict[str, list[str]]:
        """The requirements of a profile, each with the scenarios that must bear it out.

        `offers` has the target's features, and the promises of its vendor's API.
        """
        playable = {
            name: scenario
            for name, scenario in self.scenarios.items()
            if grade in scenario.grades
            and {*scenario.features, *scenario.promises} <= {*offers, profile}
        }
        demands = {
            id_: [name for name, scenario in playable.items() if id_ in scenario.requirements]
            for id_, each in self.requirements.items()
            if each.profile == profile and grade in each.grades and each.promise in (None, *offers)
        }
        return {id_: scenarios for id_, scenarios in demands.items() if scenarios}


def expectations_to_demand(history: History) -> dict[str, Count]:
    """From a history in which the scenario was played in full."""
    holds = _occasions(history, "one per hold")
    return {
        key: _BY_NODE.get(key.split()[-1]) or ("one per hold" if count == holds > 1 else count)
        for key, count in sorted(_expectations(history).items())
    }


def _expectations(history: History) -> Counter[str]:
    """The same one twice counts once."""
    distinct = {repr(each): each for each in history.expectations()}.values()
    return Counter(f"{each.requirement} {each.mode} {each.checker}" for each in distinct)


def _occasions(history: History, per: _Per) -> int:
    if per == "one per hold":
        return sum(isinstance(each, actions.ReachHold) for each in history.actions())
    prefix = notes.gpu_inventory("") if per == "one per probe" else notes.gpu_allocation("")
    return sum(entry.data["name"].startswith(prefix) for entry in history.of_type("note"))
