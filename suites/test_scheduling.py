"""R1: every operand runs on just the nodes that it should, and the counts say so."""

import pytest

from gpu_conformance.suite import claims, needs, requirements, topology

pytestmark = [pytest.mark.quick, needs("install-operator")]

TEAM_TAINT = {"key": "team", "value": "research", "effect": "NoSchedule"}


@requirements("SCHED-001")
@topology("four-gpus")
def test_counts_on_four_gpu_nodes(operator, expect):
    operator.install()

    expect.eventually("SCHED-001", claims.counts_are_right(), within="startup")


@requirements("SCHED-001", "SCHED-007")
@topology("two-gpus")
def test_counts_on_two_gpu_nodes_and_under_a_tolerated_taint(cluster, operator, expect):
    operator.install(tolerations=[TEAM_TAINT])
    expect.eventually("SCHED-001", claims.counts_are_right(), within="startup")
    operator.await_ready()

    cluster.gpu_nodes()[1].taint(**TEAM_TAINT)

    expect.eventually("SCHED-007", claims.counts_are_right())


@requirements("SCHED-002", "SCHED-003")
@needs("node-lifecycle")
@topology("two-gpus")
def test_a_node_joins_and_another_leaves(cluster, operator, expect):
    operator.install()
    operator.await_ready()
    first, _ = cluster.gpu_nodes()

    first.leave()
    expect.eventually("SCHED-003", claims.counts_are_right(), claims.says_ready())

    cluster.add_node(like=cluster.gpu_nodes()[0])
    expect.eventually("SCHED-002", claims.counts_are_right(), claims.says_ready())


@requirements("SCHED-004", "SCHED-005")
@topology("two-gpus")
def test_a_node_opts_out_and_back_in(cluster, operator, expect):
    operator.install()
    operator.await_ready()
    node, _ = cluster.gpu_nodes()

    node.opt_out()
    expect.eventually("SCHED-004", claims.counts_are_right())

    node.opt_in()
    expect.eventually("SCHED-005", claims.counts_are_right())


@requirements("SCHED-006", "SCHED-008")
@topology("two-gpus")
def test_taints_under_running_pods(cluster, operator, expect):
    operator.install(default_tolerations=True)
    operator.await_ready()
    first, second = cluster.gpu_nodes()

    first.taint(**cluster.gpu_taint)
    expect.eventually("SCHED-006", claims.counts_are_right())

    if operator.runs("driver", needed_by="SCHED-008"):
        second.taint(**TEAM_TAINT)
        expect.given(claims.driver_is_misscheduled())
        expect.eventually("SCHED-008", claims.shows_trouble(), within="status")


@requirements("SCHED-006")
@needs("driver-pools")
@topology("one-h100")
def test_the_gpu_taint_under_a_driver_resource(cluster, operator, expect):
    cluster.gpu_nodes()[0].taint(**cluster.gpu_taint)
    operator.install(driver_pools=True, default_tolerations=True)
    expect.given(claims.gpu_nodes_are_noticed(), within="startup")

    operator.create_driver({})

    expect.eventually("SCHED-006", claims.counts_are_right(), within="startup")
