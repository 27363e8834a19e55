"""One GPU is offered several times, as the device plugin's ConfigMap says."""

import pytest

from gpu_conformance.suite import needs, provisional, requirements, topology

pytestmark = [needs("install-operator", "device-plugin", "feature-discovery"), topology("pair")]

FOUR, EIGHT = {"replicas": 4}, {"replicas": 8}


def install(cluster, operator, expect, **entries):
    operator.install(sharing=operator.share_gpus(**entries))
    operator.await_ready()
    return cluster.gpu_nodes()


@pytest.mark.parametrize(
    ("sharing", "requirement"),
    [
        pytest.param(FOUR, "SHARE-001", marks=requirements("SHARE-001"), id="time-slicing"),
        pytest.param(
            FOUR | {"renamed": True}, "SHARE-001", marks=requirements("SHARE-001"), id="renamed"
        ),
        pytest.param(FOUR | {"way": "mps"}, "SHARE-004", marks=requirements("SHARE-004"), id="mps"),
    ],
)
def test_replicas(cluster, operator, expect, sharing, requirement):
    operator.install(sharing=operator.share_gpus(default=sharing))

    nodes = cluster.gpu_nodes()
    shared = (provisional.shares_its_gpus(node.name, sharing) for node in nodes)
    expect.eventually(requirement, *shared, within="startup")

    for _ in range(2):
        nodes[0].run_workload()


@requirements("SHARE-002")
def test_a_configuration_for_each_node(cluster, operator, expect):
    node, other = install(cluster, operator, expect, default=FOUR, many=EIGHT, alone=None)
    expect.given(*(provisional.shares_its_gpus(each.name, FOUR) for each in (node, other)))
    expect.from_now_on("SHARE-002", provisional.shares_its_gpus(other.name, FOUR))

    for entry, sharing in (("many", EIGHT), ("alone", None), (None, FOUR)):
        node.choose_sharing(entry)
        expect.eventually("SHARE-002", provisional.shares_its_gpus(node.name, sharing))


@requirements("SHARE-003")
@needs("simulated-nodes")
def test_an_edited_configuration(cluster, operator, expect):
    nodes = install(cluster, operator, expect, default=FOUR)
    expect.given(*(provisional.shares_its_gpus(node.name, FOUR) for node in nodes))

    operator.share_gpus(default=EIGHT)

    expect.eventually("SHARE-003", *(provisional.shares_its_gpus(n.name, EIGHT) for n in nodes))
