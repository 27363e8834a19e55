"""Removal ends, and takes with it what the operator made."""

import pytest

from gpu_conformance.suite import UpgradePolicy, claims, needs, provisional, requirements, topology

pytestmark = [needs("node-lifecycle"), topology("one-h100")]


@pytest.mark.parametrize(
    "pools", [False, pytest.param(True, marks=needs("driver-pools"))], ids=["policy", "pools"]
)
@requirements("UNIN-001", "UNIN-002")
def test_uninstall(cluster, helm_release, operator, expect, pools):
    operator.install(driver_pools=pools, default_driver=pools)
    operator.await_ready()
    cluster.gpu_nodes()[0].cordon()

    uninstall = helm_release.uninstall()
    leftovers = helm_release.inventory.leftovers()

    expect.now("UNIN-001", uninstall, leftovers)
    expect.eventually("UNIN-002", provisional.no_steering_label_is_left(), within="status")


@requirements("UNIN-003")
def test_uninstall_in_mid_upgrade(cluster, helm_release, operator, expect):
    operator.install(upgrades=UpgradePolicy(), reboots=True)
    operator.await_ready()
    cluster.hold_new_drivers()
    operator.configure(driver_version=operator.new_version)
    expect.given(provisional.a_node_is_cordoned())

    expect.given(helm_release.uninstall())

    expect.eventually("UNIN-003", claims.no_node_is_cordoned(), within="status")


@requirements("UNIN-004")
def test_uninstall_with_the_crds(helm_release, operator, expect):
    helm_release.must_offer(remove_crds=True)
    operator.install(remove_crds=True)
    operator.await_ready()

    uninstall = helm_release.uninstall()

    expect.now("UNIN-004", uninstall, helm_release.inventory.own_crds())
