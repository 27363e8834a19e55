"""No resource that the schema accepts crashes the operator, or goes unanswered."""

import pytest

from gpu_conformance.suite import needs, provisional, requirements, topology

# With no pods to wait for, a variant takes the operator one pass.
pytestmark = [needs("simulated-nodes"), topology("tainted")]


@pytest.mark.parametrize(
    "area",
    [
        "containers",
        pytest.param("vms", marks=needs("vm-workloads")),
        pytest.param("pools", marks=needs("driver-pools", "one-policy")),
    ],
)
@requirements("CRASH-001", "CRASH-002")
def test_each_block_is_left_out_emptied_and_switched(sweep, expect, area):
    sweep.absent_blocks(area)

    expect.now("CRASH-002", provisional.every_spec_is_answered())
