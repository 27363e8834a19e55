"""R1, R2 and R3 on as many nodes as `--nodes` gives. They share one slow install."""

import pytest

from gpu_conformance.suite import UpgradePolicy, claims, needs, requirements, topology

pytestmark = [pytest.mark.at_scale, pytest.mark.quick, needs("install-operator", "hold-points")]

A_QUARTER_AT_ONCE = UpgradePolicy(max_parallel=0, max_unavailable="25%")


def install(operator, expect):
    operator.install(upgrades=A_QUARTER_AT_ONCE, driver_pools=True)
    expect.given(claims.gpu_nodes_are_noticed(), within="startup")
    driver = operator.create_driver({})
    expect.eventually("SCHED-001", claims.counts_are_right(), within="startup")
    operator.await_ready()
    return driver


def narrow_and_widen(driver, expect):
    wanted = driver.daemon_sets(os="ubuntu24.04")
    driver.select({"zone": "a"})
    expect.eventually("STALE-001", claims.pools_match_selector(driver.name))
    expect.throughout("STALE-002", claims.daemon_sets_kept(wanted))

    driver.select({})
    expect.eventually("STALE-009", claims.pools_match_selector(driver.name))


def upgrade(cluster, driver, version, expect):
    driver.await_ready()
    first_wave = cluster.hold_old_drivers()
    expect.from_now_on("UPG-008", claims.within_limit(A_QUARTER_AT_ONCE.max_unavailable))
    expect.from_now_on("UPG-005", claims.ready_again_only_once(version, driver.name))

    driver.upgrade_to(version)
    first_wave.await_last_arrival()
    expect.eventually("UPG-006", claims.says_not_ready(driver.name), within="status")

    first_wave.release()
    expect.eventually("UPG-009", claims.all_nodes_upgraded(version))
    expect.eventually("UPG-005", claims.says_ready(driver.name))


@requirements("SCHED-001", "STALE-001", "STALE-002", "STALE-009")
@requirements("UPG-005", "UPG-006", "UPG-008", "UPG-009")
@topology("fleet")
def test_install_clean_up_and_upgrade(cluster, operator, expect):
    driver = install(operator, expect)
    narrow_and_widen(driver, expect)
    upgrade(cluster, driver, operator.new_version, expect)
