"""A topology from what kubectl prints of real nodes."""

import json

import pytest

from gpu_conformance.cluster.topology import gpu_models, load_topology
from gpu_conformance.errors import InputError
from gpu_conformance.fleet.vendor import vendor_named
from gpu_conformance.sim.os_release import pretty_name, system_of


def node(name, labels, taints=(), image="Ubuntu 22.04.4 LTS"):
    info = {"osImage": image, "kernelVersion": "6.5.0-1022-aws"}
    return {
        "apiVersion": "v1",
        "kind": "Node",
        "metadata": {"name": name, "labels": {f"nvidia.com/{k}": v for k, v in labels.items()}},
        "spec": {"taints": [{"key": key, "effect": "NoSchedule"} for key in taints]},
        "status": {"nodeInfo": info},
    }


def machines(folder, *nodes, encoding="utf-8"):
    (folder / "nodes").write_text(json.dumps({"apiVersion": "v1", "items": nodes}), encoding)
    return load_topology(folder / "nodes").machines(vendor_named("nvidia"))


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_a_node_keeps_its_owners_marks_and_loses_the_operators(tmp_path, encoding):
    labels = {"gpu.product": "NVIDIA-L4-SHARED", "gpu.count": "2", "gpu.replicas": "4"}
    labels |= {"gpu.deploy.driver": "true", "gpu.deploy.dcgm-exporter": "false"}
    taints = ("team", "node.kubernetes.io/unschedulable")

    [found] = machines(
        tmp_path, node("ip-10-0-1-2.ec2.internal", labels, taints), encoding=encoding
    )

    assert (found.os, found.gpu, found.gpu_count) == ("ubuntu22.04", gpu_models()["l4"], 2)
    assert found.labels == {"nvidia.com/gpu.deploy.dcgm-exporter": "false"}
    assert [each["key"] for each in found.taints] == ["team"]


def test_instances_count_as_their_gpus_and_an_unknown_gpu_keeps_its_name(tmp_path):
    sliced = {"gpu.product": "NVIDIA-H100-80GB-HBM3-MIG-1g.10gb", "gpu.count": "14"}
    unknown = {"gpu.product": "NVIDIA-X9", "gpu.count": "3"}

    found = machines(tmp_path, node("a", sliced), node("b", unknown), node("cpu", {}))

    names = [(each.gpu and each.gpu.name, each.gpu_count) for each in found]
    assert names == [("NVIDIA H100 80GB HBM3", 2), ("NVIDIA-X9", 3), (None, 0)]


def test_a_listing_with_no_node_is_refused(tmp_path):
    with pytest.raises(InputError, match="found 0"):
        machines(tmp_path)


@pytest.mark.parametrize(
    "system", [("rhel", "9.4"), ("rhcos", "4.18"), ("sles", "15.6"), ("ubuntu", "24.04")]
)
def test_a_system_is_known_by_its_pretty_name(system):
    assert system_of(pretty_name(*system)) == system
