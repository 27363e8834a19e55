"""What R1, R2 and R4 leave behind on a cluster, read off it without a write."""

import pytest

from gpu_conformance.suite import requirements


@pytest.mark.quick
@requirements("SCHED-001", "SCHED-008", "STALE-001", "STALE-006", "STALE-007")
@requirements("MIG-001", "MIG-007", "MIG-008")
def test_as_found(installation):
    installation.check_as_found()
