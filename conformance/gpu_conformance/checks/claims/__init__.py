"""Every claim that a suite can rely on. Each call gives a `Claim` to hand to `expect`."""

# Each module declares its checkers as it is imported.
from gpu_conformance.checks.claims import (  # noqa: F401
    crashes,
    devices,
    effects,
    found_upgrades,
    fresh_install,
    hardware,
    pod_specs,
    rehearsal,
    renderings,
    requests,
    settings,
)
from gpu_conformance.checks.claims.chart import (
    bindings_find_their_accounts,
    installed_in,
    nothing_in_default,
    objects_name_their_namespace,
)
from gpu_conformance.checks.claims.cleanup import operand_is_gone, pools_match_selector
from gpu_conformance.checks.claims.disruption import (
    daemon_sets_kept,
    daemon_sets_untouched,
    drivers_kept,
    old_driver_kept,
    users_marks_kept,
)
from gpu_conformance.checks.claims.drivers import driver_keeps_crashing, drivers_suit_their_nodes
from gpu_conformance.checks.claims.fields import field_has, field_is, field_is_absent, object_count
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
from gpu_conformance.checks.claims.status import (
    admits_trouble,
    says_not_ready,
    says_ready,
    shows_trouble,
)
from gpu_conformance.checks.claims.upgrade import (
    all_nodes_upgraded,
    emptied_first,
    no_node_is_cordoned,
    no_upgrade_under_way,
    ready_again_only_once,
    stays_cordoned,
    was_held_with_mixed_drivers,
    within_limit,
)

__all__ = [
    "admits_trouble",
    "advertises_its_partitioning",
    "all_nodes_upgraded",
    "bindings_find_their_accounts",
    "counts_are_right",
    "daemon_sets_kept",
    "daemon_sets_untouched",
    "driver_is_misscheduled",
    "driver_keeps_crashing",
    "drivers_kept",
    "drivers_suit_their_nodes",
    "emptied_first",
    "field_has",
    "field_is",
    "field_is_absent",
    "gpu_nodes_are_noticed",
    "gpus_untouched",
    "installed_in",
    "no_node_is_cordoned",
    "no_upgrade_under_way",
    "nothing_in_default",
    "object_count",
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
    "users_marks_kept",
    "was_held_with_mixed_drivers",
    "within_limit",
]
