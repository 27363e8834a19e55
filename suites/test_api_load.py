"""Writes follow what changed, not the clock, the cluster's size or unrelated events."""

import pytest

from gpu_conformance.suite import claims, needs, provisional, requirements, topology

pytestmark = [needs("node-lifecycle"), topology("pair")]


@pytest.mark.parametrize(
    "pools", [False, pytest.param(True, marks=needs("driver-pools"))], ids=["policy", "pools"]
)
@requirements("LOAD-001", "LOAD-002", "LOAD-003")
def test_a_settled_cluster(cluster, faults, operator, expect, pools):
    operator.install(driver_pools=pools, default_driver=pools)
    operator.await_ready()
    node, other = cluster.gpu_nodes()
    faults.rest(reactions=5)

    node.label({"team": "research"})
    expect.throughout("LOAD-002", provisional.nothing_is_written())

    # The first may wake a controller that still owes the other nodes a label.
    cluster.add_node(like=node)
    expect.given(claims.counts_are_right())
    faults.rest()
    cluster.add_node(like=node)
    expect.eventually("LOAD-003", claims.counts_are_right())
    expect.throughout("LOAD-003", provisional.nodes_are_not_written([node.name, other.name]))
