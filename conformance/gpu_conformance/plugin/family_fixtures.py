"""Fixtures for the bundled suites alone. They are no part of the public surface."""

import pytest

from gpu_conformance.scenario.cluster import Cluster
from gpu_conformance.scenario.mishaps import Mishaps
from gpu_conformance.scenario.release import Release
from gpu_conformance.scenario.scene import Scene
from gpu_conformance.scenario.strangers import Strangers
from gpu_conformance.scenario.sweeps import Sweeps


@pytest.fixture
def helm_release(_release: Release) -> Release:
    """The operator's helm release."""
    return _release


@pytest.fixture
def mishap(scene: Scene, cluster: Cluster) -> Mishaps:
    """What befalls a cluster, or is done to it by hand."""
    return Mishaps(scene)


@pytest.fixture
def strangers(scene: Scene, cluster: Cluster) -> Strangers:
    """Objects that someone else made."""
    return Strangers(scene)


@pytest.fixture
def sweep(scene: Scene, _release: Release) -> Sweeps:
    """Tables of cases, each played in one scenario."""
    return Sweeps(scene, _release)
