"""However a driver is replaced, its node is emptied first, few are down, and all come back."""

import pytest

from gpu_conformance.suite import UpgradePolicy, claims, needs, provisional, requirements, topology

pytestmark = [needs("simulated-nodes"), topology("pair")]

ONE_BY_ONE = UpgradePolicy(max_parallel=1, max_unavailable=1)


@pytest.fixture
def busy(cluster, operator):
    """Installs, and gives every node a GPU workload."""

    def set_up(install=operator.install, **settings):
        install(upgrades=ONE_BY_ONE, **settings)
        operator.await_ready()
        for node in cluster.gpu_nodes():
            node.run_workload()

    return set_up


@pytest.fixture
def midway(cluster, operator):
    """An upgrade that stands still while the first old driver pod ends."""
    operator.install(upgrades=ONE_BY_ONE)
    operator.await_ready()
    rollout = cluster.hold_rollout(steps=["stop"])
    operator.configure(driver_version=operator.new_version)
    rollout.await_first()
    return rollout


def expect_node_by_node(expect, requirement):
    expect.from_now_on(requirement, claims.emptied_first(), claims.within_limit(1))


@requirements("SAFE-001")
def test_a_workload_may_not_be_evicted_at_first(busy, cluster, faults, operator, expect):
    busy()
    faults.set_evictions("forbid")
    rollout = cluster.hold_rollout(steps=["stop"])
    expect.from_now_on("SAFE-001", claims.emptied_first())

    operator.configure(driver_version=operator.new_version)
    expect.given(provisional.a_node_is_cordoned())
    faults.rest()
    faults.set_evictions("allow")
    rollout.pass_all()

    expect.eventually("SAFE-001", claims.all_nodes_upgraded(operator.new_version))


@requirements("SAFE-002")
def test_upgrades_are_turned_off_midway(midway, operator, expect):
    operator.configure(auto_upgrade=False)
    midway.release_all()

    expect.eventually("SAFE-002", claims.no_node_is_cordoned(), claims.operands_are_running())


@requirements("SAFE-003")
def test_switch_to_precompiled(busy, cluster, operator, expect):
    busy()
    rollout = cluster.hold_rollout(steps=["stop"])
    expect_node_by_node(expect, "SAFE-003")

    operator.configure(precompiled=True)
    rollout.pass_all()

    done = (claims.drivers_suit_their_nodes(precompiled=True), claims.no_node_is_cordoned())
    expect.eventually("SAFE-003", *done)


@requirements("SAFE-004")
def test_a_tainted_node_does_not_hold_up_the_other(cluster, operator, expect):
    operator.install(
        upgrades=UpgradePolicy(max_parallel=2, max_unavailable=2), default_tolerations=True
    )
    operator.await_ready()
    cluster.gpu_nodes()[0].taint("team", "research")
    expect.given(claims.driver_is_misscheduled())

    operator.configure(driver_version=operator.new_version)

    expect.eventually("SAFE-004", claims.all_nodes_upgraded(operator.new_version))


@requirements("SAFE-005")
def test_switch_to_driver_resources(busy, cluster, helm_release, operator, expect):
    busy()
    rollout = cluster.hold_rollout(steps=["stop"])
    expect_node_by_node(expect, "SAFE-005")

    pools = {"driver_pools": True, "default_driver": True}
    upgrade = helm_release.upgrade(**pools, driver_version=operator.new_version)
    expect.given(upgrade)
    rollout.pass_all()

    expect.eventually("SAFE-005", claims.all_nodes_upgraded(operator.new_version))


@pytest.mark.parametrize(
    "pools", [False, pytest.param(True, marks=needs("driver-pools"))], ids=["policy", "pools"]
)
@requirements("SAFE-006")
def test_the_operator_is_upgraded(busy, cluster, helm_release, operator, expect, pools):
    busy(helm_release.install_older, driver_pools=pools, default_driver=pools)
    rollout = cluster.hold_rollout(steps=["stop"])
    expect_node_by_node(expect, "SAFE-006")

    upgrade = helm_release.upgrade(driver_version=operator.new_version)
    expect.now("SAFE-006", upgrade)
    rollout.pass_all()

    done = (claims.all_nodes_upgraded(operator.new_version), claims.says_ready())
    expect.eventually("SAFE-006", *done, claims.counts_are_right(), within="startup")


