"""Reading the tests' markers, choosing among them, and making the run's plan."""

import difflib
from collections.abc import Collection, Generator
from dataclasses import dataclass

import pytest

from gpu_conformance.checks.catalogue import Requirement, catalogue
from gpu_conformance.checks.plan import Plan, PlannedScenario
from gpu_conformance.cluster.topology import Topology, load_topology
from gpu_conformance.errors import InputError
from gpu_conformance.plugin.fixture_names import SCENE, check_fixtures
from gpu_conformance.plugin.run import PLAN_CHANNEL_INPUT, Run
from gpu_conformance.plugin.usage import as_usage_error
from gpu_conformance.report.known_failures import check_ids


@dataclass(frozen=True)
class Scenario:
    name: str
    requirements: dict[str, Requirement]
    topology: Topology | None
    needs: set[str]

    def planned(self, selected: bool = True) -> PlannedScenario:
        return PlannedScenario(name=self.name, requirements=[*self.requirements], selected=selected)


SCENARIO = pytest.StashKey[Scenario]()


class Selection:
    def __init__(self, run: Run) -> None:
        self._run = run
        self._option = run.config.option

    @pytest.hookimpl(wrapper=True)
    def pytest_collection_modifyitems(self, items: list[pytest.Item]) -> Generator[None]:
        nodes = self._option.nodes
        if not nodes:
            # It has no size then, and no verdict is the weaker for its absence.
            items[:] = [item for item in items if not _scales(item)]
        with as_usage_error():
            scenarios = _read_scenarios(items, nodes)
            self._check_choices(scenarios)
        if self._option.requirement or self._option.suite or self._option.level or nodes:
            unwanted = [item for item in items if not self._is_wanted(item)]
            self._run.config.hook.pytest_deselected(items=unwanted)
            items[:] = filter(self._is_wanted, items)
        yield
        if nodes and not items:
            raise pytest.UsageError(
                "--nodes plays suites/test_scale.py, which this selection leaves out"
            )
        with as_usage_error():
            for item in (each for each in items if SCENARIO in each.stash):
                check_fixtures(item)
        self._run.plan = _plan(scenarios, items)

    # Before xdist's, which tells the controller that the collection is done.
    @pytest.hookimpl(tryfirst=True)
    def pytest_collection_finish(self) -> None:
        if channel := self._run.worker_input.get(PLAN_CHANNEL_INPUT):
            channel.send(self._run.plan and self._run.plan.model_dump_json(by_alias=True))

    def _is_wanted(self, item: pytest.Item) -> bool:
        ids = [each.upper() for each in self._option.requirement]
        suites, level = self._option.suite, self._option.level
        if self._option.nodes and not _scales(item):
            return False
        return SCENARIO in item.stash and any(
            (each.id.upper() in ids or each.suite in suites or not (ids or suites))
            and level in (None, each.level)
            for each in item.stash[SCENARIO].requirements.values()
        )

    def _check_choices(self, scenarios: list[Scenario]) -> None:
        served = [each for scenario in scenarios for each in scenario.requirements.values()]
        for id_ in self._option.requirement:
            _check_known("requirement", id_.upper(), {each.id.upper() for each in served})
        for suite in self._option.suite:
            _check_known("suite", suite, {each.suite for each in served})
        if listed := self._run.known_failures_file:
            # The catalogue too: one file must serve a run of any one suite.
            check_ids(listed, {*catalogue(), *(each.id for each in served)})


def _plan(scenarios: list[Scenario], items: list[pytest.Item]) -> Plan:
    selected = {item.stash[SCENARIO].name for item in items if SCENARIO in item.stash}
    served = {id_: each for s in scenarios for id_, each in s.requirements.items()}
    return Plan(
        scenarios=[each.planned(each.name in selected) for each in scenarios],
        own_requirements=[each for id_, each in served.items() if id_ not in catalogue()],
    )


def _scales(item: pytest.Item) -> bool:
    return item.get_closest_marker("at_scale") is not None


def _read_scenarios(items: list[pytest.Item], nodes: int | None) -> list[Scenario]:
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
        if SCENE in getattr(item, "fixturenames", ()):
            raise InputError("a scenario needs @requirements(...), or it yields no verdict")
        return None
    needs = {each for mark in item.iter_markers("needs") for each in mark.args}
    named = item.get_closest_marker("topology")
    topology = load_topology(named.args[0], item.path.parent) if named else None
    return Scenario(
        f"{item.path.stem.removeprefix('test_')}.{item.name}",
        {each.id: each for each in served},
        topology.grown_to(nodes) if topology and nodes and _scales(item) else topology,
        needs | {each.feature for each in served if each.feature},
    )


def _requirement(given: str | Requirement) -> Requirement:
    if isinstance(given, str):
        _check_known("requirement", given, catalogue())
        return catalogue()[given]
    if given.id in catalogue():
        raise InputError(f"{given.id} is in the catalogue: give your own requirement another id")
    return given


def _check_known(what: str, name: str, known: Collection[str]) -> None:
    if name not in known:
        close = difflib.get_close_matches(name, known) or sorted(known)[:20]
        raise InputError(f"no {what} '{name}'; try {', '.join(close)}")
