"""What each node says of its GPUs is what NVML shows there, and a pod gets what it asks for."""

from gpu_conformance.suite import needs, provisional, requirements, topology


@requirements("HW-001", "HW-002", "HW-003", "HW-004")
@needs("feature-discovery", "device-plugin")
@topology("four-gpus")
def test_nodes_against_their_gpus(installation):
    probed = installation.probe(installation.look())

    installation.check("HW-001", *map(provisional.labels_name_the_gpus, probed.nodes))
    installation.check("HW-002", *map(provisional.labels_describe_the_gpus, probed.nodes))
    installation.check("HW-003", *map(provisional.resources_are_the_gpus, probed.nodes))
    installation.check("HW-004", *map(provisional.pod_sees_what_it_asked_for, probed.allocated))
    if not probed.allocated:
        installation.skip("HW-004", "needs a node with a free GPU")
