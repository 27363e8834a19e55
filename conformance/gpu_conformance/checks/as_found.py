"""What can be judged of one state of a cluster, be it looked at live or read from a dump."""

from gpu_conformance.checks.claim import Claim
from gpu_conformance.checks.claims import cleanup, partitioning, placement, status


def claims_as_found(now: float) -> dict[str, Claim]:
    """By requirement. `now` is by the API server's clock."""
    return {
        "SCHED-001": placement.counts_are_right(now),
        "SCHED-008": status.admits_misscheduled_driver(now),
        "STALE-001": cleanup.no_daemon_set_is_left("deselected"),
        "STALE-006": cleanup.no_daemon_set_is_left("orphaned"),
        "STALE-007": cleanup.no_daemon_set_is_left("disabled"),
        "MIG-001": partitioning.partitionable_nodes_name_their_gpu(now),
        "MIG-007": partitioning.partitions_are_advertised(now, "single"),
        "MIG-008": partitioning.partitions_are_advertised(now, "mixed"),
        "LIVE-001": status.ready_is_true(now),
        "LIVE-002": status.says_ready_when_all_runs(now),
    }
