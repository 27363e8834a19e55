from gpu_conformance.suite import Requirement, claims, needs, requirements, topology

MAINTENANCE = Requirement(
    id="SITE-001",
    suite="site",
    level="MUST",
    claim="A node that is cordoned for maintenance keeps its operands, and stays cordoned.",
    ground="Our runbook: metrics must go on while a node is repaired.",
)
ALARM = Requirement(
    id="SITE-002",
    suite="site",
    level="SHOULD",
    claim="The status shows trouble while a node is cordoned.",
    ground="Our dashboard reads only the status.",
)


@requirements(MAINTENANCE, ALARM, "SCHED-001")
@needs("install-operator")
@topology("rack.yaml")
def test_maintenance(cluster, operator, expect):
    operator.install()
    operator.await_ready()
    node, _ = cluster.gpu_nodes(os="ubuntu22.10")
    expect.eventually("SCHED-001", claims.counts_are_right())

    node.cordon()

    expect.from_now_on("SITE-001", claims.stays_cordoned(node.name), claims.counts_are_right())
    expect.now("SITE-002", claims.shows_trouble())
