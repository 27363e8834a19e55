"""After any order of making, editing and deleting, the operator reaches the declared state."""

import pytest

from gpu_conformance.suite import claims, needs, provisional, requirements, topology

pytestmark = [needs("simulated-nodes"), topology("one-h100")]

WELL = (claims.counts_are_right(), claims.says_ready())


@pytest.fixture
def without_driver(operator, expect):
    operator.install(driver_pools=True)
    expect.given(claims.gpu_nodes_are_noticed(), within="startup")


def deployed(driver):
    return claims.pools_match_selector(driver.name), claims.says_ready(driver.name)


@requirements("CONV-001")
def test_the_rival_of_a_blocked_resource_is_deleted(without_driver, faults, operator, expect):
    first = operator.create_driver({}, name="first")
    first.await_ready()
    second = operator.create_driver({}, name="second")
    expect.given(claims.admits_trouble(second.name))
    faults.rest()

    first.delete()

    expect.eventually("CONV-001", *deployed(second))


@requirements("CONV-002", "CONV-003")
def test_a_node_is_labelled_into_a_selector(without_driver, cluster, faults, operator, expect):
    driver = operator.create_driver({"zone": "a"})
    faults.rest()

    cluster.gpu_nodes()[0].label({"zone": "a"})
    expect.eventually("CONV-002", *deployed(driver))

    driver.delete()
    again = operator.create_driver({"zone": "a"})
    expect.eventually("CONV-003", *deployed(again))


@pytest.mark.parametrize(
    "precompiled",
    [False, pytest.param(True, marks=needs("precompiled"))],
    ids=["plain", "precompiled"],
)
@requirements("CONV-004")
@topology("tainted")
def test_no_node_may_run_an_operand_at_first(cluster, faults, operator, expect, precompiled):
    operator.install(precompiled=precompiled or None, default_tolerations=True)
    expect.given(claims.gpu_nodes_are_noticed(), within="startup")

    expect.from_now_on("CONV-004", provisional.daemon_sets_do_not_churn())
    faults.rest(reactions=2)

    cluster.gpu_nodes()[0].remove_taints()
    expect.eventually("CONV-004", *WELL)


@requirements("CONV-005")
def test_monitoring_without_its_crd(helm_release, expect):
    helm_release.must_offer(service_monitor=True)

    helm_release.install(service_monitor=True)

    expect.eventually("CONV-005", *WELL, within="startup")


@pytest.mark.parametrize("name", [None, "successor"], ids=["same-name", "new-name"])
@requirements("CONV-006")
def test_the_policy_is_deleted_and_made_again(faults, operator, expect, name):
    operator.install()
    operator.await_ready()

    faults.delete_policy()
    faults.copy_policy(name)

    expect.eventually("CONV-006", *WELL, provisional.operands_belong_to_the_policy())


@requirements("CONV-007", "CONV-008", "CONV-009")
def test_daemon_sets_are_deleted_and_edited_by_hand(chart, faults, operator, expect):
    operator.install()
    operator.await_ready()
    expect.throughout("CONV-009", provisional.acts_alone(chart.deployment))

    faults.edit_daemon_sets(image="edited.example/by-hand:1")
    expect.eventually("CONV-008", provisional.edit_is_undone("edited.example/by-hand:1"))

    faults.delete_daemon_sets()
    expect.eventually("CONV-007", *WELL)
