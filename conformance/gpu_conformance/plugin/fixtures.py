"""The fixtures that suites use, and which scenarios a backend leaves out."""

from collections.abc import Generator
from pathlib import Path

import pytest

from gpu_conformance.cluster import base
from gpu_conformance.fleet.promises import lack_of
from gpu_conformance.kube.guard import Unavailable
from gpu_conformance.node.probe import PROBES
from gpu_conformance.paths import bundled
from gpu_conformance.plugin.backends.existing import OWN_OPTIONS
from gpu_conformance.plugin.fixture_names import CLUSTER, INSTALLATION
from gpu_conformance.plugin.markers import SCENARIO
from gpu_conformance.plugin.scenarios import SCENARIO_RUN, WORKER_CLUSTER
from gpu_conformance.scenario.chart import Chart
from gpu_conformance.scenario.cluster import Cluster
from gpu_conformance.scenario.context import ScenarioContext
from gpu_conformance.scenario.existing_nodes import ExistingNodes
from gpu_conformance.scenario.expect import Expect
from gpu_conformance.scenario.given_nodes import cluster_for
from gpu_conformance.scenario.installation import Installation
from gpu_conformance.scenario.objects import Objects
from gpu_conformance.scenario.operator import Operator
from gpu_conformance.scenario.release import Release

# These scenarios are collected only for an existing cluster.
_FOR_EXISTING = bundled("suites", "existing")
_FOR_WATCH = _FOR_EXISTING / "test_watched.py"


def pytest_sessionstart(session: pytest.Session) -> None:
    given = [name for name in OWN_OPTIONS if session.config.getoption(f"--{name}")]
    if given and session.config.option.backend != "existing":
        raise pytest.UsageError(f"--{given[0]} is for --backend existing")


def pytest_ignore_collect(collection_path: Path, config: pytest.Config) -> bool | None:
    if config.option.watch:
        return (collection_path.is_file() and collection_path != _FOR_WATCH) or None
    is_foreign = collection_path == _FOR_EXISTING and config.option.backend != "existing"
    return is_foreign or collection_path == _FOR_WATCH or None


# Inside that of `plugin.scenarios`, which puts a skip on record.
@pytest.hookimpl(wrapper=True, trylast=True, specname="pytest_runtest_setup")
def pytest_skip_in_setup() -> Generator[None]:
    return (yield from _skip_if_unavailable())


@pytest.hookimpl(wrapper=True, trylast=True, specname="pytest_runtest_call")
def pytest_skip_in_call() -> Generator[None]:
    return (yield from _skip_if_unavailable())


def _skip_if_unavailable() -> Generator[None]:
    try:
        return (yield)
    except Unavailable as lack:
        pytest.skip(str(lack))


@pytest.fixture
def _gpu_conformance_context(request: pytest.FixtureRequest) -> ScenarioContext:
    stash = request.node.stash
    scenario = stash[SCENARIO]
    needs = set(scenario.needs)
    asked = request.fixturenames
    if CLUSTER not in asked and INSTALLATION in asked:
        # A scenario that only looks skips a missing feature's requirements one by one.
        needs -= {each.feature for each in scenario.requirements.values()} - {PROBES}
    elif scenario.topology:
        needs.add(
            base.FAKE_GPUS if stash[WORKER_CLUSTER].backend.own_nodes is None else base.INSTALL
        )
    promises = {None, *stash[WORKER_CLUSTER].target.vendor.promises}
    meaningless = [each for each in scenario.requirements.values() if each.promise not in promises]
    if len(meaningless) == len(scenario.requirements):
        needs |= {str(each.promise) for each in meaningless}
    if lack := stash[WORKER_CLUSTER].lacks(needs):
        pytest.skip(lack)
    from_older = "operator-upgrade" in needs and "helm_release" in asked
    begun: ScenarioContext = stash[SCENARIO_RUN].begin(from_older)
    for each in meaningless:
        begun.skip(each.id, lack_of(str(each.promise)), for_good=True)
    return begun


@pytest.fixture
def _gpu_conformance_cluster(
    request: pytest.FixtureRequest, _gpu_conformance_context: ScenarioContext
) -> Cluster:
    context = _gpu_conformance_context
    scenario = request.node.stash[SCENARIO]
    if context.backend.own_nodes is not None:
        machines = scenario.topology.machines(context.vendor) if scenario.topology else []
        return ExistingNodes(context, machines, "mig" in scenario.needs)
    return cluster_for(context, scenario.topology, bool({"mig", "mig-manager"} & scenario.needs))


@pytest.fixture
def _gpu_conformance_installation(
    request: pytest.FixtureRequest, _gpu_conformance_context: ScenarioContext
) -> Installation:
    scenario = request.node.stash[SCENARIO]
    return Installation(_gpu_conformance_context, scenario.topology, scenario.requirements)


@pytest.fixture
def _gpu_conformance_release(
    _gpu_conformance_context: ScenarioContext, _gpu_conformance_cluster: Cluster
) -> Release:
    return Release(_gpu_conformance_context)


@pytest.fixture
def cluster(_gpu_conformance_cluster: Cluster) -> Cluster:
    """The nodes of the scenario's topology."""
    return _gpu_conformance_cluster


@pytest.fixture
def installation(_gpu_conformance_installation: Installation) -> Installation:
    """The operator that the cluster has; for the bundled suites alone."""
    return _gpu_conformance_installation


@pytest.fixture
def operator(_gpu_conformance_release: Release) -> Operator:
    """The operator under test, not yet installed."""
    return Operator(_gpu_conformance_release)


@pytest.fixture
def chart(_gpu_conformance_context: ScenarioContext, _gpu_conformance_cluster: Cluster) -> Chart:
    """The target's chart."""
    context = _gpu_conformance_context
    if context.backend.has_operator:
        raise Unavailable("needs the chart, but this run did not install the operator")
    return Chart(context)


@pytest.fixture
def objects(request: pytest.FixtureRequest, _gpu_conformance_context: ScenarioContext) -> Objects:
    """Any object of the cluster."""
    return Objects(_gpu_conformance_context, request.path.parent)


@pytest.fixture
def expect(request: pytest.FixtureRequest, _gpu_conformance_context: ScenarioContext) -> Expect:
    """What must be true, under which requirement."""
    return Expect(_gpu_conformance_context, request.node.stash[SCENARIO].requirements)
