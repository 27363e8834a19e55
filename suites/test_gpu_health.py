"""A GPU in trouble is withdrawn whole, and nothing else is."""

import pytest

from gpu_conformance.suite import claims, needs, provisional, requirements, topology

pytestmark = [needs("install-operator", "device-plugin", "fake-gpus"), topology("two-by-two")]


def offers(node, amount):
    return provisional.offers_devices(node.name, amount, amount)


@requirements("HEALTH-001", "HEALTH-003", "HEALTH-004", "HEALTH-005")
@needs("reboot")
def test_whole_gpus(cluster, operator, expect):
    operator.install(sharing="")
    operator.await_ready()
    node, other = cluster.gpu_nodes()
    expect.given(offers(node, 2), offers(other, 2))
    expect.from_now_on("HEALTH-001", offers(other, 2))

    node.fail_gpu("application-xid", gpu=0)
    expect.throughout("HEALTH-004", offers(node, 2))

    node.fail_gpu("xid", gpu=0)
    expect.eventually("HEALTH-001", offers(node, 1))

    node.repair_gpus()
    expect.eventually("HEALTH-003", offers(node, 2), within="startup")

    node.fail_gpu("lost", gpu=1)
    expect.eventually("HEALTH-005", provisional.offers_devices(node.name, 0, 1))


@pytest.mark.parametrize(
    "divided_into",
    [
        pytest.param("replicas", marks=needs("sharing")),
        pytest.param("instances", marks=needs("mig", "mig-manager")),
    ],
)
@requirements("HEALTH-002")
def test_a_divided_gpu(cluster, operator, expect, divided_into):
    node, _ = cluster.gpu_nodes()
    if divided_into == "replicas":
        operator.install(sharing=operator.share_gpus(default={"replicas": 4}))
        operator.await_ready()
        expect.given(offers(node, 8))
    else:
        operator.install(mig_strategy="single")
        operator.await_ready()
        node.partition("smallest")
        expect.given(claims.advertises_its_partitioning(node.name), claims.operands_are_running())
    of_one_gpu = node.devices() // 2

    node.fail_gpu("xid", gpu=1)

    expect.eventually("HEALTH-002", offers(node, of_one_gpu))
