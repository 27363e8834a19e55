"""Upgrades and reboots on real nodes, which cannot be held still as simulated ones are."""

import pytest

from gpu_conformance.suite import UpgradePolicy, claims, needs, provisional, requirements, topology

pytestmark = needs("install-operator")


@pytest.mark.parametrize(
    ("sort", "release", "once"),
    [
        pytest.param("version", "old", "UPG-001", marks=requirements("UPG-001"), id="version"),
        pytest.param(
            "version and labels", "new", "UPG-002", marks=requirements("UPG-002"), id="and-labels"
        ),
    ],
)
@requirements("UPG-007", "UPG-008", "UPG-009")
@needs("driver-versions")
@topology("three-gpus")
def test_real_upgrade(operator, installation, expect, sort, release, once):
    operator.install(upgrades=UpgradePolicy(), pod_labels={"release": "old"})
    operator.await_ready()
    expect.from_now_on(once, provisional.upgrades_turn_ready_once(sort, *installation.status_times))
    expect.from_now_on("UPG-007", provisional.upgrades_keep_their_limit("parallel"))
    expect.from_now_on("UPG-008", provisional.upgrades_keep_their_limit("unavailable"))

    operator.configure(driver_version=operator.new_version, pod_labels={"release": release})
    installation.await_drivers(operator.new_version)

    expect.eventually("UPG-009", claims.all_nodes_upgraded(operator.new_version))
    expect.eventually(once, claims.says_ready(), within="startup")


@requirements("SCHED-001")
@needs("reboot")
@topology("one-h100")
def test_operands_return_after_a_reboot(cluster, operator, expect):
    operator.install()
    operator.await_ready()

    cluster.gpu_nodes()[0].reboot()

    expect.eventually("SCHED-001", claims.counts_are_right(), within="startup")


@requirements("MIG-001", "MIG-007")
@needs("reboot", "feature-discovery", "mig-manager", "device-plugin")
@topology("one-h100")
def test_partitions_return_after_a_reboot(cluster, operator, expect):
    operator.install(mig_strategy="single")
    operator.await_ready()
    [node] = cluster.gpu_nodes()
    partitioned = (
        claims.partitioning_is(node.name, "done"),
        claims.advertises_its_partitioning(node.name),
    )
    node.partition("smallest")
    expect.given(*partitioned)
    expect.from_now_on("MIG-001", claims.product_names_model(node.name))

    node.reboot()

    expect.eventually("MIG-007", *partitioned, within="startup")