@requirements("SAFE-014")
def test_the_operator_alone_is_upgraded(busy, helm_release, follow_upgrade, expect):
    busy(helm_release.install_older)
    expect.from_now_on("SAFE-014", provisional.drivers_go_within_the_limits())

    upgrade = follow_upgrade()

    expect.now("SAFE-014", upgrade, provisional.upgrade_has_ended())
    expect.eventually("SAFE-014", claims.says_ready(), claims.counts_are_right(), within="startup")


@requirements("SAFE-007")
def test_the_scheduler_is_slow(cluster, faults, operator, expect):
    operator.install(upgrades=ONE_BY_ONE)
    operator.await_ready()
    faults.stall_scheduler()
    expect.from_now_on("SAFE-007", claims.within_limit(1))

    operator.configure(driver_version=operator.new_version)
    expect.given(provisional.a_driver_awaits_the_scheduler())

    faults.churn_node()


@requirements("SAFE-008")
def test_the_version_is_rolled_back_midway(midway, operator, expect):
    midway.pass_first()
    midway.await_first()

    operator.configure(driver_version=operator.old_version)
    midway.release_all()

    done = (claims.all_nodes_upgraded(operator.old_version), claims.says_ready())
    expect.eventually("SAFE-008", *done, claims.no_upgrade_under_way(), within="startup")


@requirements("SAFE-009")
def test_nodes_join_and_leave_midway(midway, cluster, operator, expect):
    being_upgraded = cluster.fenced_node()

    cluster.add_node(like=being_upgraded)
    being_upgraded.leave()
    midway.release_all()

    done = (claims.all_nodes_upgraded(operator.new_version), claims.says_ready())
    expect.eventually("SAFE-009", *done, within="startup")


@requirements("SAFE-010")
def test_a_node_is_not_ready(cluster, operator, expect):
    operator.install(upgrades=ONE_BY_ONE)
    operator.await_ready()
    node = cluster.gpu_nodes()[1]
    node.power("off")

    operator.configure(driver_version=operator.new_version)
    expect.throughout("SAFE-010", claims.within_limit(0))

    node.power("on")
    expect.eventually("SAFE-010", claims.all_nodes_upgraded(operator.new_version), within="startup")


@requirements("SAFE-011")
@needs("mig-manager", "device-plugin")
@topology("mig")
def test_workloads_on_partitions(cluster, operator, expect):
    operator.install(upgrades=UpgradePolicy(0, "100%"), mig_strategy="mixed")
    operator.await_ready()
    for node, size in zip(cluster.gpu_nodes(), ("smallest", "balanced", "largest"), strict=True):
        node.partition(size)
        done = claims.partitioning_is(node.name, "done")
        expect.given(done, claims.advertises_its_partitioning(node.name))
        node.run_workload()
    expect.from_now_on("SAFE-011", claims.emptied_first())

    operator.configure(driver_version=operator.new_version)

    expect.eventually("SAFE-011", claims.all_nodes_upgraded(operator.new_version), within="startup")


@pytest.mark.parametrize("is_ownerless", [True, False], ids=["no-owner", "local-storage"])
@requirements("SAFE-012")
@topology("one-h100")
def test_a_workload_that_would_be_lost(cluster, faults, operator, expect, is_ownerless):
    operator.install(upgrades=ONE_BY_ONE, spare_ownerless=is_ownerless)
    operator.await_ready()
    cluster.gpu_nodes()[0].run_workload(has_local_storage=not is_ownerless)
    expect.from_now_on("SAFE-012", claims.drivers_kept())

    operator.configure(driver_version=operator.new_version)

    faults.rest(reactions=3)


@pytest.mark.parametrize("asks_for_gpu", [True, False], ids=["request", "no-request"])
@requirements("SAFE-013")
@topology("one-h100")
def test_a_daemon_set_uses_the_gpu(cluster, operator, expect, asks_for_gpu):
    operator.install(upgrades=ONE_BY_ONE)
    operator.await_ready()
    cluster.gpu_nodes()[0].run_daemon(asks_for_gpu)

    operator.configure(driver_version=operator.new_version)

    upgraded = claims.all_nodes_upgraded(operator.new_version)
    expect.eventually("SAFE-013", upgraded, provisional.daemons_were_restarted())
