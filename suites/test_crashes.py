"""No resource that the schema accepts crashes the operator, or goes unanswered."""

import pytest

from gpu_conformance.suite import needs, provisional, requirements, topology

# With no pods to wait for, a variant takes the operator one pass.
pytestmark = [needs("simulated-nodes"), topology("tainted")]


@pytest.mark.parametrize(
    ("area", "part", "parts"),
    [
        *(pytest.param("containers", n, 3, id=f"containers-{n + 1}") for n in range(3)),
        pytest.param("vms", 0, 1, marks=needs("vm-workloads"), id="vms"),
        pytest.param("pools", 0, 1, marks=needs("driver-pools", "one-policy"), id="pools"),
    ],
)
@requirements("CRASH-001", "CRASH-002")
def test_each_block_is_left_out_emptied_and_switched(sweep, expect, area, part, parts):
    sweep.absent_blocks(area, part, parts)

    expect.now("CRASH-002", provisional.every_spec_is_answered())
