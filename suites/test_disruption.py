"""A change that leaves a node's driver the same costs that node no workload."""

import pytest

from gpu_conformance.suite import UpgradePolicy, claims, needs, provisional, requirements, topology

pytestmark = [needs("simulated-nodes"), topology("one-h100")]


@pytest.fixture
def node(cluster, operator):
    """The one GPU node, with a workload that an upgrade could evict."""
    operator.install(upgrades=UpgradePolicy(max_parallel=0, max_unavailable="100%"))
    operator.await_ready()
    (node,) = cluster.gpu_nodes()
    node.run_workload()
    return node


@requirements("DISR-001")
def test_the_drivers_pod_gets_a_label(node, faults, operator, expect):
    operator.configure(pod_labels={"team": "research"})
    faults.rest()

    operator.await_ready()


@requirements("DISR-001")
@needs("driver-pools")
def test_the_drivers_selector_is_widened(cluster, faults, operator, expect):
    operator.install(driver_pools=True, upgrades=UpgradePolicy(0, "100%"))
    expect.given(claims.gpu_nodes_are_noticed(), within="startup")
    (node,) = cluster.gpu_nodes()
    node.label({"rack": "1"})
    driver = operator.create_driver({"rack": "1"})
    operator.await_ready()
    node.run_workload()

    driver.select({})
    faults.rest()

    operator.await_ready()


@requirements("DISR-002")
@needs("metrics-exporter")
def test_changes_that_do_not_concern_the_driver(node, cluster, helm_release, operator, expect):
    expect.from_now_on("DISR-002", claims.drivers_kept())

    node.label({"team": "research"})
    cluster.add_node(like=node)
    operator.configure(changed=["metrics-exporter"])
    expect.given(helm_release.upgrade())
    operator.kill()
    operator.configure(disabled=["metrics-exporter"])

    # It shows that the new process is at work.
    expect.eventually("DISR-002", claims.operand_is_gone("metrics-exporter"), within="startup")


@requirements("DISR-003")
def test_nodes_of_another_system_join(node, cluster, faults, operator, expect):
    expect.from_now_on("DISR-003", provisional.driver_images_kept())

    # Several, because an operator may go by whichever node it happens to list first.
    for _ in range(4):
        cluster.add_node(like=node, os_version="22.04")

    expect.given(claims.gpu_nodes_are_noticed())
    # That order may differ from pass to pass, so it gets more of them.
    for switch in ("disabled", "enabled") * 2:
        operator.configure(**{switch: ["metrics-exporter"]})
        faults.rest()


@requirements("DISR-004")
def test_the_gpu_label_lapses(node, faults, operator, expect):
    node.label({"team": "research"})
    if operator.promises("opt-outs"):
        node.opt_out("metrics-exporter")
    expect.from_now_on("DISR-004", claims.drivers_kept())

    bring_back = node.lose_gpu_label()
    faults.rest()
    bring_back()

    expect.eventually("DISR-004", claims.users_marks_kept(), within="status")
