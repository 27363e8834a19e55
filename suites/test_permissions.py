"""No request that the operator or an operand needs is forbidden, and none may do all."""

from gpu_conformance.suite import UpgradePolicy, claims, needs, provisional, requirements, topology

pytestmark = [needs("node-lifecycle"), topology("one-h100")]


@requirements("RBAC-001", "RBAC-002")
def test_two_upgrades_in_which_events_repeat(cluster, operator, expect):
    operator.install(upgrades=UpgradePolicy())
    operator.await_ready()
    (node,) = cluster.gpu_nodes()

    for version in (operator.new_version, operator.old_version):
        node.run_workload()
        operator.configure(driver_version=version)
        expect.given(claims.all_nodes_upgraded(version), within="startup")
        operator.await_ready()


@requirements("RBAC-003")
def test_what_the_operands_would_ask_for(sweep, expect):
    sweep.rights()

    expect.now("RBAC-003", provisional.rights_are_granted())


@requirements("RBAC-004")
def test_what_no_operand_needs(sweep, expect):
    sweep.sweeping_rights()

    expect.now("RBAC-004", provisional.rights_are_withheld())
