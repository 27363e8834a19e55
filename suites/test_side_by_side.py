"""Several driver resources share one operator, and none gets in another's way."""

import pytest

from gpu_conformance.suite import UpgradePolicy, claims, needs, requirements, topology

pytestmark = [needs("simulated-nodes"), topology("two-zones")]

EAST, WEST = {"zone": "east"}, {"zone": "west"}


@pytest.fixture
def east(operator, expect):
    operator.install(driver_pools=True, upgrades=UpgradePolicy(1, "100%"))
    expect.given(claims.gpu_nodes_are_noticed(), within="startup")
    driver = operator.create_driver(EAST, name="east")
    driver.await_ready()
    return driver


@requirements("SIDE-001")
def test_a_node_moves_to_another_resource(east, cluster, operator, expect):
    cluster.gpu_nodes()[0].label(WEST)
    expect.given(claims.pools_match_selector(east.name))

    west = operator.create_driver(WEST, name="west")

    deployed = claims.pools_match_selector(west.name), claims.says_ready(west.name)
    expect.eventually("SIDE-001", *deployed)


@requirements("SIDE-002")
def test_one_is_upgraded_beside_another(east, cluster, faults, operator, expect):
    operator.create_driver(WEST, name="west").await_ready()
    rollout = cluster.hold_rollout(steps=["stop"])
    expect.from_now_on("SIDE-002", claims.within_limit(1))

    east.upgrade_to(operator.new_version)

    rollout.await_first()
    # Each label gives the other resource a pass. An operator may take nodes in a random order.
    for number in range(5):
        cluster.gpu_nodes()[-1].label({"round": str(number)})
        faults.rest()


@requirements("SIDE-003")
def test_the_operator_restarts_while_one_succeeds_another(east, cluster, faults, operator, expect):
    old_drivers = cluster.hold_old_drivers()
    east.delete()
    old_drivers.await_reached()
    successor = operator.create_driver(EAST, name="successor")
    faults.rest()

    operator.kill()
    old_drivers.release()
    successor.select({})

    deployed = claims.pools_match_selector(successor.name)
    expect.eventually("SIDE-003", deployed, claims.says_ready(successor.name), within="startup")
