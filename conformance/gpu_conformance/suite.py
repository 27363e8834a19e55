"""All that a suite file imports. `docs/reference/suites.md` describes it."""

from pathlib import Path
from types import SimpleNamespace

import pytest

from gpu_conformance.checks import claims
from gpu_conformance.checks.catalogue import Requirement
from gpu_conformance.checks.claim import CHECKERS
from gpu_conformance.fleet.model import UpgradePolicy
from gpu_conformance.scenario.chart import Chart
from gpu_conformance.scenario.cluster import Cluster
from gpu_conformance.scenario.expect import Expect
from gpu_conformance.scenario.objects import Objects
from gpu_conformance.scenario.operator import Operator

__all__ = [
    "Chart",
    "Cluster",
    "Expect",
    "Objects",
    "Operator",
    "Requirement",
    "UpgradePolicy",
    "claims",
    "needs",
    "provisional",
    "requirements",
    "topology",
]

# The claims that `claims` does not list. The bundled suites use them, and any release may change
# them, as it may the fixtures, calls and settings that `docs/reference/suites.md` does not list.
_MAKERS = {each.make.__name__: each.make for each in CHECKERS.values()}
provisional = SimpleNamespace(**{k: v for k, v in _MAKERS.items() if k not in claims.__all__})


def requirements(*served: str | Requirement) -> pytest.MarkDecorator:
    """What the scenario gives a verdict on: ids of the catalogue, or requirements of your own."""
    return pytest.mark.requirements(*served)


def topology(name_or_file: str | Path) -> pytest.MarkDecorator:
    """The scenario's nodes: a bundled topology, or a file relative to the suite's."""
    return pytest.mark.topology(name_or_file)


def needs(*capabilities: str) -> pytest.MarkDecorator:
    """Capabilities of the backend, or operands of the target, without which it is skipped."""
    return pytest.mark.needs(*capabilities)
