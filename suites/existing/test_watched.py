"""`gpu-conformance watch`: R3 and R4 in an administrator's own upgrade or repartition."""

from gpu_conformance.suite import provisional, requirements

READY_ONCE = {"UPG-001": "version", "UPG-002": "version and labels", "UPG-005": "driver resource"}


@requirements(*READY_ONCE, "UPG-007", "UPG-008", "UPG-009", "UPG-010")
@requirements("MIG-001", "MIG-007", "MIG-008")
def test_as_it_happened(installation, pytestconfig):
    now = installation.record(pytestconfig.option.seconds, pytestconfig.option.until_settled)

    for requirement, sort in READY_ONCE.items():
        installation.check(
            requirement, provisional.upgrades_turn_ready_once(sort, *installation.status_times)
        )
    installation.check("UPG-007", provisional.upgrades_keep_their_limit("parallel"))
    installation.check("UPG-008", provisional.upgrades_keep_their_limit("unavailable"))
    installation.check("UPG-009", provisional.upgrades_release_their_nodes())
    installation.check("UPG-010", provisional.upgrades_keep_others_cordons())
    installation.check("MIG-001", provisional.repartitions_keep_the_product())
    for requirement, strategy in (("MIG-007", "single"), ("MIG-008", "mixed")):
        if installation.has_seen(provisional.repartitions_keep_the_product()):
            installation.check(requirement, provisional.partitions_are_advertised(now, strategy))
        else:
            installation.skip(requirement, "needs a repartition that was watched to its end")
