"""The parts of a simulated node's status that need no cluster."""

import pytest

from gpu_conformance.node.machine import MachineState
from gpu_conformance.sim.cloud import cloud_labels, provider_id
from gpu_conformance.sim.node_status import DeviceResources
from gpu_conformance.sim.os_release import pretty_name


def test_capacity_outlasts_its_plugin_by_five_minutes():
    devices = DeviceResources()
    devices.offer({"a/old": 7, "a/back": 1}, now=0)
    assert devices.offer({"a/new": 3}, now=100) == {
        "capacity": {"a/new": "3"},
        "allocatable": {"a/old": "0", "a/back": "0", "a/new": "3"},
    }
    devices.offer({"a/new": 3, "a/back": 1}, now=200)
    assert devices.expire(now=399) == {}
    assert devices.expire(now=400) == {"capacity": {"a/old": "0"}}
    assert devices.expire(now=9000) == {}


@pytest.mark.parametrize(
    ("os_id", "version", "right"),
    [
        ("ubuntu", "22.04", "Ubuntu 22.04.2 LTS"),
        ("ubuntu", "25.04", "Ubuntu 25.04"),
        ("rhel", "9.4", "Red Hat Enterprise Linux 9.4 (Plow)"),
        ("sles", "15.6", "SUSE Linux Enterprise Server 15 SP6"),
        ("homemade", "1", "Homemade 1"),
        ("", "", "Linux"),
    ],
)
def test_the_os_image_is_the_systems_pretty_name(os_id, version, right):
    assert pretty_name(os_id, version) == right


def test_a_cloud_node_keeps_the_zone_that_its_topology_gives():
    labels = {"cloud.google.com/gke-nodepool": "a", "topology.kubernetes.io/zone": "europe-west4-b"}
    state = MachineState("n", "cos", "", "6.6", labels=labels)
    assert cloud_labels(state)["topology.kubernetes.io/region"] == "europe-west4"
    assert provider_id(state, "0" * 32) == "gce://gpu-conformance/europe-west4-b/n"
