"""The status of an operator at rest agrees with the facts. Nothing is changed to find that out."""

from gpu_conformance.suite import requirements, topology


@requirements("LIVE-001", "LIVE-002")
@topology("two-gpus")
def test_status_against_the_facts(installation):
    installation.check_as_found()
