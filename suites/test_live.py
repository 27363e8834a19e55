"""The status of an operator at rest agrees with the facts. Nothing is changed to find that out."""

from gpu_conformance.suite import provisional, requirements, topology


@requirements("LIVE-001", "LIVE-002")
@topology("two-gpus")
def test_status_against_the_facts(installation):
    now = installation.look()

    installation.check("LIVE-001", provisional.ready_is_true(now))
    installation.check("LIVE-002", provisional.says_ready_when_all_runs(now))
