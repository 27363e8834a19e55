"""R2: a DaemonSet that is no longer wanted goes, and no other does."""

import pytest

from gpu_conformance.suite import claims, needs, requirements, topology

pytestmark = [pytest.mark.quick, needs("install-operator")]

EAST = {"region": "east"}
ZONE_A = {"region": "east", "zone": "a"}


@pytest.fixture
def pools(operator, expect):
    """A driver resource that selects every node of the topology, with its pools running."""
    operator.install(driver_pools=True)
    expect.given(claims.gpu_nodes_are_noticed(), within="startup")
    driver = operator.create_driver(EAST)
    driver.await_ready()
    operator.await_ready()
    return driver


@requirements("STALE-001", "STALE-002", "STALE-009")
@topology("two-os-pools")
def test_narrowed_selector_and_widened_again(cluster, pools, expect):
    cluster.gpu_nodes(os="ubuntu24.04")[0].label({"zone": "a"})
    wanted = pools.daemon_sets(os="ubuntu24.04")

    pools.select(ZONE_A)
    expect.eventually("STALE-001", claims.pools_match_selector(pools.name))
    expect.throughout("STALE-002", claims.daemon_sets_kept(wanted))

    pools.select({})
    expect.eventually("STALE-009", claims.pools_match_selector(pools.name))


@requirements("STALE-003")
@topology("small-pools")
def test_selector_matches_nothing(pools, expect):
    pools.select({"region": "nowhere"})

    expect.eventually("STALE-003", claims.pools_match_selector(pools.name))


@requirements("STALE-004")
@needs("node-lifecycle")
@topology("small-pools")
def test_last_node_of_a_pool_leaves(cluster, pools, expect):
    cluster.gpu_nodes(os="ubuntu22.04")[0].leave()

    expect.eventually("STALE-004", claims.pools_match_selector(pools.name))


@requirements("STALE-005", "STALE-006")
@topology("small-pools")
def test_last_node_of_a_pool_changes_os_then_the_resource_is_deleted(cluster, pools, expect):
    cluster.gpu_nodes(os="ubuntu22.04")[0].change_os("24.04")
    expect.eventually("STALE-005", claims.pools_match_selector(pools.name))

    pools.delete()
    expect.eventually("STALE-006", claims.pools_match_selector(pools.name))


@requirements("STALE-007")
@needs("metrics-exporter")
@topology("small-pools")
def test_operand_is_disabled(operator, expect):
    operator.install()
    operator.await_ready()
    others = operator.daemon_sets(but="metrics-exporter")

    operator.configure(disabled=["metrics-exporter"])

    expect.eventually("STALE-007", claims.operand_is_gone("metrics-exporter"))
    expect.throughout("STALE-007", claims.daemon_sets_kept(others))


@requirements("STALE-008")
@topology("small-pools")
def test_selector_is_narrowed_while_the_operator_is_down(cluster, operator, pools, expect):
    cluster.gpu_nodes(os="ubuntu24.04")[0].label({"zone": "a"})
    operator.stop()

    pools.select(ZONE_A)
    operator.start()

    expect.eventually("STALE-008", claims.pools_match_selector(pools.name), within="startup")


@requirements("STALE-009", "STALE-010", "STALE-011")
@topology("two-os-pools")
def test_neighbours_are_untouched(cluster, operator, expect):
    jammy, theirs, noble, _ = cluster.gpu_nodes()
    theirs.label({"region": "west"})
    noble.label({"zone": "a"})
    stranger = cluster.add_strangers_daemon_set()
    expect.from_now_on("STALE-011", claims.daemon_sets_untouched([stranger]))
    operator.install(driver_pools=True)
    expect.given(claims.gpu_nodes_are_noticed(), within="startup")
    neighbour = operator.create_driver({"region": "west"}, name="neighbour")
    neighbour.await_ready()
    expect.from_now_on("STALE-010", claims.daemon_sets_untouched(neighbour.daemon_sets()))
    driver = operator.create_driver(ZONE_A)
    driver.await_ready()

    driver.select(EAST)
    expect.eventually("STALE-009", claims.pools_match_selector(driver.name))

    driver.select(ZONE_A)
    jammy.leave()
    driver.delete()
