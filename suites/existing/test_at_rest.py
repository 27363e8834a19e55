"""What R1, R2 and R4 leave behind on a cluster, read off it without a write."""

import pytest

from gpu_conformance.checks.claims import live
from gpu_conformance.suite import requirements


@pytest.mark.quick
@requirements("SCHED-001", "SCHED-008", "STALE-001", "STALE-006", "STALE-007")
@requirements("MIG-001", "MIG-007", "MIG-008")
def test_as_found(installation):
    now = installation.look()

    installation.check("SCHED-001", live.counts_are_right_at_rest(now))
    installation.check("SCHED-008", live.admits_misscheduled_driver(now))
    installation.check("STALE-001", live.no_pool_is_stale())
    installation.check("STALE-006", live.no_pool_is_orphaned())
    installation.check("STALE-007", live.disabled_operands_are_gone())
    installation.check("MIG-001", live.partitionable_nodes_name_their_gpu(now))
    installation.check("MIG-007", live.partitions_are_advertised(now, "single"))
    installation.check("MIG-008", live.partitions_are_advertised(now, "mixed"))
