"""The scenario that `explore` plays first. No search begins unless it gets a verdict."""

from gpu_conformance.explore.steps import TOPOLOGY
from gpu_conformance.scenario.faults import Faults
from gpu_conformance.suite import Operator, requirements, topology


@requirements("RULE-006")
@topology(TOPOLOGY)
def test_a_plain_install(operator: Operator, faults: Faults) -> None:
    operator.install()
    faults.settle()
