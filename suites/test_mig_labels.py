"""R4: a node keeps naming its GPU, and advertises what its partitioning gives."""

import pytest

from gpu_conformance.suite import claims, needs, provisional, requirements, topology

pytestmark = [
    pytest.mark.quick,
    needs("install-operator", "feature-discovery", "mig-manager", "device-plugin"),
]


def install(cluster, operator, expect, strategy="single"):
    operator.install(mig_strategy=strategy)
    operator.await_ready()
    for node in cluster.gpu_nodes():
        expect.given(
            claims.partitioning_is(node.name, "done"), claims.product_is_healthy(node.name)
        )
    return cluster.gpu_nodes()


@pytest.mark.parametrize(
    ("strategy", "first", "requirement"),
    [
        pytest.param("single", "smallest", "MIG-007", marks=requirements("MIG-007"), id="single"),
        pytest.param("mixed", "balanced", "MIG-008", marks=requirements("MIG-008"), id="mixed"),
    ],
)
@requirements("MIG-001", "MIG-009")
@topology("mig")
def test_repartition(cluster, operator, expect, strategy, first, requirement):
    *changed, bystander = install(cluster, operator, expect, strategy)
    expect.from_now_on("MIG-001", *(claims.product_names_model(node.name) for node in changed))
    expect.from_now_on("MIG-009", claims.gpus_untouched([bystander.name]))

    for partitioning in (first, "largest", "whole"):
        for node in changed:
            node.partition(partitioning)
        for node in changed:
            done = claims.partitioning_is(node.name, "done")
            expect.eventually(requirement, done, claims.advertises_its_partitioning(node.name))


@requirements("MIG-002")
@topology("one-h100")
def test_invalid_profile(cluster, operator, expect):
    [node] = install(cluster, operator, expect)
    expect.from_now_on("MIG-002", claims.product_names_model(node.name))

    node.partition("unknown")

    expect.given(claims.partitioning_is(node.name, "failed"))


@requirements("MIG-003", "MIG-004", "MIG-005")
@needs("hold-points", "reboot")
@topology("one-h100")
def test_reboot_while_pending(cluster, operator, expect):
    [node] = install(cluster, operator, expect)
    repartition = node.hold("repartition")
    expect.from_now_on("MIG-003", claims.product_names_model(node.name))
    node.partition("smallest")
    repartition.await_reached()
    expect.given(claims.partitioning_is(node.name, "pending"))

    node.set_devices("hidden")
    node.reboot()
    expect.eventually("MIG-004", claims.product_marks_trouble(node.name))

    node.set_devices("visible")
    node.reboot()
    repartition.release()
    expect.given(claims.partitioning_is(node.name, "done"))
    expect.eventually("MIG-005", claims.product_is_healthy(node.name))


@requirements("MIG-003")
@needs("hold-points", "reboot")
@topology("one-h100")
def test_discovery_sees_no_device_after_a_reboot(cluster, operator, expect):
    [node] = install(cluster, operator, expect)
    before = node.hold("repartition")
    expect.from_now_on("MIG-003", claims.product_names_model(node.name))
    node.partition("smallest")
    before.await_reached()

    node.power("off")
    before.release()
    after = node.hold("repartition")
    node.power("on")
    after.await_reached()
    node.resume("feature-discovery")
    discovery = provisional.operand_runs_on(node.name, "feature-discovery")
    expect.given(claims.partitioning_is(node.name, "pending"), discovery)

    node.set_devices("hidden")
    expect.throughout("MIG-003", claims.product_names_model(node.name))

    node.set_devices("visible")


@requirements("MIG-006")
@topology("one-h100")
def test_gpu_leaves_the_pci_bus(cluster, operator, expect):
    [node] = install(cluster, operator, expect)

    node.set_devices("off-bus")

    expect.eventually("MIG-006", claims.product_is_absent(node.name))
