"""The scenario that `up` plays."""

from contextlib import suppress

import pytest

from gpu_conformance.errors import Blocked
from gpu_conformance.plugin.pause import await_interrupt, kubeconfig_line
from gpu_conformance.report.text import printable
from gpu_conformance.scenario.context import ScenarioContext
from gpu_conformance.suite import Operator, Requirement, requirements
from gpu_conformance.tools import program

_UP = Requirement("UP", "up", "MUST", "The operator is installed.", "`up` was asked for.")


@requirements(_UP)
def test_up(context: ScenarioContext, operator: Operator) -> None:
    print("installing the operator", flush=True)
    try:
        operator.install()
        operator.await_ready()
        state = "is ready"
    except Blocked as blocked:
        # The user still gets the cluster, to find out what went wrong.
        state = f"is not ready: {printable(str(blocked))}"
    print(f"the operator {state}", kubeconfig_line(context), sep="\n")
    print(f"kubectl is {program('kubectl')}. Ctrl-C removes the cluster.", flush=True)
    with suppress(KeyboardInterrupt):
        await_interrupt()
    pytest.skip("there is nothing to judge")
