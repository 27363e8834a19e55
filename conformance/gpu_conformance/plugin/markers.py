"""Reading a test's markers, which make it a scenario."""

import difflib
from collections.abc import Collection
from dataclasses import dataclass

import pytest

from gpu_conformance.checks.catalogue import Requirement, catalogue
from gpu_conformance.checks.plan import PlannedScenario
from gpu_conformance.cluster.topology import Nodes, Topology, load_topology
from gpu_conformance.errors import InputError
from gpu_conformance.plugin.fixture_names import CONTEXT


@dataclass(frozen=True)
class Scenario:
    name: str
    requirements: dict[str, Requirement]
    topology: Nodes | None
    needs: set[str]

    def planned(self, selected: bool = True, shard: int | None = None) -> PlannedScenario:
        return PlannedScenario(
            name=self.name, requirements=[*self.requirements], selected=selected, shard=shard
        )


SCENARIO = pytest.StashKey[Scenario]()


def scales(item: pytest.Item) -> bool:
    return item.get_closest_marker("at_scale") is not None


def read_scenarios(items: list[pytest.Item], nodes: int | None) -> list[Scenario]:
    scenarios: dict[str, Scenario] = {}
    for item in items:
        try:
            if scenario := _read_markers(item, nodes):
                if scenarios.setdefault(scenario.name, scenario) is not scenario:
                    raise InputError(f"another scenario is named {scenario.name} too")
                item.stash[SCENARIO] = scenario
        except InputError as error:
            raise InputError(f"{item.nodeid}: {error}") from None
    return list(scenarios.values())


def _read_markers(item: pytest.Item, nodes: int | None) -> Scenario | None:
    served = [
        _requirement(each) for mark in item.iter_markers("requirements") for each in mark.args
    ]
    if not served:
        if CONTEXT in getattr(item, "fixturenames", ()):
            raise InputError("a scenario needs @requirements(...), or it yields no verdict")
        return None
    needs = {each for mark in item.iter_markers("needs") for each in mark.args}
    named = item.get_closest_marker("topology")
    topology = load_topology(named.args[0], item.path.parent) if named else None
    if isinstance(topology, Topology) and nodes and scales(item):
        topology = topology.grown_to(nodes)
    return Scenario(
        f"{item.path.stem.removeprefix('test_')}.{item.name}",
        {each.id: each for each in served},
        topology,
        needs | {each.feature for each in served if each.feature},
    )


def _requirement(given: str | Requirement) -> Requirement:
    if isinstance(given, str):
        check_known("requirement", given, catalogue())
        return catalogue()[given]
    if given.id in catalogue():
        raise InputError(f"{given.id} is in the catalogue: give your own requirement another id")
    return given


def check_known(what: str, name: str, known: Collection[str]) -> None:
    if name not in known:
        close = difflib.get_close_matches(name, known) or sorted(known)[:20]
        raise InputError(f"no {what} '{name}'; try {', '.join(close)}")
