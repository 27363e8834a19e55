"""The fixtures that suites use."""

import pytest

from gpu_conformance.cluster import base
from gpu_conformance.plugin.player import PERFORMANCE, STAGE
from gpu_conformance.plugin.selection import SCENARIO
from gpu_conformance.scenario.chart import Chart
from gpu_conformance.scenario.cluster import Cluster
from gpu_conformance.scenario.expect import Expect
from gpu_conformance.scenario.operator import Operator
from gpu_conformance.scenario.scene import Scene


@pytest.fixture
def scene(request: pytest.FixtureRequest) -> Scene:
    """Under the other fixtures; not for suites."""
    stash = request.node.stash
    scenario = stash[SCENARIO]
    implied = {base.FAKE_GPUS} if scenario.topology else set()
    if lack := stash[STAGE].lacks(scenario.needs | implied):
        pytest.skip(lack)
    begun: Scene = stash[PERFORMANCE].begin()
    return begun


@pytest.fixture
def cluster(request: pytest.FixtureRequest, scene: Scene) -> Cluster:
    """The nodes of the scenario's topology."""
    topology = request.node.stash[SCENARIO].topology
    return Cluster(scene, topology.machines() if topology else [])


@pytest.fixture
def operator(scene: Scene, cluster: Cluster) -> Operator:
    """The operator under test, not yet installed."""
    return Operator(scene)


@pytest.fixture
def chart(scene: Scene, cluster: Cluster) -> Chart:
    """The target's chart."""
    return Chart(scene)


@pytest.fixture
def expect(request: pytest.FixtureRequest, scene: Scene) -> Expect:
    """What must be true, under which requirement."""
    return Expect(scene, request.node.stash[SCENARIO].requirements)
