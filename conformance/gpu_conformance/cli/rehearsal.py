"""The scenarios that `rehearse` plays."""

import pytest

from gpu_conformance.checks.claims.rehearsal import drivers_go_within_the_limits, upgrade_has_ended
from gpu_conformance.plugin.stash import SNAPSHOT
from gpu_conformance.scenario.api_faults import ApiFaults
from gpu_conformance.scenario.release import Release
from gpu_conformance.scenario.twin import Twin
from gpu_conformance.scenario.twin.upgrade import upgrade
from gpu_conformance.suite import Expect, Requirement, needs, requirements

_ASKED = "A rehearsal was asked for."
_ENDS = Requirement(
    "REHEARSE-001",
    "rehearsal",
    "MUST",
    "The upgrade ends: helm succeeds, every operand runs, and no node waits or stays fenced off.",
    _ASKED,
)
_LIMITS = Requirement(
    "REHEARSE-002",
    "rehearsal",
    "MUST",
    "No more nodes are without their driver at once than the upgrade policy allows.",
    _ASKED,
)


@pytest.mark.parametrize("delayed", [False, True], ids=["as-it-comes", "node-writes-delayed"])
@requirements(_ENDS, _LIMITS)
@needs("operator-upgrade")
def test_upgrade(
    pytestconfig: pytest.Config, helm_release: Release, expect: Expect, delayed: bool
) -> None:
    context = helm_release.context
    delaying = ApiFaults(context) if delayed else None
    Twin(helm_release, pytestconfig.stash[SNAPSHOT], pytestconfig.option.all_nodes).build()
    if any(node.runs() for node in context.state().gpu_nodes):
        expect.from_now_on(_LIMITS.id, drivers_go_within_the_limits())
    else:
        context.skip(_LIMITS.id, "needs a driver of the operator's, and there is none")

    succeeded = upgrade(helm_release, delaying)

    expect.now(_ENDS.id, succeeded, upgrade_has_ended())
