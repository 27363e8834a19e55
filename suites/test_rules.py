"""Situations that give every rule something to judge. They state no expectation of their own."""

import pytest

from gpu_conformance.suite import UpgradePolicy, claims, needs, requirements, topology

pytestmark = needs("simulated-nodes")

AT_REST = [f"RULE-{number:03}" for number in range(6, 14)]


@pytest.mark.parametrize(
    "pools", [False, pytest.param(True, marks=needs("driver-pools"))], ids=["policy", "pools"]
)
@requirements("RULE-001", "RULE-002", "RULE-004", "RULE-005", *AT_REST)
@topology("pair")
def test_an_upgrade_under_workloads(cluster, faults, operator, expect, pools):
    operator.install(upgrades=UpgradePolicy(1, "100%"), driver_pools=pools)
    expect.given(claims.gpu_nodes_are_noticed(), within="startup")
    driver = operator.create_driver({}) if pools else None
    operator.await_ready()
    for node, has_sidecar in zip(cluster.gpu_nodes(), (False, True), strict=True):
        node.label({"team": "research"})
        node.run_workload(has_sidecar_first=has_sidecar)
    rollout = cluster.hold_rollout(steps=["stop"])

    if driver:
        driver.upgrade_to(operator.new_version)
    else:
        operator.configure(driver_version=operator.new_version)

    rollout.await_first()
    faults.outlast_the_status()
    rollout.pass_all()


@requirements("RULE-003")
@needs("feature-discovery", "mig-manager", "device-plugin")
@topology("one-h100")
def test_a_repartition(cluster, faults, operator, expect):
    operator.install(mig_strategy="single")
    operator.await_ready()
    [node] = cluster.gpu_nodes()
    expect.given(claims.partitioning_is(node.name, "done"))
    repartition = node.hold("repartition")

    node.partition("smallest")

    repartition.await_reached()
    faults.rest()
    repartition.release()
    expect.given(claims.partitioning_is(node.name, "done"))


@requirements("RULE-014")
@needs("driver-pools")
@topology("two-zones")
def test_a_long_way_to_the_last_specs(cluster, operator, expect):
    operator.install(driver_pools=True, tolerations=[{"key": "team", "operator": "Exists"}])
    expect.given(claims.gpu_nodes_are_noticed(), within="startup")
    first, *others = cluster.gpu_nodes()
    first.label({"rack": "1"})
    driver = operator.create_driver({"rack": "1"})
    driver.await_ready()

    driver.select({})
    operator.configure(tolerations=[], pod_labels={"team": "research"}, mig_strategy="mixed")
    others[0].leave()
    cluster.add_node(like=first).taint("repair", effect="NoExecute")


@pytest.mark.parametrize("nth", [1, 2, 3])
@requirements("RULE-008", "RULE-009")
@topology("one-h100")
def test_a_write_to_a_node_fails_in_an_upgrade(operator, api_faults, faults, nth):
    operator.install(upgrades=UpgradePolicy(1, "100%"))
    operator.await_ready()
    api_faults.fail_write(500, nth, "nodes")

    operator.configure(driver_version=operator.new_version)

    faults.settle()


@requirements("RULE-008", "RULE-009")
@topology("one-h100")
def test_news_of_nodes_comes_late_in_an_upgrade(operator, api_faults, faults):
    operator.install(upgrades=UpgradePolicy(1, "100%"))
    operator.await_ready()
    api_faults.delay_watches("nodes")

    operator.configure(driver_version=operator.new_version)

    faults.settle()
    api_faults.restore()


@requirements("RULE-006")
@needs("precompiled")
@topology("pair")
def test_a_node_is_off_at_the_switch_to_precompiled(cluster, operator, faults):
    operator.install(upgrades=UpgradePolicy(2, "100%"))
    operator.await_ready()
    cluster.gpu_nodes()[0].power("off")

    operator.configure(precompiled=True)

    faults.settle()


@requirements("RULE-007")
@needs("driver-pools")
@topology("one-h100")
def test_the_driver_is_turned_off_after_its_last_resource_has_gone(operator, expect):
    operator.install(driver_pools=True)
    expect.given(claims.gpu_nodes_are_noticed(), within="startup")
    driver = operator.create_driver({})
    driver.await_ready()

    driver.delete()
    operator.configure(disabled=["driver"])
