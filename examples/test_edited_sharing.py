"""NVIDIA/gpu-operator#1144: `replicas` is edited in the ConfigMap, and the old count stays."""

from gpu_conformance.suite import Requirement, claims, requirements, topology

ARRIVES = Requirement("MY-001", "mine", "SHOULD", "An edited count of replicas arrives.", "#1144")
SLICING = "version: v1\nsharing: {timeSlicing: {resources: [{name: nvidia.com/gpu, replicas: %d}]}}"
OFFERED = ".status.allocatable['nvidia.com/gpu']"


@requirements(ARRIVES)
@topology("one-h100")
def test_replicas_are_edited(cluster, operator, objects, expect):
    [node] = cluster.gpu_nodes()
    config_map = {"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": "slicing"}}
    objects.apply(config_map | {"data": {"default": SLICING % 4}})
    operator.install(sharing="slicing")
    expect.given(claims.field_is("Node", node.name, OFFERED, "4"), within="startup")

    objects.patch("ConfigMap", "slicing", {"data": {"default": SLICING % 8}})

    expect.eventually("MY-001", claims.field_is("Node", node.name, OFFERED, "8"))
