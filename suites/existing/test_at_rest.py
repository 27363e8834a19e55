"""What R1, R2 and R4 leave behind on a cluster, read off it without a write."""

import pytest

from gpu_conformance.suite import claims, provisional, requirements


@pytest.mark.quick
@requirements("SCHED-001", "SCHED-008", "STALE-001", "STALE-006", "STALE-007")
@requirements("MIG-001", "MIG-007", "MIG-008")
def test_as_found(installation):
    now = installation.look()

    installation.check("SCHED-001", claims.counts_are_right(now))
    installation.check("SCHED-008", provisional.admits_misscheduled_driver(now))
    installation.check("STALE-001", provisional.no_daemon_set_is_left("deselected"))
    installation.check("STALE-006", provisional.no_daemon_set_is_left("orphaned"))
    installation.check("STALE-007", provisional.no_daemon_set_is_left("disabled"))
    installation.check("MIG-001", provisional.partitionable_nodes_name_their_gpu(now))
    installation.check("MIG-007", provisional.partitions_are_advertised(now, "single"))
    installation.check("MIG-008", provisional.partitions_are_advertised(now, "mixed"))
