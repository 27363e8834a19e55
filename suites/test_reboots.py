"""An upgrade that reboots its nodes does so once for each, in safety, and comes to its end."""

import pytest

from gpu_conformance.suite import UpgradePolicy, claims, needs, provisional, requirements, topology

pytestmark = [needs("simulated-nodes", "reboot"), topology("pair")]


@pytest.fixture
def install(operator):
    def with_reboots(**settings):
        operator.install(upgrades=UpgradePolicy(1, 1), reboots=True, **settings)
        operator.await_ready()

    return with_reboots


def expect_the_end(expect, requirement, version):
    done = (claims.all_nodes_upgraded(version), claims.no_upgrade_under_way())
    expect.eventually(requirement, *done, claims.operands_are_running(), within="startup")


@requirements("BOOT-001")
def test_each_node_reboots_in_turn(install, cluster, operator, expect):
    install()
    rollout = cluster.hold_rollout(steps=["boot"], workloads=True)
    expect.from_now_on("BOOT-001", provisional.each_node_reboots_once(), claims.within_limit(1))

    operator.configure(driver_version=operator.new_version)
    rollout.pass_all()

    expect_the_end(expect, "BOOT-001", operator.new_version)


@requirements("BOOT-002")
@topology("one-h100")
def test_the_operators_own_node_reboots(install, cluster, operator, expect):
    install(operator_on={"kubernetes.io/hostname": cluster.gpu_nodes()[0].name})
    expect.from_now_on("BOOT-002", provisional.each_node_reboots_once())

    operator.configure(driver_version=operator.new_version)

    expect_the_end(expect, "BOOT-002", operator.new_version)


@requirements("BOOT-003")
@needs("metrics-exporter")
@topology("one-h100")
def test_the_spec_is_edited_during_a_reboot(install, cluster, faults, operator, expect):
    install()
    boot = cluster.gpu_nodes()[0].hold("boot")
    operator.configure(driver_version=operator.new_version)
    boot.await_reached()
    faults.rest()

    operator.configure(changed=["metrics-exporter"])
    faults.rest()
    boot.release()

    expect_the_end(expect, "BOOT-003", operator.new_version)


@requirements("BOOT-004")
@topology("tainted")
def test_a_node_under_a_tolerated_taint(install, operator, expect):
    install(tolerations=[{"key": "team", "operator": "Exists"}])
    expect.from_now_on("BOOT-004", provisional.each_node_reboots_once())

    operator.configure(driver_version=operator.new_version)

    expect_the_end(expect, "BOOT-004", operator.new_version)


@requirements("BOOT-005")
@topology("one-h100")
def test_the_operator_is_killed_before_the_reboot(install, cluster, faults, operator, expect):
    install()
    expect.from_now_on("BOOT-005", provisional.each_node_reboots_once())
    stop = cluster.gpu_nodes()[0].hold("stop")
    operator.configure(driver_version=operator.new_version)
    stop.await_reached()
    faults.rest()

    operator.kill()
    faults.rest()
    stop.release()

    expect_the_end(expect, "BOOT-005", operator.new_version)
