"""R3: a rolling driver upgrade keeps to its limits, and the status is not ready until it ends."""

import pytest

from gpu_conformance.suite import UpgradePolicy, claims, needs, requirements, topology

pytestmark = [pytest.mark.quick, needs("install-operator", "hold-points"), topology("three-gpus")]

ONE_BY_ONE = UpgradePolicy(max_parallel=1, max_unavailable="25%")
LIMITS_AND_END = ("UPG-007", "UPG-008", "UPG-009")


def install(operator, upgrades=ONE_BY_ONE, **settings):
    operator.install(upgrades=upgrades, pod_labels={"release": "old"}, **settings)
    operator.await_ready()


def expect_limits(expect, upgrades=ONE_BY_ONE):
    expect.from_now_on("UPG-007", claims.within_limit(upgrades.max_parallel))
    expect.from_now_on("UPG-008", claims.within_limit(upgrades.max_unavailable))


def expect_not_ready_at_each_hold(expect, requirement, rollout, version, driver=None):
    expect.from_now_on(requirement, claims.was_held_with_mixed_drivers(version))
    for _ in rollout:
        expect.eventually(requirement, claims.says_not_ready(driver), within="status")
    expect.eventually("UPG-009", claims.all_nodes_upgraded(version))


@pytest.mark.parametrize(
    ("labels", "once", "held"),
    [
        pytest.param(
            {"release": "old"},
            "UPG-001",
            "UPG-003",
            marks=requirements("UPG-001", "UPG-003"),
            id="version",
        ),
        pytest.param(
            {"release": "new"},
            "UPG-002",
            "UPG-004",
            marks=requirements("UPG-002", "UPG-004"),
            id="version-and-labels",
        ),
    ],
)
@requirements(*LIMITS_AND_END)
def test_policy_is_upgraded(cluster, operator, expect, labels, once, held):
    install(operator)
    rollout = cluster.hold_rollout(workloads=True)
    expect_limits(expect)
    expect.from_now_on(once, claims.ready_again_only_once(operator.new_version))

    operator.configure(driver_version=operator.new_version, pod_labels=labels)

    expect_not_ready_at_each_hold(expect, held, rollout, operator.new_version)
    expect.eventually(once, claims.says_ready())


@requirements("UPG-005", "UPG-006", *LIMITS_AND_END)
def test_driver_resource_is_upgraded(cluster, operator, expect):
    operator.install(upgrades=ONE_BY_ONE, driver_pools=True)
    driver = operator.create_driver({})
    driver.await_ready()
    operator.await_ready()
    rollout = cluster.hold_rollout(workloads=True)
    expect_limits(expect)
    expect.from_now_on("UPG-005", claims.ready_again_only_once(operator.new_version, driver.name))

    driver.upgrade_to(operator.new_version)

    expect_not_ready_at_each_hold(expect, "UPG-006", rollout, operator.new_version, driver.name)
    expect.eventually("UPG-005", claims.says_ready(driver.name))


@requirements("UPG-007", "UPG-009", "UPG-010")
def test_a_cordoned_node_stays_cordoned(cluster, operator, expect):
    install(operator, UpgradePolicy(max_parallel=1, max_unavailable=2))
    cordoned = cluster.gpu_nodes()[1]
    cordoned.cordon()
    rollout = cluster.hold_rollout(steps=["stop"])
    expect.from_now_on("UPG-007", claims.within_limit(1))
    expect.from_now_on("UPG-010", claims.stays_cordoned(cordoned.name))

    operator.configure(driver_version=operator.new_version)
    rollout.pass_all()

    upgraded = claims.all_nodes_upgraded(operator.new_version, cordoned=[cordoned.name])
    expect.eventually("UPG-009", upgraded)
    expect.given(claims.no_upgrade_under_way())


@pytest.mark.parametrize(
    ("requirement", "upgrades"),
    [
        pytest.param(
            "UPG-007", UpgradePolicy(1, "100%"), marks=requirements("UPG-007"), id="parallel"
        ),
        pytest.param(
            "UPG-008", UpgradePolicy(3, "25%"), marks=requirements("UPG-008"), id="unavailable"
        ),
    ],
)
def test_each_limit_holds_by_itself(cluster, operator, expect, requirement, upgrades):
    install(operator, upgrades)
    rollout = cluster.hold_rollout(steps=["stop"])
    expect.from_now_on(requirement, claims.within_limit(1))

    operator.configure(driver_version=operator.new_version)

    rollout.await_first()


@requirements("UPG-011", "UPG-012")
def test_new_driver_never_becomes_ready(cluster, operator, expect):
    install(operator)
    cluster.hold_new_drivers(crash=True)
    rollout = cluster.hold_rollout(steps=["stop"])
    expect.from_now_on("UPG-011", claims.old_driver_kept(on_all_but=1))

    operator.configure(driver_version=operator.new_version)
    rollout.pass_first()
    expect.given(claims.driver_keeps_crashing())

    expect.eventually("UPG-012", claims.says_not_ready(), within="status")


@requirements("UPG-013", *LIMITS_AND_END)
def test_operator_is_killed_midway(cluster, operator, expect):
    install(operator)
    rollout = cluster.hold_rollout(steps=["stop"])
    expect_limits(expect)
    expect.from_now_on("UPG-013", claims.ready_again_only_once(operator.new_version))

    operator.configure(driver_version=operator.new_version)
    for number, _ in enumerate(rollout):
        if number == 1:
            operator.kill()

    expect.eventually("UPG-009", claims.all_nodes_upgraded(operator.new_version), within="startup")
    expect.eventually("UPG-013", claims.says_ready(), within="startup")
