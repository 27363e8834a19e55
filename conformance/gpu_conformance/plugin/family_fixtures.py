"""Fixtures for the bundled suites alone. They are no part of the public surface."""

import pytest

from gpu_conformance.scenario.cluster import Cluster
from gpu_conformance.scenario.mishaps import Mishaps
from gpu_conformance.scenario.release import Release
from gpu_conformance.scenario.scene import Scene
from gpu_conformance.scenario.strangers import Strangers
from gpu_conformance.scenario.sweeps import Sweeps


@pytest.fixture
def scene(_gpu_conformance_scene: Scene) -> Scene:
    """The scenario's cluster, target and recorder."""
    return _gpu_conformance_scene


@pytest.fixture
def helm_release(_gpu_conformance_release: Release) -> Release:
    """The operator's helm release."""
    return _gpu_conformance_release


@pytest.fixture
def mishap(_gpu_conformance_scene: Scene, _gpu_conformance_cluster: Cluster) -> Mishaps:
    """What befalls a cluster, or is done to it by hand."""
    return Mishaps(_gpu_conformance_scene)


@pytest.fixture
def strangers(_gpu_conformance_scene: Scene, _gpu_conformance_cluster: Cluster) -> Strangers:
    """Objects that someone else made."""
    return Strangers(_gpu_conformance_scene)


@pytest.fixture
def sweep(_gpu_conformance_scene: Scene, _gpu_conformance_release: Release) -> Sweeps:
    """Tables of cases, each played in one scenario."""
    return Sweeps(_gpu_conformance_scene, _gpu_conformance_release)
