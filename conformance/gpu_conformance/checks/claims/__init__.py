"""Every claim that a suite can make. Each call gives a `Claim` to hand to `expect`."""

from gpu_conformance.checks.claims.chart import (
    bindings_find_their_accounts,
    installed_in,
    nothing_in_default,
    objects_name_their_namespace,
)
from gpu_conformance.checks.claims.partitioning import (
    advertises_its_partitioning,
    gpus_untouched,
    partitioning_is,
    product_is_absent,
    product_is_healthy,
    product_marks_trouble,
    product_names_model,
)
from gpu_conformance.checks.claims.placement import (
    counts_are_right,
    driver_is_misscheduled,
    gpu_nodes_are_noticed,
    operands_are_running,
)
from gpu_conformance.checks.claims.stale import (
    daemon_sets_kept,
    daemon_sets_untouched,
    operand_is_gone,
    pools_match_selector,
)
from gpu_conformance.checks.claims.status import says_not_ready, says_ready, shows_trouble
from gpu_conformance.checks.claims.upgrade import (
    all_nodes_upgraded,
    driver_keeps_crashing,
    no_upgrade_under_way,
    old_driver_kept,
    ready_again_only_once,
    stays_cordoned,
    was_held_with_mixed_drivers,
    within_limit,
)

__all__ = [
    "advertises_its_partitioning",
    "all_nodes_upgraded",
    "bindings_find_their_accounts",
    "counts_are_right",
    "daemon_sets_kept",
    "daemon_sets_untouched",
    "driver_is_misscheduled",
    "driver_keeps_crashing",
    "gpu_nodes_are_noticed",
    "gpus_untouched",
    "installed_in",
    "no_upgrade_under_way",
    "nothing_in_default",
    "objects_name_their_namespace",
    "old_driver_kept",
    "operand_is_gone",
    "operands_are_running",
    "partitioning_is",
    "pools_match_selector",
    "product_is_absent",
    "product_is_healthy",
    "product_marks_trouble",
    "product_names_model",
    "ready_again_only_once",
    "says_not_ready",
    "says_ready",
    "shows_trouble",
    "stays_cordoned",
    "was_held_with_mixed_drivers",
    "within_limit",
]
