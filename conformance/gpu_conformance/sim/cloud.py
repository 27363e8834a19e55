"""What a cloud's controller manager adds to a node whose labels show that it is on that cloud."""

from dataclasses import dataclass

from gpu_conformance.node.machine import MachineState

_REGION, _ZONE = "topology.kubernetes.io/region", "topology.kubernetes.io/zone"
_INSTANCE_TYPE = "node.kubernetes.io/instance-type"


@dataclass(frozen=True)
class _Cloud:
    label_prefixes: tuple[str, ...]
    provider_id: str
    region: str
    # A zone is named by its region and a suffix of this length.
    zone_suffix: str
    gpu_type: str
    cpu_type: str


_CLOUDS = (
    _Cloud(
        ("eks.amazonaws.com/", "alpha.eksctl.io/", "karpenter.k8s.aws/"),
        "aws:///{zone}/i-{machine_id:.17}",
        "us-east-1",
        "a",
        "p5.48xlarge",
        "m5.16xlarge",
    ),
    _Cloud(
        ("cloud.google.com/",),
        "gce://gpu-conformance/{zone}/{name}",
        "us-central1",
        "-a",
        "a3-highgpu-8g",
        "n2-standard-64",
    ),
    _Cloud(
        ("kubernetes.azure.com/",),
        "azure:///subscriptions/00000000-0000-0000-0000-000000000000/resourceGroups"
        "/gpu-conformance/providers/Microsoft.Compute/virtualMachines/{name}",
        "eastus",
        "-1",
        "Standard_ND96isr_H100_v5",
        "Standard_D64s_v5",
    ),
)


def cloud_labels(state: MachineState) -> dict[str, str]:
    """Those that the topology gives keep their values."""
    if not (cloud := _cloud_of(state)):
        return {}
    given = state.labels
    zone = given.get(_ZONE, given.get(_REGION, cloud.region) + cloud.zone_suffix)
    region = zone[: -len(cloud.zone_suffix)].rstrip("-_.") or cloud.region
    usual_type = cloud.gpu_type if state.gpu else cloud.cpu_type
    return {
        _REGION: given.get(_REGION, region),
        _ZONE: zone,
        _INSTANCE_TYPE: given.get(_INSTANCE_TYPE, usual_type),
    }


def provider_id(state: MachineState, machine_id: str) -> str:
    """Empty for a node that is on no cloud."""
    if not (cloud := _cloud_of(state)):
        return ""
    zone = cloud_labels(state)[_ZONE]
    return cloud.provider_id.format(zone=zone, name=state.name, machine_id=machine_id)


def _cloud_of(state: MachineState) -> _Cloud | None:
    matching = (c for c in _CLOUDS if any(k.startswith(c.label_prefixes) for k in state.labels))
    return next(matching, None)
