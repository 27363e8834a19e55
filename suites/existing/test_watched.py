"""`gpu-conformance watch`: R3 and R4 in an administrator's own upgrade or repartition."""

from gpu_conformance.checks.claims import live, watched
from gpu_conformance.suite import requirements

READY_ONCE = {"UPG-001": "version", "UPG-002": "version and labels", "UPG-005": "driver resource"}


@requirements(*READY_ONCE, "UPG-007", "UPG-008", "UPG-009", "UPG-010")
@requirements("MIG-001", "MIG-007", "MIG-008")
def test_as_it_happened(installation, pytestconfig):
    now = installation.record(pytestconfig.option.seconds, pytestconfig.option.until_settled)

    for requirement, sort in READY_ONCE.items():
        installation.check(
            requirement, watched.watched_ready_only_once(sort, *installation.status_times)
        )
    installation.check("UPG-007", watched.watched_within_limit("parallel"))
    installation.check("UPG-008", watched.watched_within_limit("unavailable"))
    installation.check("UPG-009", watched.watched_nodes_are_released())
    installation.check("UPG-010", watched.watched_cordons_are_kept())
    installation.check("MIG-001", watched.watched_product_stays())
    for requirement, strategy in (("MIG-007", "single"), ("MIG-008", "mixed")):
        if installation.has_seen(watched.watched_product_stays()):
            installation.check(requirement, live.partitions_are_advertised(now, strategy))
        else:
            installation.skip(requirement, "needs a repartition that was watched to its end")
