"""An agent that has paused a node's operands brings them back, whatever goes wrong meanwhile."""

import pytest

from gpu_conformance.suite import (
    UpgradePolicy,
    claims,
    needs,
    provisional,
    requirements,
    topology,
)

pytestmark = [needs("install-operator", "device-plugin", "hold-points"), topology("one-h100")]


def install(cluster, operator, expect):
    operator.install(mig_strategy="single")
    operator.await_ready()
    [node] = cluster.gpu_nodes()
    expect.given(claims.partitioning_is(node.name, "done"))
    return node


@pytest.mark.parametrize("earlier", [(), ("smallest",)], ids=["the-first", "a-later-one"])
@requirements("AGENT-001")
@needs("mig-manager")
def test_a_failed_repartition(cluster, operator, expect, earlier):
    node = install(cluster, operator, expect)
    for partitioning in earlier:
        node.partition(partitioning)
        expect.given(claims.advertises_its_partitioning(node.name), claims.operands_are_running())

    node.hold("repartition", fail=True)
    node.partition("largest")
    expect.given(claims.partitioning_is(node.name, "failed"))

    expect.eventually("AGENT-001", provisional.operands_have_resumed(node.name))


@requirements("AGENT-002")
@needs("mig-manager")
def test_a_device_plugin_that_is_slow_to_end(cluster, operator, faults, expect):
    node = install(cluster, operator, expect)
    ending = node.hold("stop", "device-plugin")
    node.partition("smallest")
    ending.await_reached()

    faults.outlast_the_agents()
    ending.release()

    expect.eventually("AGENT-002", provisional.operands_have_resumed(node.name))


# One write announces the work, one pauses the operands, and one resumes them.
@pytest.mark.parametrize("nth", [1, 2, 3])
@requirements("AGENT-003")
@needs("mig-manager", "api-faults")
def test_the_api_is_away_in_a_repartition(cluster, operator, api_faults, faults, expect, nth):
    api_faults.interpose_for("mig-manager")
    node = install(cluster, operator, expect)
    operator.needs_real("mig-manager")

    api_faults.cut_off("mig-manager", nth, "nodes")
    node.partition("smallest")
    api_faults.await_struck(unless=claims.advertises_its_partitioning(node.name))
    faults.rest()
    api_faults.restore()

    expect.eventually("AGENT-003", provisional.operands_have_resumed(node.name))


@pytest.mark.parametrize("nth", [1, 2])
@requirements("AGENT-004")
@needs("driver-pods", "api-faults")
def test_the_api_is_away_in_an_upgrade(cluster, operator, api_faults, faults, expect, nth):
    operator.install(upgrades=UpgradePolicy())
    operator.await_ready()
    operator.needs_real("driver")
    [node] = cluster.gpu_nodes()
    upgraded = claims.all_nodes_upgraded(operator.new_version)

    api_faults.cut_off("driver", nth, "nodes")
    operator.configure(driver_version=operator.new_version)
    api_faults.await_struck(unless=upgraded)
    faults.rest()
    api_faults.restore()

    expect.eventually("AGENT-004", upgraded, provisional.operands_have_resumed(node.name))
