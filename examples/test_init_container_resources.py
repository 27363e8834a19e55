"""NVIDIA/gpu-operator#2557: the driver's `resources` do not reach its init container."""

from gpu_conformance.suite import Requirement, claims, requirements, topology

REACH = Requirement("MY-003", "mine", "MUST", "Resources reach the init containers.", "#2557")
MANAGER = {"repository": "example", "image": "k8s-driver-manager", "version": "1"}
LIMITS = ".spec.template.spec.initContainers[*].resources.limits.memory"


@requirements(REACH)
@topology("one-h100")
def test_the_driver_gets_a_limit(operator, objects, expect):
    operator.install()
    operator.await_ready()

    driver = {"manager": MANAGER, "resources": {"limits": {"memory": "2Gi"}}}
    objects.patch("ClusterPolicy", "cluster-policy", {"spec": {"driver": driver}})

    expect.eventually("MY-003", claims.field_is("DaemonSet", "nvidia-driver-*", LIMITS, "2Gi"))
