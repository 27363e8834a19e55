"""All that a suite file imports. `docs/suites.md` describes it."""

from pathlib import Path

import pytest

from gpu_conformance.checks import claims
from gpu_conformance.checks.catalogue import Requirement
from gpu_conformance.dialects.base import UpgradePolicy
from gpu_conformance.scenario.chart import Chart
from gpu_conformance.scenario.cluster import Cluster
from gpu_conformance.scenario.expect import Expect
from gpu_conformance.scenario.operator import Operator

__all__ = [
    "Chart",
    "Cluster",
    "Expect",
    "Operator",
    "Requirement",
    "UpgradePolicy",
    "claims",
    "needs",
    "requirements",
    "topology",
]


def requirements(*served: str | Requirement) -> pytest.MarkDecorator:
    """What the scenario gives a verdict on: ids of the catalogue, or requirements of your own."""
    return pytest.mark.requirements(*served)


def topology(name_or_file: str | Path) -> pytest.MarkDecorator:
    """The scenario's nodes: a bundled topology, or a file relative to the suite's."""
    return pytest.mark.topology(name_or_file)


def needs(*capabilities: str) -> pytest.MarkDecorator:
    """Capabilities of the backend, or operands of the target, without which it is skipped."""
    return pytest.mark.needs(*capabilities)
