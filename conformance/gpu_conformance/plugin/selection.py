"""Choosing among the scenarios, and making the run's plan."""

from collections.abc import Generator

import pytest

from gpu_conformance.checks.catalogue import catalogue
from gpu_conformance.checks.plan import Plan
from gpu_conformance.checks.rules import RULES
from gpu_conformance.plugin.fixture_names import check_fixtures
from gpu_conformance.plugin.markers import SCENARIO, Scenario, check_known, read_scenarios, scales
from gpu_conformance.plugin.run import PLAN_CHANNEL_INPUT, Run
from gpu_conformance.plugin.usage import as_usage_error
from gpu_conformance.report.known_failures import check_ids


class Selection:
    def __init__(self, run: Run) -> None:
        self._run = run
        self._option = run.config.option
        # Set once they have been checked.
        self._scenarios: list[Scenario] | None = None
        self._shards: dict[str, int] = {}

    @pytest.hookimpl(wrapper=True)
    def pytest_collection_modifyitems(self, items: list[pytest.Item]) -> Generator[None]:
        nodes = self._option.nodes
        if not nodes:
            # Without --nodes the scale scenario is dropped, and does not count as left out.
            self._run.config.hook.pytest_deselected(items=list(filter(scales, items)))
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
        self._scenarios = scenarios
        if self._option.shard:
            self._keep_own_shard(items, *self._option.shard)

    def _keep_own_shard(self, items: list[pytest.Item], own: int, count: int) -> None:
        """Neighbours take about as long as each other, so they are dealt out in turn."""
        names = sorted(item.stash[SCENARIO].name for item in items if SCENARIO in item.stash)
        if len(names) < count:
            raise pytest.UsageError(f"--shard: there are only {len(names)} scenarios to deal out")
        self._shards = {name: number % count + 1 for number, name in enumerate(names)}

        def is_own(item: pytest.Item) -> bool:
            return own == (self._shards[item.stash[SCENARIO].name] if SCENARIO in item.stash else 1)

        self._run.config.hook.pytest_deselected(items=[each for each in items if not is_own(each)])
        items[:] = filter(is_own, items)

    # Before xdist's, which tells the controller that the collection is done.
    @pytest.hookimpl(tryfirst=True)
    def pytest_collection_finish(self, session: pytest.Session) -> None:
        # Only now have `--lf` and `--sw` made their choice.
        if self._scenarios is not None:
            self._run.plan = _plan(self._scenarios, session.items, self._shards)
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
            check_known("requirement", id_.upper(), {*RULES, *(each.id.upper() for each in served)})
        for suite in self._option.suite:
            check_known("suite", suite, {each.suite for each in served})
        if listed := self._run.known_failures_file:
            # The catalogue too: one file must serve a run of any one suite.
            check_ids(listed, {*catalogue(), *(each.id for each in served)})


def _plan(scenarios: list[Scenario], items: list[pytest.Item], shards: dict[str, int]) -> Plan:
    selected = {item.stash[SCENARIO].name for item in items if SCENARIO in item.stash}
    served = {id_: each for s in scenarios for id_, each in s.requirements.items()}
    return Plan(
        scenarios=[
            each.planned(each.name in selected, shards.get(each.name)) for each in scenarios
        ],
        own_requirements=[each for id_, each in served.items() if id_ not in catalogue()],
    )
