"""Choosing among the scenarios, and making the run's plan."""

from collections.abc import Generator

import pytest

from gpu_conformance.checks.catalogue import catalogue
from gpu_conformance.checks.plan import Plan
from gpu_conformance.plugin.fixture_names import check_fixtures
from gpu_conformance.plugin.markers import SCENARIO, Scenario, check_known, read_scenarios, scales
from gpu_conformance.plugin.run import PLAN_CHANNEL_INPUT, Run
from gpu_conformance.plugin.usage import as_usage_error
from gpu_conformance.report.known_failures import check_ids


class Selection:
    def __init__(self, run: Run) -> None:
        self._run = run
        self._option = run.config.option

    @pytest.hookimpl(wrapper=True)
    def pytest_collection_modifyitems(self, items: list[pytest.Item]) -> Generator[None]:
        nodes = self._option.nodes
        if not nodes:
            # Without --nodes the scale scenario is dropped, and does not count as left out.
            items[:] = [item for item in items if not scales(item)]
        with as_usage_error():
            scenarios = read_scenarios(items, nodes)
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
        if self._option.nodes and not scales(item):
            return False
        return SCENARIO in item.stash and any(
            (each.id.upper() in ids or each.suite in suites or not (ids or suites))
            and level in (None, each.level)
            for each in item.stash[SCENARIO].requirements.values()
        )

    def _check_choices(self, scenarios: list[Scenario]) -> None:
        served = [each for scenario in scenarios for each in scenario.requirements.values()]
        for id_ in self._option.requirement:
            check_known("requirement", id_.upper(), {each.id.upper() for each in served})
        for suite in self._option.suite:
            check_known("suite", suite, {each.suite for each in served})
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
