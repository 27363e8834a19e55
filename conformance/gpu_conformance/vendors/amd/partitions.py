"""AMD's partition profiles, and what the device plugin advertises under each naming strategy."""

from collections import Counter
from collections.abc import Mapping, Sequence

from gpu_conformance.node.gpus import Layout
from gpu_conformance.vendors.amd import keys

WHOLE = "default"
# As in the ConfigMap that the operator makes. A mode pairs a compute and a memory partitioning.
PROFILE_NAMES = {
    "whole": WHOLE,
    "smallest": "cpx_nps4_all",
    "largest": "dpx_nps2_all",
    "balanced": "qpx_nps1_all",
    "unknown": "no_such_profile",
}
_WHOLE_MODE = "spx_nps1"


def layout(profile: str, modes: Mapping[str, int]) -> Layout:
    """Raises KeyError for a profile that this GPU does not have."""
    mode = profile.removesuffix("_all")
    return None if profile == WHOLE else [mode] * modes[mode]


def resources(layouts: Sequence[Layout], can_partition: bool, strategy: str) -> dict[str, int]:
    """None where the strategy `single` meets different modes."""
    devices = Counter(mode for each in layouts for mode in each or [_WHOLE_MODE])
    if strategy == "mixed" and can_partition:
        return {keys.PREFIX + mode: count for mode, count in devices.items()}
    return {keys.GPU: devices.total()} if len(devices) == 1 else {}


def product(gpu_name: str) -> str:
    return gpu_name.replace(" ", "_")
