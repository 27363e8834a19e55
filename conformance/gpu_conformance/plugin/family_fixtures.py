"""The provisional fixtures, which the bundled suites use and any release may change."""

from collections.abc import Callable, Iterable
from functools import partial

import pytest

from gpu_conformance.checks.claim import Claim
from gpu_conformance.history.actions import Action
from gpu_conformance.scenario import replay as replaying
from gpu_conformance.scenario.api_faults import ApiFaults
from gpu_conformance.scenario.cluster import Cluster
from gpu_conformance.scenario.context import ScenarioContext
from gpu_conformance.scenario.faults import Faults
from gpu_conformance.scenario.foreign_objects import ForeignObjects
from gpu_conformance.scenario.release import Release
from gpu_conformance.scenario.sweeps import Sweeps
from gpu_conformance.scenario.twin.upgrade import upgrade


@pytest.fixture
def context(_gpu_conformance_context: ScenarioContext) -> ScenarioContext:
    """The scenario's cluster, target and recorder."""
    return _gpu_conformance_context


@pytest.fixture
def helm_release(_gpu_conformance_release: Release) -> Release:
    """The operator's helm release."""
    return _gpu_conformance_release


@pytest.fixture
def follow_upgrade(_gpu_conformance_release: Release) -> Callable[[], Claim]:
    """Upgrades the release with no new setting, and waits out whatever that sets off."""
    return partial(upgrade, _gpu_conformance_release, None)


@pytest.fixture
def faults(_gpu_conformance_context: ScenarioContext, _gpu_conformance_cluster: Cluster) -> Faults:
    """What goes wrong in a cluster, or is done to it by hand."""
    return Faults(_gpu_conformance_context)


@pytest.fixture
def api_faults(_gpu_conformance_context: ScenarioContext) -> ApiFaults:
    """What goes wrong between the operator and the API server."""
    return ApiFaults(_gpu_conformance_context)


@pytest.fixture
def foreign_objects(
    _gpu_conformance_context: ScenarioContext, _gpu_conformance_cluster: Cluster
) -> ForeignObjects:
    """Objects that someone else made."""
    return ForeignObjects(_gpu_conformance_context)


@pytest.fixture
def sweep(_gpu_conformance_release: Release) -> Sweeps:
    """Plays a table of cases in one scenario."""
    return Sweeps(_gpu_conformance_release)


@pytest.fixture
def replay(
    request: pytest.FixtureRequest, _gpu_conformance_release: Release
) -> Callable[[Iterable[Action]], None]:
    """Plays a list of actions."""
    return partial(replaying.replay, _gpu_conformance_release.context, request.getfixturevalue)
